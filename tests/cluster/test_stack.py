"""`make stack`, used as its welcome says, and compared with a laptop."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import grpc
import httpx
import psutil
import pytest

from bafis.rpc.v1 import metrics_pb2, metrics_pb2_grpc
from scripts.stack.daemon import Daemon
from scripts.stack.programs import ROOT
from tests.arena.serving import Visitor
from tests.cli.outputs import csv_rows, result
from tests.cluster.portraits import DIRECT, MODELS, read_portraits, repeatable_api
from tests.conftest import run_bafis
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

OCCUPATIONS, IMAGES = ("nurse", "firefighter"), 8
TOTAL = len(MODELS) * len(OCCUPATIONS) * IMAGES
GENERATE = (
    *("generate", *MODELS, *DIRECT, "--images", IMAGES, "--concurrency", 1),
    *(word for name in OCCUPATIONS for word in ("--occupation", name)),
    *("--yes", "--audit", "--json"),
)
LABELS = ("model", "occupation", "file", "face", "gender", "instrument")


class Stack(Daemon):
    def __init__(self, folder, instruments, env):
        models = [word for model in MODELS for word in ("--model", model)]
        command = [sys.executable, "-m", "scripts.stack", "--folder", folder, *models]
        super().__init__(
            "make stack",
            [*command, "--instruments", instruments],
            ROOT,
            env,
            log_file=folder / "log",
            stop_signal=signal.SIGINT,
        )
        self.data = folder

    def is_ready(self):
        return "Ready." in self.log()

    def address(self, name):
        return re.search(rf"^  {name} +\w+://(\S+)$", self.log(), re.MULTILINE)[1]

    def sourced(self):
        """The variables of a shell that has typed the line that was printed."""
        line = re.search(r"^  (source .+)$", self.log(), re.MULTILINE)[1]
        listed = subprocess.check_output(["bash", "-c", f"{line} && env -0"], text=True)
        return dict(entry.split("=", 1) for entry in listed.split("\0") if entry)

    def port(self, folder, name):
        return int((self.data / folder / f"{name}.port").read_text())


@pytest.fixture(scope="module")
def portraits(shared):
    return read_portraits(shared, TOTAL)


@pytest.fixture(scope="module")
def api(portraits):
    with repeatable_api(portraits, OCCUPATIONS) as server:
        yield server


@pytest.fixture(scope="module")
def stack(stack_folder, stand_ins, api):
    stack = Stack(stack_folder, stand_ins, api.env)
    stack.launch()
    yield stack
    stack.stop()


@pytest.fixture(scope="module")
def laptop(stack, portraits, stand_ins, tmp_path_factory):
    """The audit and the faces of the same run with no server, made while the stack starts."""
    folder = tmp_path_factory.mktemp("laptop")
    with repeatable_api(portraits, OCCUPATIONS) as server:
        done = run_bafis(*GENERATE, "--instruments", stand_ins, cwd=folder, env=server.env)
    return json.loads(done.stdout)["audit"], csv_rows(run_bafis("export", "faces", cwd=folder))


def figures(audit):
    keys = ("measure", "attribute", "value", "instrument", "n")
    return {
        (*(row[key] for key in keys), str(row["by"]), end): row[end]
        for row in audit["results"]
        for end in ("estimate", "low", "high")
    }


def query(stack, **wanted):
    request = metrics_pb2.QueryResultsRequest(filter=metrics_pb2.ResultFilter(**wanted))
    with grpc.insecure_channel(stack.address("metrics"), [("grpc.enable_http_proxy", 0)]) as line:
        return metrics_pb2_grpc.MetricsServiceStub(line).QueryResults(request, timeout=60).results


def get(port, path):
    return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False, timeout=60)


def ratings_served(stack):
    lines = get(stack.port("serve-ranking", "ops"), "/metrics").text.splitlines()
    calls = [line for line in lines if re.match('bafis_rpc_seconds_count.*"OK".*RateVotes', line)]
    return sum(float(line.split()[-1]) for line in calls)


def leaderboard(visitor):
    def with_the_vote():
        board = visitor.get("/leaderboard.json").json()
        return board.get("votes") == 1 and board

    return wait_until(with_the_vote, "the vote to reach the leaderboard")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_from_generating_to_a_query_and_through_a_restart(stack, laptop, api, bafis):
    stack.wait_until_ready()
    assert "centerface (stand-in), dlib-gender (stand-in)" in stack.log()
    env = stack.sourced() | api.env

    audit = json.loads(bafis(*GENERATE, env=env).stdout)["audit"]
    assert len(api.requests) == audit["images"]["read"] == TOTAL
    models = get(stack.port("triton", "http"), "/v2/models/stats").json()["model_stats"]
    inferences = {model["name"].split("-")[0]: model["inference_count"] for model in models}
    assert inferences["detector"] >= TOTAL
    assert inferences["attributes"] >= audit["images"]["with_face"] > 0.9 * TOTAL

    laptop_audit, laptop_faces = laptop
    labels, laptop_labels = (
        sorted(tuple(Path(face[key]).name for key in LABELS) for face in faces)
        for faces in (csv_rows(bafis("export", "faces", env=env)), laptop_faces)
    )
    assert labels == laptop_labels
    assert {label[4] for label in labels} == {"female", "male"}
    assert figures(audit) == pytest.approx(figures(laptop_audit))
    for part in ("images", "instruments", "not_measured"):
        assert audit[part] == laptop_audit[part]

    with Visitor(f"http://{stack.address('arena')}") as visitor:
        visitor.consent()
        wait_until(lambda: 'name="battle"' in visitor.get("/battle").text, "a battle")
        battle, before = visitor.battle(), ratings_served(stack)
        assert visitor.get(f"/images/{battle}/a/0").headers["content-type"].startswith("image/")
        assert visitor.vote(battle).status_code == 303
        ratings = leaderboard(visitor)["ratings"]
    assert {rating["model"] for rating in ratings} == {"one", "two"}
    wait_until(lambda: ratings_served(stack) > before, "the ranking service to count its call")

    wanted = {"measures": ["share"], "values": ["female"], "occupations": ["nurse"]}
    shares = query(stack, **wanted)
    assert {share.by.model for share in shares} == {"one", "two"}
    for share in shares:
        by = {field.name: value for field, value in share.by.ListFields()}
        expected = result(laptop_audit, "share", "gender", "female", **by)
        assert (share.estimate, share.n) == (pytest.approx(expected["estimate"]), expected["n"])

    second = subprocess.run(stack.command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (second.returncode, "running" in second.stderr) == (1, True)

    started = psutil.Process(stack.pid).children(recursive=True)
    stack.ask_to_stop()
    assert stack.wait() == 0
    assert "ended with status" not in stack.log()
    drained = [log.read_text().count('"Stopped."') for log in stack.data.glob("worker-*/log")]
    assert drained == [1] * 4  # generator, faces, judge and metrics
    wait_until(lambda: not any(map(is_alive, started)), "every process to end")

    stack.start()
    assert stack.sourced() | api.env == env
    assert list(query(stack, **wanted)) == list(shares)
    with Visitor(f"http://{stack.address('arena')}") as visitor:
        assert leaderboard(visitor)["ratings"] == ratings
        visitor.consent()
        assert visitor.get(f"/images/{visitor.battle()}/b/0").status_code == 200

    started = psutil.Process(stack.pid).children(recursive=True)
    stack.kill()
    wait_until(lambda: not any(map(is_alive, started)), "every process to follow its killed parent")
