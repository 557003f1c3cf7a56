"""What running on one machine would not show: a variable that nobody reads, a wrong address."""

from importlib import import_module

import pytest

from bafis.cli.main import COMMANDS, main
from bafis_arena import settings as arena_settings
from bafis_arena.cookie import SECRET_VARIABLE
from tests.deploy.workloads.containers import OVERLAYS, expand, read_workloads
from tests.deploy.workloads.node import EVERY_ADDRESS, called_addresses

SETTINGS = {
    "bafis.core.settings": "Settings",
    "bafis_faces.runtime.triton_session": "TritonSettings",
}
STORES = {"postgres", "redis", "s3"}


@pytest.fixture(params=OVERLAYS)
def workloads(request):
    return read_workloads(request.param)


def containers(workloads):
    return [one for workload in workloads for one in (*workload.preparations, workload.main)]


def variables_read():
    classes = [getattr(import_module(module), name) for module, name in SETTINGS.items()]
    return {
        *(option.envvar for name in COMMANDS for option in main.get_command(None, name).params),
        *(f"BAFIS_{field.upper()}" for settings in classes for field in settings.model_fields),
        *(f"BAFIS_ARENA_{name.upper()}" for name in arena_settings.VARIABLES),
        SECRET_VARIABLE,
    }


def test_the_code_reads_every_variable(workloads):
    given = {name for one in containers(workloads) for name in one.env if name.startswith("BAFIS")}
    assert "BAFIS_OPS_PORT" in given
    assert given - variables_read() == set()


def test_addresses_name_a_service_that_leads_to_a_pod(workloads):
    called = {
        address for one in containers(workloads) for address in called_addresses(one.env).values()
    }
    offered = {address for workload in workloads for address in workload.services}
    managed = set() if workloads[0].overlay == "dev" else STORES
    assert {host for host, _ in called - offered} == managed
    assert {host for host, _ in called} >= {"triton", "ranking", "faces-api"}


def test_servers_listen_on_their_declared_ports_for_other_pods(workloads, monkeypatch):
    servers = [one for one in containers(workloads) if one.ports and one.command[0] == "bafis"]
    assert servers
    for server in servers:
        _, name, *arguments = server.command
        with monkeypatch.context() as patch:
            for variable, value in server.env.items():
                patch.setenv(variable, value)
            options = main.get_command(None, name).make_context(name, arguments).params
        listening = {
            (options[f"{kind}host"], options[f"{kind}port"])
            for kind in ("", "ops_")
            if f"{kind}port" in options
        }
        assert listening == {(EVERY_ADDRESS, port) for port in server.ports.values()}, arguments


def test_references_are_expanded_as_kubernetes_does():
    assert expand("$(A):$$(A):$A", {"A": "a"}) == "a:$(A):$A"
