"""Runs in a container beside a build, and fetches for it from a mirror's URL.

So the mirror's login and certificates stay here, and the build sees neither them nor a redirect.
"""

import base64
import json
import os
import shutil
import ssl
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

SETTINGS = "/run/mirror.json"  # `url`, `login`, `authorities` and `proxies`
COMPLAINT = "/run/complaint.txt"  # why the mirror last refused us, or we it
SILENCE_SECONDS = 60
_PASSED_ON = ("Content-Length", "Content-Range", "Content-Encoding", "Content-Type", "Retry-After")


class _Login(urllib.request.BaseHandler):
    """For one scheme, host and port. It sees each redirect as a new request."""

    def __init__(self, origin: str, login: str) -> None:
        self._origin = origin
        self._header = f"Basic {base64.b64encode(login.encode()).decode()}"

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if request.full_url.lower().startswith(f"{self._origin.lower()}/"):
            request.add_unredirected_header("Authorization", self._header)
        return request

    https_request = http_request


def handler(
    url: str, login: str | None, authorities: list[str], complaint: Path
) -> type[BaseHTTPRequestHandler]:
    address, trust = urlsplit(url), ssl.create_default_context()
    for certificates in authorities:
        trust.load_verify_locations(cadata=certificates)
    origin = f"{address.scheme}://{address.netloc}"
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=trust))
    if login:
        opener.add_handler(_Login(origin, login if ":" in login else f"{login}:"))

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            headers = {name: self.headers[name] for name in ("Range", "User-Agent") if name in self.headers}
            request = urllib.request.Request(origin + address.path.rstrip("/") + self.path, headers=headers)
            try:
                answer = opener.open(request, timeout=SILENCE_SECONDS)
            except urllib.error.HTTPError as refusal:
                answer = refusal
                if refusal.code in (401, 403, 407):
                    asker = "The proxy" if refusal.code == 407 else f"The mirror {origin}"
                    complaint.write_text(f"{asker} answered HTTP {refusal.code}. Check the login in its URL.")
            except OSError as error:
                distrusted = isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError)
                fix = "Name its authority in SSL_CERT_FILE." if distrusted else "Containers must reach it."
                complaint.write_text(f"The mirror {origin} failed: {error}. {fix}")
                self.send_error(403 if distrusted else 502)  # a build asks again only after the second
                return
            with answer:
                self.send_response(answer.status)
                for name in filter(answer.headers.get, _PASSED_ON):
                    self.send_header(name, answer.headers[name])
                self.end_headers()
                shutil.copyfileobj(answer, self.wfile)

    return Forward


if __name__ == "__main__":
    settings = json.loads(Path(SETTINGS).read_text())
    os.environ.update({f"{scheme}_proxy": proxy for scheme, proxy in settings["proxies"].items()})
    forward = handler(settings["url"], settings["login"], settings["authorities"], Path(COMPLAINT))
    ThreadingHTTPServer(("", 80), forward).serve_forever()
