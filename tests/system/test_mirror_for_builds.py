"""Image builds reach a mirror's URL behind a login, its own certificate authority, or beside a proxy."""

import contextlib
import json
import os
import secrets
import ssl
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ecg_edgebench.containers import engine, mirror
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness.base_image import build
from launching import processes_with
from runtime.sources import mirrors

pytestmark = pytest.mark.docker
SECRET = secrets.token_hex(8)
LOGIN = f"Basic {b64encode(f'me:{SECRET}@/'.encode()).decode()}"


@contextlib.contextmanager
def server(address, trust, moved=None):
    """Its host, and the login that came with each request. With `moved`, it wants one."""
    seen = {}

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            seen[self.path] = self.headers["Authorization"]
            target = moved and moved.get(self.path)
            self.send_response(401 if moved and seen[self.path] != LOGIN else 302 if target else 200)
            self.send_header("Location", target or "")
            self.end_headers()
            self.wfile.write(f"{self.path} {self.headers['Range']}".encode())

    with ThreadingHTTPServer((address, 0), Files) as serving:
        serving.socket = trust.wrap_socket(serving.socket, server_side=True)
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield f"{address}:{serving.server_port}", seen
        serving.shutdown()


@pytest.fixture
def hospital(docker_client, tmp_path, monkeypatch):
    address, certificate, key = engine.gateway(docker_client), tmp_path / "own.pem", tmp_path / "key.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=hospital"]
    request += ["-addext", f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trust.load_cert_chain(certificate, key)
    with server(address, trust) as (store, at_store):
        moved = {"/data/near": "/data/file", "/data/far": f"https://{store}/stored"}
        with server(address, trust, moved) as (host, at_mirror):
            monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", f"https://me:{SECRET}%40%2F@{host}/data/")
            yield certificate, at_mirror, at_store


@pytest.mark.parametrize("login", ["", "me@", "me:p%40ss@", "me:a/b#c@d?e@"])
def test_a_login_is_no_part_of_the_address(login):
    url = f"https://{login}mirror.invalid:8443/ecg"
    assert mirrors.split_login(url)[0] == "https://mirror.invalid:8443/ecg"


def fetching(client, image, hosts, flags, *files):
    urls = " ".join(f"http://{mirror.HOST}/{file}" for file in files)
    recipe = f"FROM {image}\nRUN curl -fsS {flags} {urls} && false\n"
    build(client, "ecg-edgebench.never-made:1", "linux/amd64", recipe, {}, hosts)


def test_a_build_gets_the_files_and_nothing_else_gets_the_login(
    docker_client, base_image, hospital, monkeypatch
):
    certificate, at_mirror, at_store = hospital
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with mirror.serving(docker_client, base_image, {"any": None}) as hosts:
        monkeypatch.setenv(
            "SFORGE_HTTP_PROXY", "http://127.0.0.1:1"
        )  # in the build, a closed port of its own
        with pytest.raises(CannotDo) as ended:  # on purpose: that gives its log, and spares making an image
            fetching(docker_client, base_image, hosts, "-i -r 2-", "near", "far")
        running = docker_client.containers.list(ignore_removed=True)
        assert SECRET not in json.dumps([container.attrs for container in running])
        assert processes_with(SECRET, "cmdline") == []
    got = str(ended.value)
    assert SECRET not in got
    assert "/data/file bytes=2-" in got and "/stored bytes=2-" in got and "Location" not in got
    assert set(at_mirror.values()) == {LOGIN} and at_store == {"/stored": None}


@pytest.mark.parametrize(("trusted", "fix"), [(False, "SSL_CERT_FILE"), (True, "HTTP 401. Check the login")])
def test_a_build_that_the_mirror_fails_says_why(
    docker_client, base_image, hospital, monkeypatch, trusted, fix
):
    if trusted:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(hospital[0]))
        monkeypatch.setenv(
            "ECG_EDGEBENCH_MIRROR", os.environ["ECG_EDGEBENCH_MIRROR"].replace("me:", "other:")
        )
    with (
        pytest.raises(CannotDo, match=fix) as failure,
        mirror.serving(docker_client, base_image, {"any": None}) as hosts,
    ):
        fetching(docker_client, base_image, hosts, "", "file")
    assert SECRET not in str(failure.value)
