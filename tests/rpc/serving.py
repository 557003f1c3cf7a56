"""A `bafis serve` process, and a plain client of it."""

import json
import re
import socket
from contextlib import contextmanager

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from bafis.rpc.v1 import ranking_pb2
from tests.servers.processes import Process

TOKEN = "a-token-for-tests"
# No error may have a flag or a command. Tests call a model "--x" where it has to stay as it is.
COMMAND_LINE = re.compile(r"(?<![\w-])--(?!x)[a-z]|`bafis ")
AUTHORISED = {"metadata": [("authorization", f"Bearer {TOKEN}")], "timeout": 120}


class Server(Process):
    def __init__(self, service, *arguments, env=None):
        env = {"BAFIS_TOKEN": TOKEN + "\n", **(env or {})}
        super().__init__("serve", service, "--port", "0", *map(str, arguments), env=env)

    def connected(self):
        self.url = re.search(r"grpcs?://[\d.:]+", self.wait_for_log("Serving "))[0]
        self.address = self.url.partition("//")[2]
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])
        return self

    def health(self, service=""):
        request = health_pb2.HealthCheckRequest(service=service)
        answer = health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=60)
        return health_pb2.HealthCheckResponse.ServingStatus.Name(answer.status)

    def endings(self):
        """The status of each call so far, as the log has it."""
        lines = [json.loads(line)["message"] for line in self.log().split("\n")[:-1]]
        return [found[1] for line in lines if (found := re.search(r"ended with (\w+)", line))]


def refusal(method, request, **options):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, **{**AUTHORISED, **options})
    assert not COMMAND_LINE.search(caught.value.details())
    return caught.value.code().name, caught.value.details()


def some_votes(**options):
    votes = [ranking_pb2.Vote(model_a="a", model_b="b", outcome=n) for n in (1, 1, 1, 2, 3)]
    return ranking_pb2.RateVotesRequest(votes=votes, options=options or None)


@contextmanager
def dead_address():
    """A port that is held, so that nothing else can answer on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
