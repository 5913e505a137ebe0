"""An HTTP session with the proxies, certificates and login that the environment names."""

import functools
import itertools
import os
import ssl
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import BaseHTTPResponse

from runtime.faults import Fault
from runtime.sources.mirrors import mirror_and_login, split_login

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Downgraded(Exception):
    """A redirect leads from HTTPS to HTTP."""


@functools.cache
def _authorities() -> ssl.SSLContext:
    """The system's, which `requests` alone would not trust, and those that the variables name."""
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


def login_for(url: str) -> HTTPBasicAuth | None:
    """The mirror's login goes to its own scheme, host and port, and nowhere else."""
    mirror, login = mirror_and_login()
    if login is None or urlsplit(url.lower())[:2] != urlsplit(str(mirror).lower())[:2]:
        return None
    user, _, password = login.encode().partition(b":")
    return HTTPBasicAuth(user, password)


def _quoted(proxy: str) -> str:
    address, login = split_login(proxy if "://" in proxy else f"http://{proxy}")
    return address.replace("://", f"://{quote(login, safe=':')}@", 1) if login else address


class _Adapter(HTTPAdapter):
    """Each redirect comes here anew, and so gets the login and the proxy of its own address."""

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        request.headers.pop("Authorization", None)
        if login := login_for(request.url):
            login(request)
        proxies = requests.utils.get_environ_proxies(request.url)
        options["proxies"] = {scheme: _quoted(proxy) for scheme, proxy in proxies.items()}
        return super().send(request, *arguments, **options)

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {"ssl_context": _authorities()} if host["scheme"] == "https" else pool


_session = requests.Session()
_session.trust_env = False
_session.headers = requests.structures.CaseInsensitiveDict({"User-Agent": "ecg-edgebench"})
_session.mount("http://", _Adapter())
_session.mount("https://", _Adapter())


def request(url: str, headers: dict[str, str], *, pinned: bool = True) -> BaseHTTPResponse:
    """One GET, with its body unread."""
    response = _session.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, SILENCE_SECONDS))
    steps = (each.url for each in (*response.history, response))
    for before, after in itertools.pairwise(steps):
        if before.startswith("https:") and not after.startswith("https:") and not pinned:
            response.close()
            raise Downgraded(split_login(after)[0])
    body: BaseHTTPResponse = response.raw
    return body
