"""What a run survives. One cluster serves every test, each with an occupation of its own."""

import signal
from contextlib import closing

import pytest
from sqlalchemy import text

from bafis.core.jobs.attempts import MAX_ATTEMPTS
from bafis.core.jobs.store import Message
from bafis.core.queue.broker import Broker
from bafis.core.queue.names import generator_queue
from bafis.core.settings import Settings
from bafis.core.study import open_study
from scripts.stack.cluster import Cluster
from tests.arena.serving import Visitor
from tests.cli.outputs import csv_rows
from tests.cluster.portraits import DIRECT, MODELS, read_portraits, tapped_api
from tests.cluster.runs import IMAGES, IN_FLIGHT, STORED, Run
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

QUICK = {"BAFIS_VISIBILITY_SECONDS": "4", "BAFIS_RETRY_SECONDS": "0.1"}
QUEUE = generator_queue(MODELS[0])


@pytest.fixture(scope="module")
def api(shared):
    with tapped_api(read_portraits(shared, IMAGES)) as server_and_tap:
        yield server_and_tap


@pytest.fixture(scope="module")
def started(stack_folder, stand_ins, api):
    cluster = Cluster(stack_folder, stand_ins, MODELS[:1], QUICK | api[0].env)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(started, api, monkeypatch):
    for name, value in started.env.items():
        monkeypatch.setenv(name, value)
    logged = {service: service.log_file.stat().st_size for service in started.services}
    yield started
    api[1].open.set()
    ended = [daemon for daemon in (*started.stores, *started.services) if not daemon.running]
    for service, offset in logged.items():  # pytest shows these if the test failed
        print(f"--- {service.name}\n{service.log_file.read_bytes()[offset:][-4000:].decode()}")
    for daemon in ended:
        daemon.start()
    assert not [daemon.name for daemon in ended]


@pytest.fixture
def halfway(cluster, api, bafis, tmp_path):
    """Submits a run, and holds it with some images stored, some in flight and some queued."""
    with open_study(tmp_path / "study") as study:
        yield lambda occupation: Run(bafis, cluster.env, study, api[1], occupation)


@pytest.fixture
def broker(cluster):
    with closing(Broker(Settings())) as opened:
        yield opened


def replace(worker):
    worker.kill()
    assert worker.process.returncode == -signal.SIGKILL
    worker.launch()


def test_each_kind_of_worker_is_killed_at_its_task(cluster, halfway):
    # A frozen Triton and a locked table keep the later stages at their tasks.
    cluster.triton.process.send_signal(signal.SIGSTOP)
    try:
        run = halfway("nurse")
        wait_until(lambda: run.tasks("faces", "running"), "a faces task to begin")
        replace(cluster.workers["faces"])
        replace(cluster.workers["generator"])
        assert not run.measured()
    finally:
        cluster.triton.process.send_signal(signal.SIGCONT)
    with run.study.engine.begin() as connection:
        connection.execute(text("LOCK TABLE audit_files IN SHARE MODE"))
        run.go_on()
        blocked = text(
            "SELECT 1 FROM pg_locks WHERE relation = 'audit_files'::regclass AND NOT granted"
        )
        wait_until(lambda: run.rows(blocked), "the audit to store its results", 180)
        assert run.tasks("metrics", "running")
        replace(cluster.workers["metrics"])
    run.finishes(unanswered=IN_FLIGHT)


@pytest.mark.parametrize(("how", "occupation"), [("flushed", "pilot"), ("killed", "dentist")])
def test_redis_is_wiped(cluster, halfway, broker, how, occupation):
    run = halfway(occupation)
    assert broker.depth(QUEUE) > 0
    refills = cluster.workers["sweep"].log().count("tasks again")
    if how == "flushed":
        cluster.redis.wipe()
    else:
        cluster.redis.kill()
        cluster.redis.start()
    run.finishes()
    assert cluster.workers["sweep"].log().count("tasks again") > refills


def test_postgresql_restarts_while_answers_arrive(cluster, halfway):
    run = halfway("firefighter")
    cluster.postgres.stop()
    run.go_on()
    wait_until(lambda: not cluster.workers["generator"].is_ready(), "the worker to notice")
    missed = cluster.workers["sweep"].log().count("No sweep")
    wait_until(lambda: cluster.workers["sweep"].log().count("No sweep") > missed, "a missed sweep")
    assert len(run.tap.served) == STORED + IN_FLIGHT  # nothing is paid for that can't be stored
    cluster.postgres.start()
    run.finishes()


def test_triton_is_away_for_longer_than_a_task_is_retried(cluster, halfway):
    run = halfway("librarian")
    wait_until(run.measured, "the first faces")
    cluster.triton.stop()
    run.go_on()
    wait_until(
        lambda: any(task.delays > MAX_ATTEMPTS for task in run.tasks("faces")), "several retries"
    )
    assert "Triton" in run.bafis("status", run.job)["waiting"]["faces"]
    assert 0 < len(run.measured()) <= STORED
    cluster.triton.start()
    run.finishes()


def test_every_task_is_delivered_twice(cluster, halfway, broker, spawn):
    run = halfway("electrician")
    wait_until(lambda: run.tasks("faces", "done"), "the first faces")
    assert {task.state for task in run.tasks("generate")} == {"done", "running", "waiting"}
    broker.send(Message(run.job, task.id, task.queue, 0) for task in run.tasks())
    # With room for every message, this worker holds both copies while the API hesitates.
    options = ("--model", MODELS[0], "--concurrency", 16)
    other = spawn("worker", "generator", *options, env=cluster.env | {"BAFIS_STUDY": "scratch"})
    other.wait_for_log("begins")
    wait_until(lambda: broker.depth(QUEUE) == 0, "every copy to be delivered")
    assert len(run.samples()) == STORED
    run.finishes()


def test_the_arena_takes_votes_while_ranking_is_down(cluster, bafis):
    occupations = [word for name in ("cashier", "lawyer") for word in ("--occupation", name)]
    for variant in ((), ("--suffix", "Of any gender.", "--name", "varied")):
        bafis("generate", MODELS[0], *DIRECT, *occupations, "--images", 2, "--yes", *variant)
    with Visitor(f"http://{cluster.servers['arena'].address}") as visitor:

        def board_shows(**wanted):
            def shown():
                board = visitor.get("/leaderboard.json").json()
                return wanted.items() <= board.items() and board

            return wait_until(shown, f"a leaderboard with {wanted}")

        def vote():
            wait_until(lambda: 'name="battle"' in visitor.get("/battle").text, "a battle")
            assert visitor.vote(visitor.battle()).status_code == 303

        visitor.consent()
        vote()
        first = board_shows(votes=1, stale=False)
        cluster.servers["ranking"].kill()
        vote()
        assert board_shows(votes=1, stale=True)["ratings"] == first["ratings"]
        wait_until(cluster.servers["arena"].is_ready, "the arena to say that it is ready")
        assert len(csv_rows(bafis("export", "votes"))) == 2
        cluster.servers["ranking"].start()
        assert (
            max(rating["battles"] for rating in board_shows(votes=2, stale=False)["ratings"]) == 2
        )
