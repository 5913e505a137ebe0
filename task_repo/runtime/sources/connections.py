"""Pooled HTTP connections, with the proxies, certificates and login that the environment names."""

import functools
import os
import ssl
import urllib.request
from urllib.parse import urljoin, urlsplit

import urllib3

from runtime.faults import Fault
from runtime.sources.mirrors import mirror_and_login, split_login

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
MAX_REDIRECTS = 10
KEPT_CONNECTIONS = 8  # to each host
AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Downgraded(Exception):
    """A redirect leads from HTTPS to HTTP."""


@functools.cache
def _trusting() -> ssl.SSLContext:
    context = ssl.create_default_context()
    for variable in AUTHORITY_VARIABLES:
        if (path := os.environ.get(variable)) and os.pathsep not in path:  # OpenSSL reads a list by itself
            try:
                context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
            except OSError as error:
                raise Fault(
                    f"{variable} is {path}, which holds no certificate in PEM. Correct it."
                ) from error
    return context


@functools.cache
def _pool(proxy: str | None, *, secure: bool) -> urllib3.PoolManager:
    context = _trusting() if secure else None  # reading every authority takes a while
    if not proxy:
        return urllib3.PoolManager(maxsize=KEPT_CONNECTIONS, ssl_context=context)
    address, login = split_login(proxy if "://" in proxy else f"http://{proxy}")
    headers = urllib3.make_headers(proxy_basic_auth=login)
    return urllib3.ProxyManager(address, proxy_headers=headers, maxsize=KEPT_CONNECTIONS, ssl_context=context)


def login_for(url: str) -> dict[str, str]:
    """The mirror's login goes to its own scheme, host and port, and nowhere else."""
    mirror, login = mirror_and_login()
    own = login is not None and urlsplit(url.lower())[:2] == urlsplit(str(mirror).lower())[:2]
    return urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8") if own else {}


def request(url: str, headers: dict[str, str], *, pinned: bool = True) -> urllib3.BaseHTTPResponse:
    """One GET, with its body unread. Redirects are followed here, since each may need another proxy."""
    for _ in range(MAX_REDIRECTS):
        address = urlsplit(url)
        proxy = (
            None
            if urllib.request.proxy_bypass(address.netloc)
            else urllib.request.getproxies().get(address.scheme)
        )
        response = _pool(proxy, secure=address.scheme == "https").request(
            "GET",
            url,
            headers={"User-Agent": "ecg-edgebench", **login_for(url), **headers},
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=SILENCE_SECONDS),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        if not (location := response.get_redirect_location()):
            break
        response.drain_conn()
        url = split_login(urljoin(url, location))[0]
        if address.scheme == "https" and urlsplit(url).scheme != "https" and not pinned:
            raise Downgraded(url)
    return response
