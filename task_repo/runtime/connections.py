"""Pooled HTTP connections, through the proxies that the environment names."""

import functools
import urllib.request
from urllib.parse import unquote, urljoin, urlsplit

import urllib3

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
MAX_REDIRECTS = 10
KEPT_CONNECTIONS = 8  # to each host


@functools.cache
def _pool(proxy: str | None) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(maxsize=KEPT_CONNECTIONS)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
    return urllib3.ProxyManager(address.url, proxy_headers=login, maxsize=KEPT_CONNECTIONS)


def request(url: str, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
    """One GET, with its body unread. Redirects are followed here, since each may need another proxy."""
    for _ in range(MAX_REDIRECTS):
        address = urlsplit(url)
        direct = urllib.request.proxy_bypass(address.netloc)
        response = _pool(None if direct else urllib.request.getproxies().get(address.scheme)).request(
            "GET",
            url,
            headers={"User-Agent": "ecg-edgebench", **headers},
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=SILENCE_SECONDS),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        if not (location := response.get_redirect_location()):
            break
        response.drain_conn()
        url = urljoin(url, location)
    return response
