import gzip
import hashlib
import shutil
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from bafis.core.download import CERTIFICATE_VARIABLES, download
from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from tests.file_server import FileServer, dead_address, serving

DATA = bytes(range(256)) * 1000
DIGEST = hashlib.sha256(DATA).hexdigest()


class Recorder(Progress):
    def __init__(self):
        self.total, self.done, self.messages = None, 0, []

    @contextmanager
    def step(self, title, total=None, unit=""):
        self.total, self.done = total, 0
        yield self.advance

    def advance(self, done):
        self.done += done

    def note(self, message):
        self.messages.append(message)

    warn = note


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def target(tmp_path):
    return tmp_path / "cache" / "weights.onnx"


def failure(urls, target):
    with pytest.raises(UnavailableError) as raised:
        download(urls, DIGEST, target, Progress())
    assert "\n" not in str(raised.value)
    assert not list(target.parent.glob("*.partial"))
    return raised.value


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_follows_a_redirect_with_progress_and_downloads_once(server, target):
    url = server.serve("moved", status=302, headers={"Location": server.serve("file", DATA)})
    progress = Recorder()
    assert download([url], DIGEST, target, progress).read_bytes() == DATA
    assert progress.total == progress.done == len(DATA)
    download([url], DIGEST.upper(), target, progress)
    assert server.requests == ["/moved", "/file"]


def test_others_who_share_the_cache_may_read_the_file(server, target, tmp_path):
    (tmp_path / "usual").touch()
    download([server.serve("file", DATA)], DIGEST, target, Progress())
    assert target.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_compressed_answer_is_unpacked(server, target):
    url = server.serve("file", gzip.compress(DATA), headers={"Content-Encoding": "gzip"})
    progress = Recorder()
    assert download([url], DIGEST, target, progress).read_bytes() == DATA
    assert progress.total == progress.done


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"body": b"<html>Sign in</html>"}, "wrong digest"),
        ({"body": DATA, "cut_at": 1000}, "the transfer was cut"),
        ({"status": 403}, "HTTP 403"),
        ({"status": 302, "headers": {"Location": "/bad"}}, "redirects"),
    ],
)
def test_a_bad_answer_leaves_nothing_and_the_next_address_is_tried(server, target, answer, cause):
    bad = server.serve("bad", **answer)
    error = failure([bad], target)
    assert cause in error.reason
    assert bad in error.fix and str(target) in error.fix
    assert not target.exists()

    progress = Recorder()
    download([bad, server.serve("good", DATA)], DIGEST, target, progress)
    assert target.read_bytes() == DATA
    assert cause in progress.messages[0]


def test_no_network_names_every_cause_and_a_file_put_by_hand_is_used(server, target):
    with dead_address() as dead:
        urls = [f"{dead}/file", f"{server.url}/absent"]
        error = failure(urls, target)
        assert "no connection" in error.reason and "HTTP 404" in error.reason
        target.write_bytes(DATA)
        assert download(urls, DIGEST, target, Progress()) == target


def test_a_server_that_falls_silent_is_given_up(server, target, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.1")
    url = server.serve("file", DATA, hold=threading.Event())
    assert "timed out" in failure([url], target).reason


def test_offline_asks_nobody(server, target, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "TRUE")
    assert "HF_HUB_OFFLINE" in failure([server.serve("file", DATA)], target).reason
    assert server.requests == []


def test_a_damaged_file_is_never_used(server, target):
    target.parent.mkdir()
    target.write_bytes(DATA[:-1])
    assert "already there has the wrong digest" in failure([f"{server.url}/no"], target).reason
    progress = Recorder()
    assert download([server.serve("file", DATA)], DIGEST, target, progress).read_bytes() == DATA
    assert "downloaded again" in progress.messages[0]


def test_a_second_caller_waits_for_the_first(server, target):
    release = threading.Event()
    url = server.serve("file", DATA, hold=release)
    second = Recorder()
    with ThreadPoolExecutor() as pool:
        try:
            calls = [pool.submit(download, [url], DIGEST, target, Progress())]
            wait_until(lambda: server.requests)
            calls.append(pool.submit(download, [url], DIGEST, target, second))
            wait_until(lambda: second.messages)
            assert not target.exists()
        finally:
            release.set()
    assert [call.result().read_bytes() for call in calls] == [DATA, DATA]
    assert server.requests == ["/file"]


def test_a_killed_download_leaves_no_file_and_no_lock(server, target):
    release = threading.Event()
    url = server.serve("file", DATA, hold=release)
    program = (
        "import sys, pathlib; from bafis.core.download import Progress, download;"
        "download([sys.argv[1]], sys.argv[2], pathlib.Path(sys.argv[3]), Progress())"
    )
    with subprocess.Popen([sys.executable, "-c", program, url, DIGEST, target]) as process:
        try:
            wait_until(lambda: list(target.parent.glob("*.partial")))
        finally:
            process.kill()
    assert not target.exists()
    release.set()
    assert download([url], DIGEST, target, Progress()).read_bytes() == DATA
    assert not list(target.parent.glob("*.partial"))


def test_goes_through_the_proxy(server, target, monkeypatch):
    server.serve("file", DATA)
    monkeypatch.setenv("HTTP_PROXY", server.url)
    with dead_address() as dead:
        assert download([f"{dead}/file"], DIGEST, target, Progress()).read_bytes() == DATA


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
@pytest.mark.parametrize("variable", CERTIFICATE_VARIABLES[:3])
def test_trusts_a_private_certificate_only_when_told(server, target, monkeypatch, variable):
    key, certificate = target.parents[1] / "key.pem", target.parents[1] / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in CERTIFICATE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with FileServer(tls) as private:
        url = private.serve("file", DATA)
        assert "CERTIFICATE_VERIFY_FAILED" in failure([url], target).reason
        monkeypatch.setenv(variable, str(key.with_name("absent.pem")))
        assert variable in failure([url], target).reason
        monkeypatch.setenv(variable, str(certificate))
        assert download([url], DIGEST, target, Progress()).read_bytes() == DATA


def test_a_password_in_an_address_stays_out_of_messages(server, target):
    error = failure([server.url.replace("://", "://me:secret@") + "/absent"], target)
    assert "secret" not in str(error)
    assert f"{server.url}/absent" in error.fix


def test_a_cache_that_cannot_be_written_is_named(server, target):
    target.parent.write_text("a file where the folder should be")
    assert "BAFIS_CACHE" in failure([server.serve("file", DATA)], target).fix
