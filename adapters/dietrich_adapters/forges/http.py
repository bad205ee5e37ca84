"""Handles retries, redirects and paging. It never makes a write twice, and never sends the token to another host."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import SOCKSError

from dietrich_adapters.forges.protocol import ForgeError
from dietrich_adapters.secrets import redact, scrub_all

MAX_ATTEMPTS = 4
MAX_REDIRECTS = 5
MAX_PAGES = 200
MAX_TOTAL_WAIT = 130.0
"""The seconds that a client may wait before retries, over all its calls."""
MEGABYTES_OF_A_LOG = 4


class Client:
    def __init__(self, base: str, headers: Mapping[str, str], write_gap: float = 0.0) -> None:
        self._base = base
        self._write_gap = write_gap
        self._last_write = 0.0
        self._wait_left = MAX_TOTAL_WAIT
        self._headers = {"User-Agent": "dietrich", **headers}
        self._by_scheme: dict[str, httpx.Client] = {}

    def get(self, path: str, **query: Any) -> Any:
        return _json(self._call("GET", path, query=query))

    def get_unless(self, statuses: tuple[int, ...], path: str) -> Any:
        """Return None if the answer has one of these statuses."""
        try:
            return self.get(path)
        except ForgeError as error:
            if error.status not in statuses:
                raise
            return None

    def write(self, method: str, path: str, body: Any = None, took_effect: Callable[[], bool] | None = None) -> Any:
        """Send a write. If it is not safe to repeat, pass `took_effect`, which is checked when the answer is lost."""
        time.sleep(max(0.0, self._last_write + self._write_gap - time.monotonic()))
        try:
            response = self._call(method, path, body, took_effect=took_effect)
            return _json(response) if response.content else None
        finally:
            self._last_write = time.monotonic()

    def pages(self, path: str, key: str = "id", inside: str = "", /, **query: Any) -> Iterator[Any]:
        """Yield each item once. `inside` names the field that has them, if the answer is no list.

        Gitea sends only a total count, and for some lists it ignores the page number.
        """
        seen = set[Any]()
        parameters = {**query, "page": 1}
        for page in range(2, MAX_PAGES + 2):
            response = self._call("GET", path, query=parameters)
            items = _json(response)[inside] if inside else _json(response)
            fresh = [item for item in items or [] if item[key] not in seen]
            seen |= {item[key] for item in fresh}
            yield from fresh
            if next_url := response.links.get("next", {}).get("url"):
                # Gitea's link has the host of its web pages, under which this client may not reach it.
                parameters = dict(httpx.URL(next_url).params)
            elif fresh and (
                response.headers.get("x-next-page") or int(response.headers.get("x-total-count", 0)) > len(seen)
            ):
                parameters = {**query, "page": page}
            else:
                return
        raise ForgeError(f"a list has more than {MAX_PAGES} pages")

    def end_of_text(self, path: str) -> str:
        """Download a log. A forge may send the client on to a file server, which gets no token."""
        url = httpx.URL(self._base + path)
        try:
            for _ in range(MAX_REDIRECTS):
                headers = self._headers if self._is_own(url) else {}
                with (
                    httpx.Client(headers=headers, timeout=30, transport=_transport_for(url)) as http,
                    http.stream("GET", url) as response,
                ):
                    if not response.has_redirect_location:
                        if not response.is_success:
                            response.read()
                            is_limited = _requested_wait(response) is not None
                            raise ForgeError(f"GET {path}: {response.status_code}", response.status_code, is_limited)
                        chunks = deque(response.iter_bytes(1 << 20), maxlen=MEGABYTES_OF_A_LOG)
                        return b"".join(chunks).decode(errors="replace")
                    url = url.join(response.headers["location"])
        except (httpx.HTTPError, httpx.InvalidURL, SOCKSError) as error:
            raise ForgeError(f"GET {path}: {type(error).__name__}") from None
        raise ForgeError("it redirects too many times")

    def _call(
        self, method: str, path: str, body: Any = None, query: Any = None, took_effect: Callable[[], bool] | None = None
    ) -> httpx.Response:
        url = httpx.URL(path if "://" in path else self._base + path).copy_merge_params(query or {})
        for attempt in range(MAX_ATTEMPTS):
            wait: float | None = 0.25 * 3**attempt
            try:
                response = self._follow(method, url, scrub_all(body))
            except (httpx.HTTPError, SOCKSError) as error:
                status = 0
                message = type(error).__name__
            else:
                if _is_limit_of_graphql(response):
                    response.status_code = 429
                if response.is_success:
                    return response
                status = response.status_code
                message = " ".join(redact(response.text).split())[:300]
                if status < 500 or "retry-after" in response.headers:
                    wait = _requested_wait(response)
            failure = ForgeError(f"{method} {url.path}: {status or 'no answer'} {message}", status, wait is not None)
            if wait is None or wait > self._wait_left:
                break
            self._wait_left -= wait
            if attempt < MAX_ATTEMPTS - 1:
                time.sleep(wait)
            if took_effect and not 400 <= status < 500 and took_effect():
                return httpx.Response(204)
        raise failure

    def _follow(self, method: str, url: httpx.URL, body: Any) -> httpx.Response:
        """Follow redirects. httpx would turn a POST into a GET, and would send GitLab's token header to any host."""
        for _ in range(MAX_REDIRECTS):
            if not self._is_own(url):
                raise ForgeError(f"it points to another host, {url.host}")
            response = self._http(url).request(method, url, json=body)
            if not response.has_redirect_location:
                return response
            url = url.join(response.headers["location"])
            if response.status_code == 303:
                method = "GET"
                body = None
        raise ForgeError("it redirects too many times")

    def _is_own(self, url: httpx.URL) -> bool:
        base = httpx.URL(self._base)
        is_upgraded = (url.scheme, url.host, url.port) == ("https", base.host, None) and not base.port
        return (url.scheme, url.netloc) == (base.scheme, base.netloc) or is_upgraded

    def _http(self, url: httpx.URL) -> httpx.Client:
        """The host is always the same, but a redirect to https may lead through another proxy."""
        if url.scheme not in self._by_scheme:
            transport = _transport_for(url)
            self._by_scheme[url.scheme] = httpx.Client(headers=self._headers, timeout=30, transport=transport)
        return self._by_scheme[url.scheme]


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise ForgeError(f"{response.url.path} does not answer with JSON; is that the API's address?") from None


def _is_limit_of_graphql(response: httpx.Response) -> bool:
    """GitHub reports it with the status 200."""
    if not response.is_success or not response.url.path.endswith("/graphql"):
        return False
    return any(str(error.get("type")).startswith("RATE_LIMIT") for error in _json(response).get("errors") or [])


def _requested_wait(response: httpx.Response) -> float | None:
    """Return the seconds to wait before a retry, or None if the request was refused and not rate-limited."""
    headers = response.headers
    if after := headers.get("retry-after"):
        with suppress(ValueError):
            return max(0.0, float(after))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    used_up = headers.get("x-ratelimit-remaining") == "0" or response.status_code == 429
    if used_up and (reset := headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset") or "").isdigit():
        return max(1.0, int(reset) - time.time())
    return 60.0 if used_up or (response.status_code == 403 and "rate limit" in response.text) else None


def _transport_for(url: httpx.URL) -> httpx.HTTPTransport:
    """Choose the proxy with urllib, because httpx fails on an IPv6 range in NO_PROXY."""
    proxies = getproxies()
    kind = url.scheme if url.scheme in proxies else "all"
    port = url.port or (443 if url.scheme == "https" else 80)
    if kind not in proxies or proxy_bypass(f"{url.host}:{port}"):
        return httpx.HTTPTransport()
    address = proxies[kind]
    try:
        return httpx.HTTPTransport(proxy=address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):  # The address is not shown, because it may hold a password.
        remedy = f"set it to http://HOST:PORT or socks5://HOST:PORT, or add {url.host} to NO_PROXY"
        raise ForgeError(f"{kind.upper()}_PROXY names no proxy that Dietrich can use; {remedy}") from None
