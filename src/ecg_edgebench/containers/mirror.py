"""Serve ECG_EDGEBENCH_MIRROR to image builds, which get neither our variables nor our files."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import docker

from ecg_edgebench import paths
from ecg_edgebench.containers import engine
from ecg_edgebench.errors import CannotDo

HOST = "ecg-edgebench-mirror.test"  # runtime/fetch.py uses it when /etc/hosts has it
_REDIRECT = """
import http.server, sys
class Redirect(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", sys.argv[1] + self.path)
        self.end_headers()
http.server.ThreadingHTTPServer(("", 80), Redirect).serve_forever()
"""


def _folder(root: Path, dataset: str) -> Path:
    for up in range(3):
        if len(found := list(root.glob("*/" * up + dataset))) == 1:
            return found[0].resolve()
    raise CannotDo(f"The mirror {root} must hold {dataset} once. Add it, or unset {paths.MIRROR_VARIABLE}.")


@contextlib.contextmanager
def serving(client: docker.DockerClient, image: str, datasets: list[str]) -> Iterator[dict[str, str]]:
    """The extra hosts for a build: none, when the data is to come from its publishers."""
    mirror = paths.mirror()
    if not mirror or not datasets:
        yield {}
        return
    volumes: dict[str, dict[str, str]] = {}
    if mirror.lower().startswith(("http://", "https://")):
        command = ["python", "-c", _REDIRECT, mirror.rstrip("/")]
    else:
        command = ["python", "-m", "http.server", "--directory", "/mirror", "80"]
        for dataset in datasets:
            volumes |= engine.mount(_folder(Path(mirror), dataset), f"/mirror/{dataset}")
    with engine.running(client, image, command, volumes=volumes, log_config={"type": "none"}) as server:
        listening = ["bash", "-c", ": </dev/tcp/127.0.0.1/80"]
        for _ in range(100):
            if engine.execute(server, listening)[0] == 0:
                yield {HOST: engine.address(server)}
                return
            time.sleep(0.2)
        raise CannotDo("The mirror's container did not start to listen. Check `docker info`.")
