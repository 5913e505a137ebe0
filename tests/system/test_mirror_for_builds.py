"""Image builds reach a mirror's URL behind a login, its own certificate authority, or beside a proxy."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import upgrading
from ecg_edgebench.containers import mirror
from ecg_edgebench.errors import CannotDo
from ecg_edgebench.harness.base_image import build
from ecg_edgebench.task.bundles import package
from launching import processes_with
from runtime.sources import mirrors
from support import cli, load

pytestmark = pytest.mark.docker
SECRET = secrets.token_hex(8)
LOGIN = f"Basic {b64encode(f'me:{SECRET}@/'.encode()).decode()}"


@pytest.fixture
def hospital(tmp_path, monkeypatch):
    """A pinned task whose mirror is an HTTPS server with a login and a certificate of its own."""
    certificate, key = tmp_path / "own.pem", tmp_path / "key.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=hospital"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trust.load_cert_chain(certificate, key)

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            found = 200 if self.path == "/data/rates/1/offset.txt" else 404
            self.send_response(found if self.headers["Authorization"] == LOGIN else 401)
            self.end_headers()
            self.wfile.write(b"1234")

    folder = upgrading.own_parts(tmp_path / "task_repo/tasks")
    shutil.rmtree(folder / "pins")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as serving:
        serving.socket = trust.wrap_socket(serving.socket, server_side=True)
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        monkeypatch.setenv(
            "ECG_EDGEBENCH_MIRROR", f"https://me:{SECRET}%40%2F@127.0.0.1:{serving.server_port}/data/"
        )
        monkeypatch.setenv("ECG_EDGEBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert cli("data", "own_parts", "--pin", cwd=tmp_path).returncode == 0
        yield package(load("own_parts", tmp_path / "task_repo"))
        serving.shutdown()


@pytest.mark.parametrize("login", ["", "me@", "me:p%40ss@", "me:a/b#c@d?e@"])
def test_a_login_is_no_part_of_the_address(login):
    url = f"https://{login}mirror.invalid:8443/ecg"
    assert mirrors.split_login(url)[0] == "https://mirror.invalid:8443/ecg"


def test_a_build_gets_the_files_and_no_container_gets_the_login(
    docker_client, base_image, hospital, monkeypatch, tmp_path
):
    url = f"http://{mirrors.MIRROR_HOST}/rates/1/offset.txt"
    recipe = f"FROM {base_image}\nRUN echo got $(curl -fsS {url}) && false\n"
    with mirror.serving(docker_client, base_image, hospital) as hosts:
        monkeypatch.setenv(
            "SFORGE_HTTP_PROXY", "http://127.0.0.1:1"
        )  # in the build, a closed port of its own
        with pytest.raises(CannotDo, match="got 1234"):  # on purpose: that gives its log, and makes no image
            build(docker_client, "ecg-edgebench.never-made:1", "linux/amd64", recipe, {}, hosts)
        running = docker_client.containers.list(ignore_removed=True)
        assert SECRET not in json.dumps([container.attrs for container in running])
        assert processes_with(SECRET, "cmdline") == []
    assert not list((tmp_path / "cache").rglob("offset.txt"))


def test_a_mirror_that_refuses_the_login_stops_a_build_and_says_why(
    docker_client, base_image, hospital, monkeypatch, capfd
):
    monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", os.environ["ECG_EDGEBENCH_MIRROR"].replace("me:", "other:"))
    with (
        pytest.raises(CannotDo, match="Could not prepare"),
        mirror.serving(docker_client, base_image, hospital),
    ):
        pass
    said = capfd.readouterr().err
    assert "the login was refused" in said and SECRET not in said
