"""What any call can meet, on the ranking service."""

from contextlib import contextmanager
from queue import SimpleQueue

import grpc
import httpx
import pytest

from bafis.core.settings import Settings
from bafis.rpc.client import connect
from bafis.rpc.guard import status_of
from bafis.rpc.limits import BUSY_TRAILER, MAX_MESSAGE_BYTES
from bafis.rpc.v1 import ranking_pb2 as proto
from bafis.rpc.v1.ranking_pb2_grpc import RankingServiceStub
from tests.rpc.serving import AUTHORISED, TOKEN, Server, refusal, some_votes
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def stub(ranking):
    stub = RankingServiceStub(ranking.channel)
    yield stub
    assert ranking.health() == "SERVING"
    wait_until(lambda: not is_busy(stub), "a free place")
    assert "Traceback" not in ranking.log()
    assert TOKEN not in ranking.log()


def is_busy(stub):
    return stub.RateVotes.future(iter([some_votes()]), **AUTHORISED).code() != grpc.StatusCode.OK


@contextmanager
def open_upload(stub):
    """A call whose stream stays open until None is put."""
    messages = SimpleQueue()
    messages.put(some_votes())
    call = stub.RateVotes.future(iter(messages.get, None), **AUTHORISED)
    try:
        yield call, messages
    finally:
        call.cancel()
        messages.put(None)


def next_ending(server, before):
    return wait_until(lambda: server.endings()[before:], "the call to end")[0]


@pytest.mark.parametrize("header", [None, "Bearer wrong", f"Basic {TOKEN}", TOKEN, "Bearer "])
def test_a_call_without_the_token_is_refused(stub, header):
    metadata = [("authorization", header)] if header else []
    code, details = refusal(stub.RateStudy, proto.RateStudyRequest(), metadata=metadata)
    assert code == "UNAUTHENTICATED"
    assert "authorization: Bearer" in details


def test_an_oversized_message_voids_the_whole_stream(stub, ranking):
    large = proto.RateVotesRequest(votes=[proto.Vote(model_a="x" * MAX_MESSAGE_BYTES)])
    before = len(ranking.endings())
    code, details = refusal(stub.RateVotes, iter([some_votes(), large]))
    assert code == "RESOURCE_EXHAUSTED"
    assert str(MAX_MESSAGE_BYTES) in details
    assert next_ending(ranking, before) == "CANCELLED"


def test_bytes_that_are_no_request_are_the_callers_fault(stub, ranking):
    method = ranking.channel.unary_unary("/bafis.rpc.v1.RankingService/RateStudy")
    assert refusal(method, b"\xff\xff\xff")[0] == "INVALID_ARGUMENT"


def test_places_are_bounded_and_the_client_waits_for_one(stub, ranking, monkeypatch):
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    before = len(ranking.endings())
    with open_upload(stub) as one, open_upload(stub) as two, open_upload(stub) as three:
        uploads = [call for call, _ in (one, two, three)]
        [refused] = wait_until(lambda: [call for call in uploads if call.done()], "a refusal")
        assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert BUSY_TRAILER in dict(refused.trailing_metadata())
        assert ranking.health() == ranking.health("bafis.rpc.v1.RankingService") == "SERVING"

        def votes():
            asked.append(True)
            if len(asked) == 2:
                next(call for call in uploads if call is not refused).cancel()
            return iter([some_votes()])

        asked = []
        with connect(ranking.url, "ranking", Settings()) as remote:
            answer = remote.call(RankingServiceStub(remote.channel).RateVotes, votes, 60)
        assert answer.ranking.boards[0].battles == 5
        assert len(asked) > 1
    wait_until(lambda: ranking.endings()[before:].count("CANCELLED") == 2, "both to end")


def test_half_an_upload_is_never_taken_for_a_whole_one(stub, ranking):
    for _ in range(20):
        before = len(ranking.endings())
        with open_upload(stub) as (_, messages):
            wait_until(messages.empty, "the first message to leave")
            ranking.health()
        assert next_ending(ranking, before) == "CANCELLED"


def test_a_deadline_stops_the_work(stub, ranking):
    # Unstopped, these rounds on every board would take far longer than the wait.
    request = proto.RateStudyRequest(options={"bootstrap": 100_000, "by": "occupation"})
    before = len(ranking.endings())
    assert refusal(stub.RateStudy, request, timeout=1)[0] == "DEADLINE_EXCEEDED"
    assert next_ending(ranking, before) == "DEADLINE_EXCEEDED"


def test_calls_are_counted_by_method_and_code(stub, ranking):
    refusal(stub.RateVotes, iter([]))
    text = httpx.get(f"{ranking.ops_url}/metrics", trust_env=False).text
    labels = 'code="INVALID_ARGUMENT",method="bafis.rpc.v1.RankingService/RateVotes"'
    assert f"bafis_rpc_seconds_count{{{labels}}}" in text


def test_a_long_name_in_an_error_keeps_its_status_and_fix(stub):
    code, details = refusal(stub.RateVotes, iter([some_votes(by="ü" * 100_000)]))
    assert code == "INVALID_ARGUMENT"
    assert "Choose from" in details


def test_a_fault_shows_the_caller_nothing_of_itself(caplog):
    code, details = status_of(KeyError("private"))
    assert code == grpc.StatusCode.INTERNAL
    assert "private" not in details
    assert "private" in caplog.text


def test_sigterm_lets_a_running_call_finish_and_takes_no_new_one():
    with Server("ranking") as server:
        stub = RankingServiceStub(server.connected().channel)
        with open_upload(stub) as (call, messages):
            code, details = refusal(stub.RateStudy, proto.RateStudyRequest())
            assert (code, "operator" in details) == ("FAILED_PRECONDITION", True)
            server.ask_to_stop()
            wait_until(lambda: is_busy(stub), "new calls to be refused")
            messages.put(some_votes())
            messages.put(None)
            assert call.result().ranking.boards[0].battles == 10
        assert server.wait() == 0
