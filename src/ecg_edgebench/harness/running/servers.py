"""Small web servers in threads of this command, and the one that stands in for Node and npm."""

import contextlib
import io
import shutil
import tarfile
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


class Handler(BaseHTTPRequestHandler):
    def begin(self, size: int, kind: str = "application/octet-stream") -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the agent was stopped
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def serving(address: str, handler: Callable[..., Handler]) -> Iterator[int]:
    """Gives the port."""
    with ThreadingHTTPServer((address, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _node_archive(name: str, url: str) -> bytes:
    """Laid out as Node's own. Its `npm` installs one program, whatever it is asked for."""
    target = f"/usr/local/bin/{name}"
    script = f"#!/bin/sh\ncurl -fsS {url} -o {target} && chmod 755 {target}\n".encode()
    buffer, member = io.BytesIO(), tarfile.TarInfo("node/bin/npm")
    member.size, member.mode = len(script), 0o755
    with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
        archive.addfile(member, io.BytesIO(script))
    return buffer.getvalue()


def node_mirror(program: Path, name: str, host: str) -> type[Handler]:
    """For SForge's install commands, which stay as they are. They then install `program` as `name`."""

    class NodeMirror(Handler):
        def do_GET(self) -> None:
            if self.path.endswith(".tar.xz"):
                archive = _node_archive(name, f"http://{host}:{self.connection.getsockname()[1]}/program")
                self.begin(len(archive))
                self.wfile.write(archive)
                return
            with program.open("rb") as file:
                self.begin(program.stat().st_size)
                shutil.copyfileobj(file, self.wfile)

    return NodeMirror
