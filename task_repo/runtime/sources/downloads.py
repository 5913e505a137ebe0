"""One file from the first of its addresses that serves it, with waiting and resuming."""

import contextlib
import ssl
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import requests
from urllib3 import BaseHTTPResponse, Retry, exceptions

from runtime.faults import Fault
from runtime.sources import connections
from runtime.sources.mirrors import MIRROR_VARIABLE, configured_mirror
from runtime.sources.progress import Meter, say

PATIENCE_SECONDS = 120  # without a new byte
MAX_ASKED_SECONDS = 900  # the longest Retry-After that is waited out
MAX_SECONDS = 24 * 3600  # for one file
SLOW_SECONDS, SLOW_BYTES = 20, 1 << 20  # at a lower rate, an address that is still untried gets its turn
_RETRY = Retry(
    total=None,
    backoff_factor=0.25,
    backoff_max=10,
    backoff_jitter=0.25,
    status_forcelist=[408, 425, 429, *range(500, 600)],
)
_PROXY_LOGIN = (
    "HTTP 407: the proxy needs a login. Set https_proxy and http_proxy to http://USER:PASSWORD@HOST:PORT"
)
_answered: set[str] = set()  # hosts


class NotServed(Fault):
    """Asking this address again will not help."""


class Absent(NotServed):
    """The server says that it has no such file."""


class Blocked(NotServed):
    """The server answers, but will not give the file to a script."""


class Misconfigured(NotServed):
    """A login, a certificate or an address is wrong. The message has the fix."""


class _Hiccup(Exception):
    def __init__(self, cause: str, asked_wait: float = 0) -> None:
        super().__init__(cause)
        self.asked_wait = asked_wait


@dataclass
class Address:
    url: str
    own: bool  # false for a second copy, which may lack what the publisher has
    retry: Retry = _RETRY
    wait: float = 0  # seconds until it may be asked again
    failure: Exception | None = None


class Download:
    """`check` raises a `Fault` if the whole file is not the pinned one. A file without a pin has none."""

    def __init__(self, partial: Path, limit: int, meter: Meter, check: Callable[[Path], None] | None) -> None:
        self._partial, self._limit, self._meter, self._check = partial, limit, meter, check
        self._metered = 0

    def run(self, addresses: list[Address]) -> Address:
        """Fill the partial file, and give the address that served."""
        return _persist(addresses, self._attempt, self._held)

    def _held(self) -> int:
        return self._partial.stat().st_size if self._partial.exists() else 0

    def _attempt(self, url: str, has_alternative: bool) -> None:
        resumed = self._held() > 0
        headers = {"Range": f"bytes={self._held()}-"} if resumed else {}
        with _answer(url, headers, pinned=bool(self._check)) as response:
            self._receive(response, has_alternative)
        try:
            if self._check:
                self._check(self._partial)
        except Fault as wrong:
            self._partial.unlink()
            if resumed and response.status == 206:
                raise _Hiccup(str(wrong)) from wrong  # the earlier piece may be to blame
            raise

    def _receive(self, response: BaseHTTPResponse, has_alternative: bool) -> None:
        # Some servers label a file that is packed anyway as packed for the transfer.
        packed = self._partial.suffix.lower() in (".gz", ".tgz")
        encoded = not packed and response.headers.get("Content-Encoding", "identity").lower() != "identity"
        size = start = 0 if response.status == 200 else self._held()
        fits = response.headers.get("Content-Range", f"bytes {size}-").startswith(f"bytes {size}-")
        if response.status == 416 or (size and encoded) or not fits:
            self._partial.unlink(missing_ok=True)
            raise _Hiccup("the server cannot go on from where the download stopped")
        if self._meter.total is None and response.length_remaining and not encoded:
            self._meter.total = size + response.length_remaining
        began = time.monotonic()
        with self._partial.open("ab" if size else "wb") as stream:
            while chunk := response.read1(1 << 20, decode_content=encoded):
                _refuse_web_page(b"" if size else chunk)
                size += stream.write(chunk)
                if size > self._limit:
                    self._partial.unlink()
                    raise NotServed(f"the server sent more than {self._limit} bytes")
                self._meter.update(size - self._metered)
                self._metered = size
                periods = (time.monotonic() - began) / SLOW_SECONDS
                if has_alternative and periods > 1 and size - start < periods * SLOW_BYTES:
                    raise _Hiccup("the server is slow")
        total = response.headers.get("Content-Range", "").rpartition("/")[2]
        if total.isdigit() and size < int(total) and not encoded:
            raise _Hiccup(f"the download was cut off at {size} of {total} bytes")


def reach(addresses: list[Address]) -> Address:
    """Make sure that a file would be served, without downloading it."""

    def first_bytes(url: str, has_alternative: bool) -> None:
        with _answer(url, {}) as response:
            _refuse_web_page(response.read(256, decode_content=True))

    return _persist(addresses, first_bytes, lambda: 0)


def _persist(
    addresses: list[Address], attempt: Callable[[str, bool], None], held: Callable[[], int]
) -> Address:
    """Ask the addresses in turn until one serves, all refuse, or there is no progress for too long."""
    remaining, most, idle, began = list(addresses), held(), 0.0, time.monotonic()
    own = next(address for address in addresses if address.own)
    while remaining:
        address = min(remaining, key=lambda address: (address.wait, address.failure is not None))
        if wait := address.wait:
            if wait >= 2:
                say(f"  {address.url}: {address.failure}; trying again in {wait:.0f} s")
            time.sleep(wait)
        asked = time.monotonic()
        try:
            attempt(address.url, any(other is not address and not other.failure for other in remaining))
            return address
        except (_Hiccup, Fault) as failure:
            address.failure = failure
        passed = wait + time.monotonic() - asked
        idle += passed
        for other in remaining:
            other.wait = max(0, other.wait - passed)
        if held() > most:
            most, idle, address.retry = held(), 0, _RETRY
        if isinstance(address.failure, _Hiccup):
            address.retry = address.retry.increment("GET", address.url)
            address.wait = max(address.failure.asked_wait, address.retry.get_backoff_time())
        else:
            remaining.remove(address)
        if isinstance(own.failure, Absent):  # only a copy that answers at once is worth asking then
            remaining = [other for other in remaining if not other.failure]
        if idle > PATIENCE_SECONDS or time.monotonic() - began > MAX_SECONDS:
            remaining = [other for other in remaining if not other.failure]
    if isinstance(own.failure, Fault) and not isinstance(own.failure, NotServed):
        raise own.failure
    causes = "; nor ".join(f"{address.url}: {address.failure}" for address in addresses)
    if isinstance(own.failure, NotServed):
        raise type(own.failure)(f"Could not download {causes}.")
    raise NotServed(f"Could not download {causes}. Gave up after {idle:.0f} s without progress.")


@contextlib.contextmanager
def _answer(url: str, headers: dict[str, str], *, pinned: bool = True) -> Iterator[BaseHTTPResponse]:
    """A response that holds the file. Errors of the network become ours; those of the disk pass."""
    host = urlsplit(url).netloc
    try:
        response = connections.request(url, headers, pinned=pinned)
        _answered.add(host)
        try:
            if response.status not in (200, 206, *([416] if "Range" in headers else [])):
                raise _failure_of(response, url)
            yield response
        finally:
            response.close()  # a response that was read to its end has given its connection back
            response.release_conn()
    except connections.Downgraded as error:
        raise Misconfigured(
            f"it redirects to {error}, which is not encrypted, and no pin vouches for the file. "
            "Have the server stay on HTTPS, or use a mirror"
        ) from error
    except (requests.RequestException, exceptions.HTTPError) as error:
        cause = _root_cause(error)
        if untrusted := [reason for reason in cause.args if isinstance(reason, ssl.SSLCertVerificationError)]:
            raise Misconfigured(
                f"its certificate is not trusted ({untrusted[0].verify_message}). If your institution has "
                "its own certificate authority, set SSL_CERT_FILE to that authority's PEM file"
            ) from error
        if "Tunnel connection failed: 407" in str(cause):
            raise Misconfigured(_PROXY_LOGIN) from error
        if (
            (isinstance(cause, exceptions.NameResolutionError) and host not in _answered)  # no network
            or isinstance(cause, ValueError | exceptions.DecodeError | requests.TooManyRedirects)
            or "Tunnel connection failed: 4" in str(cause)  # the proxy forbids it
        ):
            raise NotServed(str(cause)) from error
        cut = isinstance(cause, exceptions.ProtocolError)
        raise _Hiccup("the download was cut off" if cut else str(cause)) from error


def _root_cause(error: Exception) -> Exception:
    if isinstance(error, requests.RequestException) and isinstance(error.args[0], Exception):
        error = error.args[0]
    if isinstance(error, exceptions.MaxRetryError) and error.reason:
        error = error.reason
    return error.original_error if isinstance(error, exceptions.ProxyError) else error


def _failure_of(response: BaseHTTPResponse, url: str) -> Exception:
    cause = f"HTTP {response.status}"
    if response.status in (404, 410):
        return Absent(cause)
    if response.status == 407:
        return Misconfigured(_PROXY_LOGIN)
    if response.status in (401, 403) and connections.login_for(url):
        return Misconfigured(f"{cause}: the login was refused. Correct it in {MIRROR_VARIABLE}")
    if response.status == 401 and url.startswith(configured_mirror() or "no mirror"):
        return Misconfigured(
            f"{cause}: it needs a login. Set {MIRROR_VARIABLE} to https://USER:PASSWORD@HOST/PATH"
        )
    if not _RETRY.is_retry("GET", response.status):
        return Blocked(cause)
    try:
        wait = _RETRY.get_retry_after(response) or 0
    except exceptions.InvalidHeader:
        wait = 0
    if wait > MAX_ASKED_SECONDS:
        return NotServed(f"{cause}, and the server asks for a wait of {wait / 60:.0f} min")
    return _Hiccup(cause, wait)


def _refuse_web_page(start: bytes) -> None:
    if start[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise Blocked("the server sent a web page, not the file")
