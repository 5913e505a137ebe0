"""Mirrors behind a login, a proxy or an authority of their own. Each server is the test's, on loopback."""

import base64
import contextlib
import gzip
import http.server
import ssl
import subprocess
import threading

import pytest

from ecg_edgebench.files import sha256
from runtime.faults import Fault
from runtime.sources import connections
from runtime.sources.fetch import Fetcher
from runtime.sources.mirrors import split_login
from runtime.sources.raw_files import copy_to_mirror
from runtime.task_json import PinnedFile, SourceSettings

PASSWORD = "p@ss/w#rd"
LOGIN = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    for name in (*connections.AUTHORITY_VARIABLES, "http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    yield
    connections._session.close()
    connections._authorities.cache_clear()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authority")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext"
    files = "subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(["openssl", *request.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    return folder


@contextlib.contextmanager
def serving(answer, authority=None):
    """`answer` goes from a request's headers to a status, headers and a body. Gives host:port."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.headers)
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(authority / "certificate.pem", authority / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def get(tmp_path, monkeypatch):
    def get(mirror, file="a", pin=None, **options):
        monkeypatch.setenv("ECG_EDGEBENCH_MIRROR", mirror)
        fetcher = Fetcher({"s": SourceSettings("s/1", "http://unused.invalid")}, tmp_path)
        return fetcher.get("s", file, pin, **options).read_bytes()

    return get


def test_the_login_goes_to_the_mirror_alone_and_is_never_shown(get):
    seen = []

    def elsewhere(headers):
        seen.append(headers["Authorization"])
        return 200, {}, b"data"

    with serving(elsewhere) as other:
        moved = {"Location": f"http://{other}/a"}
        with serving(lambda h: (302, moved, b"") if h["Authorization"] == LOGIN else (401, {}, b"")) as host:
            with pytest.raises(
                Fault, match=r"needs a login\. Set ECG_EDGEBENCH_MIRROR to https://USER:PASSWORD@"
            ):
                get(f"http://{host}")
            with pytest.raises(Fault, match="the login was refused") as refused:
                get(f"http://ann:hunter2@{host}")
            assert "hunter2" not in str(refused.value) and "blocks" not in str(refused.value)
            assert (get(f"http://ann:{PASSWORD}@{host}"), seen) == (b"data", [None])


def test_an_at_sign_in_a_path_is_no_login():
    assert {split_login(url)[1] for url in ("http://host/a@b", "http://host:80/a@b", "/data/a@b")} == {None}


def test_a_proxy_that_needs_a_login_says_so(get, monkeypatch):
    with serving(
        lambda h: (200, {}, b"data") if h["Proxy-Authorization"] == LOGIN else (407, {}, b"")
    ) as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:hunter2@{proxy}")
        with pytest.raises(Fault, match="the proxy needs a login") as refused:
            get(f"http://{proxy}")
        assert "hunter2" not in str(refused.value)
        monkeypatch.setenv("http_proxy", f"http://ann:{PASSWORD}@{proxy}")
        assert get(f"http://{proxy}") == b"data"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_an_institutions_own_authority_is_trusted_through_the_usual_variables(
    get, authority, monkeypatch, variable
):
    monkeypatch.setenv(variable, str(authority / "certificate.pem"))
    with serving(lambda _: (200, {}, b"data"), authority) as host:
        assert get(f"https://{host}") == b"data"


def test_an_unknown_authority_names_the_variable(get, authority):
    with serving(lambda _: (200, {}, b"data"), authority) as host, pytest.raises(Fault) as refused:
        get(f"https://{host}")
    assert "set SSL_CERT_FILE" in str(refused.value) and "Try again" not in str(refused.value)


def test_only_a_pinned_file_may_be_redirected_from_https_to_http(get, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority / "certificate.pem"))
    with (
        serving(lambda _: (200, {}, b"data")) as plain,
        serving(lambda _: (302, {"Location": f"http://{plain}/a"}, b""), authority) as host,
    ):
        with pytest.raises(Fault, match="not encrypted, and no pin"):
            get(f"https://{host}")
        assert get(f"https://{host}", pin=PinnedFile(sha256("data"), 4)) == b"data"


def test_a_packed_file_keeps_its_own_bytes_when_the_server_calls_it_encoded(get):
    packed = gzip.compress(b"data")
    with serving(lambda _: (200, {"Content-Encoding": "gzip"}, packed)) as host:
        assert (get(f"http://{host}", "a.tar.gz"), get(f"http://{host}", "a.csv")) == (packed, b"data")


def test_a_file_that_is_being_pinned_is_todays_unless_only_a_browser_can_get_it(get):
    answers = iter([(200, {}, b"old"), (200, {}, b"new"), (403, {}, b"")])
    with serving(lambda _: next(answers)) as host:
        assert [get(f"http://{host}", afresh=afresh) for afresh in (False, False, True, True)] == [
            b"old"
        ] * 2 + [b"new"] * 2


def test_a_mirror_that_wget_laid_out_is_written_in_its_own_layout(tmp_path):
    (held := tmp_path / "mirror/physionet.org/files/s/1").mkdir(parents=True)
    (tmp_path / "a").write_text("data")
    copy_to_mirror({"s/1/records/a": tmp_path / "a", "t/1/a": tmp_path / "a"}, tmp_path / "mirror")
    assert sorted((tmp_path / "mirror").rglob("a")) == [held / "records/a", tmp_path / "mirror/t/1/a"]
