"""Chooses the proxy for an address with urllib, because httpx fails on an IPv6 range in NO_PROXY."""

from urllib.request import getproxies, proxy_bypass

import httpx

from dietrich_adapters.forges.protocol import ForgeError


def transport_for(url: httpx.URL) -> httpx.HTTPTransport:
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
