"""Where and how a server listens, and how the client finds it."""

import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.errors import InputError, UnavailableError
from bafis.core.settings import Settings
from bafis.rpc import health
from bafis.rpc.client import check_url, connect
from bafis.rpc.v1.ranking_pb2_grpc import RankingServiceStub
from tests.conftest import missing
from tests.rpc.serving import TOKEN, Server, dead_address, some_votes
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_retry(monkeypatch):
    monkeypatch.setattr("bafis.rpc.client.OUTAGE_WAITS", (0.01,))


def rate_at(url):
    with connect(url, "ranking", Settings()) as remote:
        method = RankingServiceStub(remote.channel).RateVotes
        return remote.call(method, lambda: iter([some_votes()]), 60).ranking.boards[0].battles


def failed_start(*arguments, **env):
    result = CliRunner().invoke(main, ["serve", "ranking", *map(str, arguments)], env=env)
    assert result.exit_code == 2, result.output
    return result.output


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_other_machines_are_admitted_only_with_a_token_or_on_purpose(monkeypatch, host):
    def never_bind(*_, **__):
        raise OSError(0, "got as far as binding")

    monkeypatch.setattr(socket, "create_server", never_bind)
    assert "Set BAFIS_TOKEN" in failed_start("--host", host)
    assert "blank" in failed_start("--host", host, BAFIS_TOKEN=" \n")
    assert "as far as binding" in failed_start("--host", host, BAFIS_TOKEN=TOKEN)
    assert "as far as binding" in failed_start("--host", host, "--allow-unauthenticated")


def test_a_port_in_use_is_not_shared(ranking):
    assert "already in use" in failed_start("--port", ranking.address.split(":")[1])


def test_unusable_tls_files_are_named(tmp_path):
    (pem := tmp_path / "text.pem").write_text("no certificate")
    assert "--tls-key" in failed_start("--port", 0, "--tls-cert", pem)
    assert "text.pem" in failed_start("--port", 0, "--tls-cert", pem, "--tls-key", pem)


def test_tls_is_spoken_only_with_a_trusted_server(tmp_path, monkeypatch):
    openssl = shutil.which("openssl") or missing("openssl is not installed.")
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [openssl, *options.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    with Server("ranking", "--tls-cert", certificate, "--tls-key", key) as server:
        server.connected()
        with pytest.raises(UnavailableError, match="BAFIS_TLS_CA"):
            rate_at(server.url)
        with pytest.raises(UnavailableError):
            rate_at(f"grpc://{server.address}")
        monkeypatch.setenv("BAFIS_TLS_CA", str(certificate))
        assert rate_at(server.url) == 5


def test_the_client_names_what_is_wrong(ranking, faces, monkeypatch):
    with pytest.raises(UnavailableError, match="Set BAFIS_TOKEN"):
        rate_at(ranking.url)
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    with pytest.raises(UnavailableError, match="no ranking service"):
        rate_at(faces.url)


def test_a_proxy_in_the_environment_is_not_used(ranking, monkeypatch):
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    with dead_address() as proxy:
        monkeypatch.setenv("grpc_proxy", f"http://{proxy}")
        assert rate_at(ranking.url) == 5


@pytest.mark.parametrize(
    "url", ["host:1", "http://host:1", "grpc://host", "grpc://host:x", "grpc://me:secret@host:1"]
)
def test_a_wrong_address_is_explained_and_not_repeated(url):
    with pytest.raises(InputError, match=r"BAFIS_FACES_URL.*grpc://HOST:PORT") as caught:
        check_url(url, "faces", Settings())
    assert url not in str(caught.value)


def test_health_follows_readiness_both_ways(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "CHECK_SECONDS", 0.02)
    server, flag = grpc.server(ThreadPoolExecutor(2)), tmp_path / "up"
    readiness = health.Health([], {"flag": flag.stat})
    readiness.start(server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        with connect(f"grpc://{address}", "faces", Settings()) as remote:
            client = SimpleNamespace(channel=remote.channel)
            assert Server.health(client) == "NOT_SERVING"
            flag.touch()
            wait_until(lambda: Server.health(client) == "SERVING", "readiness")
            flag.unlink()
            wait_until(lambda: Server.health(client) == "NOT_SERVING", "unreadiness")
    finally:
        readiness.drain()
        server.stop(0)
