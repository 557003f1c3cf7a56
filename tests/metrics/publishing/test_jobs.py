"""A job's audit is published by the transaction that ends the job, on workers and over gRPC."""

import threading
from contextlib import contextmanager, nullcontext
from signal import SIGKILL

import grpc
import pytest

from bafis.core.jobs import cancel_job, read_job
from bafis.core.study import open_study
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis.rpc.v1.metrics_pb2_grpc import MetricsServiceStub
from tests.databases import free_port
from tests.metrics.publishing.traps import serving
from tests.metrics.server.client import stream
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow

OTHER = ("audit", "--labels", "other.csv")
KEPT = "The earlier results, report and figures were kept."


@pytest.fixture
def queue(redis, scene, monkeypatch):
    monkeypatch.setenv("BAFIS_BROKER_URL", redis.new_url())
    monkeypatch.setenv("BAFIS_RETRY_SECONDS", "0.02")
    return lambda: serving(scene.traps, "worker", "metrics", ready="Ready for tasks")


@contextmanager
def server(scene):
    port = free_port()
    with (
        serving(scene.traps, "serve", "metrics", "--port", port, ready="Serving") as process,
        grpc.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        yield process, MetricsServiceStub(channel)


def submit(calls, **options):
    return calls.SubmitAudit(stream(pb.SubmitAuditRequest, [], **options)).job.id


def ended(calls, job):
    return list(calls.WatchJob(pb.WatchJobRequest(job_id=job), timeout=120))[-1].job


def detach(scene, *arguments):
    return scene.run(*arguments, "--detach", "--json").json["job"]


def test_a_job_that_fails_or_is_cancelled_leaves_the_earlier_audit(scene, queue):
    before = scene.state()
    with queue(), open_study(scene.folder) as study:
        scene.traps.set("drawn", "wait")
        cancelled = detach(scene, *OTHER)
        scene.traps.await_process()
        scene.run("cancel", cancelled)
        scene.traps.release()
        # The worker takes one task at a time, so it has finished with the first after this one.
        failed = scene.run("audit", "--measure", "quality", "--json", status=1)
        assert failed.json["results"] == []
        assert KEPT in failed.json["warnings"][-1]
        assert read_job(study, cancelled).state == "cancelled"
        assert scene.state() == before

        scene.traps.set("swapping", "fill")  # It fails once, and the next attempt succeeds.
        scene.run("retry", cancelled)
        wait_until(lambda: read_job(study, cancelled).state == "done", "the job")
        assert scene.traps.reached
    assert scene.models() == ({"elm"}, {"elm"})


def test_a_killed_worker_leaves_the_earlier_audit_and_a_late_cancel_loses(scene, queue):
    before = scene.state()
    with open_study(scene.folder) as study:
        scene.traps.set("swapping", "kill")
        with queue() as worker:
            job = detach(scene, *OTHER)
            assert worker.wait() == -SIGKILL
        assert scene.state() == before
        assert cancel_job(study, job)

        scene.traps.set("stored", "wait")
        with queue():
            scene.run("retry", job)
            scene.traps.await_process()
            threading.Timer(0.3, scene.traps.release).start()
            assert not cancel_job(study, job)
            assert read_job(study, job).state == "done"
            wait_until(lambda: not list(scene.folder.glob(".report-s*")), "the worker to tidy up")
    assert scene.models() == ({"elm"}, {"elm"})


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_submitter_that_is_killed_keeps_its_report(scene, queue, monkeypatch, tmp_path):
    (scene.folder / "images").mkdir(exist_ok=True)
    monkeypatch.setenv("BAFIS_IMAGES_URL", str(tmp_path / scene.folder / "images"))
    files = scene.files()
    with queue():
        job = detach(scene, *OTHER)
        scene.traps.set("swapping", "kill")
        scene.run("status", job, "--wait", status=-SIGKILL)
        assert scene.state()[1] == files
        assert "later audit" not in scene.run("status", job, "--wait").stderr
        assert scene.models() == ({"elm"}, {"elm"})
        scene.run("audit", "--labels", "good.csv")
        assert "A later audit has replaced" in scene.run("status", job, "--wait").stderr


@pytest.mark.parametrize(
    ("database_url", "workers"),
    [("sqlite", False), ("postgresql", False), ("postgresql", True)],
    indirect=["database_url"],
)
def test_a_grpc_job_that_fails_or_is_cancelled_leaves_the_earlier_audit(scene, workers, request):
    before = scene.state()
    queue = request.getfixturevalue("queue") if workers else nullcontext
    with queue(), server(scene) as (_, calls):
        scene.traps.set("drawn", "wait")
        job = submit(calls, as_paper=True)
        scene.traps.await_process()
        assert calls.CancelJob(pb.CancelJobRequest(job_id=job)).job.state == pb.JOB_STATE_CANCELLED
        scene.traps.release()
        failed = ended(calls, submit(calls, measures=[pb.MEASURE_FAMILY_QUALITY]))
        assert failed.state == pb.JOB_STATE_FAILED
        assert "no pictures" in failed.error
        assert KEPT in failed.error
        assert scene.state() == before

        assert ended(calls, submit(calls, as_paper=True)).state == pb.JOB_STATE_DONE
        assert scene.state()[0] != before[0]
        assert "as the BAFIS paper does" in (scene.folder / "report.html").read_text("utf-8")


def test_a_server_that_breaks_off_leaves_the_earlier_audit(scene, monkeypatch):
    monkeypatch.setenv("BAFIS_RETRY_SECONDS", "3600")
    before = scene.state()
    with server(scene) as (process, calls):
        scene.traps.set("swapping", "fill")
        job = submit(calls, as_paper=True)
        wait_until(lambda: "was not stored" in process.stderr, "the attempt to fail")
        assert scene.files() == before[1]
        assert calls.CancelJob(pb.CancelJobRequest(job_id=job)).job.state == pb.JOB_STATE_CANCELLED
        scene.traps.set("swapping", "kill")
        submit(calls, as_paper=True)
        assert process.wait() == -SIGKILL
    assert scene.state() == before
