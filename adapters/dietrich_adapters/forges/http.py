"""Retries, redirects and paging for all forges. A write is never made twice, and the token stays with its host."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from dietrich_adapters.forges.protocol import ForgeError
from dietrich_adapters.secrets import redact

ATTEMPTS = 4
REDIRECTS = 5
PAGES = 200
PATIENCE = 130.0
"""Seconds of waiting, for all calls together."""


class Client:
    def __init__(self, base: str, headers: Mapping[str, str], write_gap: float = 0.0) -> None:
        self._base = base
        self._write_gap = write_gap
        self._wrote = 0.0
        self._patience = PATIENCE
        self._http = httpx.Client(headers={"User-Agent": "dietrich", **headers}, timeout=30)

    def get(self, path: str, **query: Any) -> Any:
        return _json(self._call("GET", path, query=query))

    def write(self, method: str, path: str, body: Any = None, arrived: Callable[[], bool] | None = None) -> Any:
        """A write that is not safe to repeat has `arrived`, which is asked whenever the answer was lost."""
        time.sleep(max(0.0, self._wrote + self._write_gap - time.monotonic()))
        try:
            response = self._call(method, path, body, arrived=arrived)
            return _json(response) if response.content else None
        finally:
            self._wrote = time.monotonic()

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        """Gitea sends only a count, and for some lists ignores the page."""
        seen = set[Any]()
        asked = {**query, "page": 1}
        for page in range(2, PAGES + 2):
            response = self._call("GET", path, query=asked)
            fresh = [item for item in _json(response) or [] if item["id"] not in seen]
            seen |= {item["id"] for item in fresh}
            yield from fresh
            if following := response.links.get("next", {}).get("url"):
                path = following
                asked = {}
            elif fresh and (
                response.headers.get("x-next-page") or int(response.headers.get("x-total-count", 0)) > len(seen)
            ):
                asked = {**query, "page": page}
            else:
                return
        raise ForgeError(f"a list has more than {PAGES} pages")

    def _call(
        self, method: str, path: str, body: Any = None, query: Any = None, arrived: Callable[[], bool] | None = None
    ) -> httpx.Response:
        url = httpx.URL(path if "://" in path else self._base + path).copy_merge_params(query or {})
        for attempt in range(ATTEMPTS):
            wait: float | None = 0.25 * 3**attempt
            try:
                response = self._follow(method, url, body)
            except httpx.HTTPError as error:
                status = 0
                said = type(error).__name__
            else:
                if response.is_success:
                    return response
                status = response.status_code
                said = " ".join(redact(response.text).split())[:300]
                wait = _asked_wait(response) if status < 500 or "retry-after" in response.headers else wait
            failure = ForgeError(f"{method} {url.path}: {status or 'no answer'} {said}", status)
            if wait is None or wait > self._patience:
                break
            self._patience -= wait
            time.sleep(wait if attempt < ATTEMPTS - 1 else 0)
            if arrived and not 400 <= status < 500 and arrived():
                return httpx.Response(204)
        raise failure

    def _follow(self, method: str, url: httpx.URL, body: Any) -> httpx.Response:
        """httpx itself would turn a redirected POST into a GET, and take GitLab's token header along."""
        home = httpx.URL(self._base)
        for _ in range(REDIRECTS):
            upgraded = (url.scheme, url.host, url.port) == ("https", home.host, None) and not home.port
            if (url.scheme, url.netloc) != (home.scheme, home.netloc) and not upgraded:
                raise ForgeError(f"it points to another host, {url.host}")
            response = self._http.request(method, url, json=body)
            if not response.has_redirect_location:
                return response
            url = url.join(response.headers["location"])
            method, body = ("GET", None) if response.status_code == 303 else (method, body)
        raise ForgeError("it redirects in a circle")


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise ForgeError(f"{response.url.path} does not answer with JSON; is that the API's address?") from None


def _asked_wait(response: httpx.Response) -> float | None:
    """None where this is a refusal, and no rate limit."""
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
