"""A publisher on loopback that can be slow, fail some of its requests, or be away for a while."""

import contextlib
import gzip
import http.server
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

# From a request's path to a status, one of the words in `_Handler`, or None for a good answer.
Faults = Callable[[str], int | str | None]


class Publisher(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, root: Path, faults: Faults, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.faults, self.delay = root, faults, delay
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.retry_after = "1"
        self.cut_after: int | None = None  # bytes; half of the answer by default
        self.requests: list[tuple[str, str | None]] = []  # each path, and the range that was asked for
        self.connections = 0
        self.stalled, self.closing = threading.Event(), threading.Event()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Publisher

    def setup(self) -> None:
        super().setup()
        self.server.connections += 1
        self.server.closing.wait(self.server.delay)

    def do_GET(self) -> None:
        server, path = self.server, unquote(urlsplit(self.path).path)
        server.closing.wait(server.delay)
        server.requests.append((self.path, self.headers["Range"]))
        file, fault = server.root / path[1:], server.faults(path)
        if fault == "stall":
            server.stalled.set()
            server.closing.wait(60)
        if fault in ("away", "stall"):
            self.close_connection = True
        elif isinstance(fault, int) or not file.is_file():
            self._send(fault if isinstance(fault, int) else 404, b"", {"Retry-After": server.retry_after})
        elif fault == "moved":
            self._send(302, b"", {"Location": f"{path}?moved"})
        elif fault == "gzip":
            self._send(200, gzip.compress(file.read_bytes()), {"Content-Encoding": "gzip"})
        elif fault in ("html", "endless"):
            self._send(200, b"<!DOCTYPE html><p>Sign in" if fault == "html" else bytes(1 << 20), {})
        else:
            body, start = file.read_bytes(), int(self.headers.get("Range", "bytes=0-")[6:-1])
            if start and start >= len(body):
                self._send(416, b"", {})
                return
            part = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"} if start else {}
            self._send(206 if start else 200, body[start:], part, cut=fault == "cut")

    def _send(self, status: int, body: bytes, headers: dict[str, str], *, cut: bool = False) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after or len(body) // 2] if cut else body)
        self.close_connection |= cut

    def log_message(self, *arguments: Any, **options: Any) -> None:
        pass


@contextlib.contextmanager
def serving(root: Path, faults: Faults = lambda path: None, delay: float = 0) -> Iterator[Publisher]:
    """`delay` is in seconds, for each connection and for each request."""
    with Publisher(root, faults, delay) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextlib.contextmanager
def down() -> Iterator[str]:
    """The URL of a port that is ours and refuses every connection."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"
