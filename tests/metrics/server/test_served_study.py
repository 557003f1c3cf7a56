"""Jobs on the served study, and its results."""

import pytest

from bafis.rpc.v1 import metrics_pb2 as pb
from tests.metrics.server.client import (
    Code,
    Server,
    assert_same_figures,
    described,
    many,
    merged,
    refusal,
    stream,
)
from tests.rpc import serving
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(stand_ins, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served"), stand_ins) as running:
        yield running


@pytest.fixture(scope="module")
def first(server, portraits):
    """The first submission, what its watcher saw, and the audit that it left."""
    answer = server.submit([*portraits, described(b"text", "no.jpg")])
    seen = server.watch(answer.job.id)
    return answer, seen, merged(server.calls.GetAudit(pb.GetAuditRequest()))


def stages(job):
    return {one.stage: (one.done, one.pending, one.failed) for one in job.stages}


def all_pages(server, size, **wanted):
    pages = [server.query(size, **wanted)]
    while pages[-1].next_page_token:
        pages.append(server.query(size, pages[-1].next_page_token, **wanted))
    return pages


def test_a_submitted_audit_gives_the_commands_figures(first, command_audit):
    answer, seen, stored = first
    assert (answer.images_added, answer.images_skipped) == (12, 1)
    assert (seen[0].state, seen[-1].state) == (pb.JOB_STATE_RUNNING, pb.JOB_STATE_DONE)
    assert stages(seen[-1]) == {"faces": (12, 0, 0), "metrics": (1, 0, 0)}
    assert_same_figures(stored.audit.results, command_audit)
    assert [one.name for one in stored.audit.skipped] == ["no.jpg"]


def test_pages_hold_each_result_once(server, first):
    whole = merged(server.calls.GetAudit(pb.GetAuditRequest()))
    pages = all_pages(server, 37)
    assert len(pages) > 2
    assert [row for page in pages for row in page.results] == list(whole.audit.results)
    counts = {(page.total_size, page.audit_id) for page in pages}
    assert counts == {(len(whole.audit.results), whole.audit_id)}
    whole.audit.ClearField("results")
    assert merged(server.calls.GetAudit(pb.GetAuditRequest(without_results=True))) == whole


def test_filters_combine(server, first):
    wanted = {"measures": ["share"], "values": ["female"], "models": ["m0", "m1", "' OR 1=1 --"]}
    overall = server.query(**wanted, split={"keys": [pb.RESULT_KEY_MODEL]}).results
    assert [row.by for row in overall] == [pb.ResultKeys(model=name) for name in ("m0", "m1")]
    nurses = server.query(**wanted, occupations=["nurse"]).results
    assert {(row.by.occupation, row.n) for row in nurses} == {("nurse", 3)}
    assert server.query(**wanted, split={}).total_size == 0


def test_a_wrong_query_or_job_is_refused(server, first):
    token = server.query(1).next_page_token
    for wrong in (
        {"page_size": -1},
        {"page_token": "nonsense"},
        {"page_token": token, "models": ["m0"]},
        {"split": {"keys": [9]}},
        {"models": ["\0"]},
    ):
        refusal(Code.INVALID_ARGUMENT, lambda wrong=wrong: server.query(**wrong))
    refusal(Code.INVALID_ARGUMENT, lambda: server.job(""))
    refusal(Code.NOT_FOUND, lambda: server.watch("../absent"))
    refusal(Code.NOT_FOUND, lambda: server.calls.CancelJob(pb.CancelJobRequest(job_id="absent")))
    ended = server.calls.CancelJob(pb.CancelJobRequest(job_id=first[0].job.id)).job
    assert ended.state == pb.JOB_STATE_DONE


def test_repeats_count_once_and_a_newer_audit_ends_old_pages(server, first, portraits):
    token = server.query(1).next_page_token
    borrowed = [described(one.image.data, one.image.name, model="other") for one in portraits[:3]]
    answer = server.submit([*portraits[3:], *borrowed])
    assert (answer.images_added, answer.images_already_there) == (3, 9)
    assert server.watch(answer.job.id)[-1].state == pb.JOB_STATE_DONE
    refusal(Code.ABORTED, lambda: server.query(1, token))
    went_on = server.query(1, token, job_id=first[0].job.id)
    assert list(went_on.results) == first[2].audit.results[1:2]
    refusal(Code.INVALID_ARGUMENT, lambda: server.query(1, token, job_id=answer.job.id))
    rows = server.query(measures=["no_face"], split={"keys": [pb.RESULT_KEY_MODEL]}).results
    assert {row.by.model: row.n for row in rows} == {"m0": 6, "m1": 6, "other": 3}


def test_no_job_outlives_a_cancel_or_its_server(stand_ins, portraits, tmp_path):
    with Server(tmp_path, stand_ins, BAFIS_VISIBILITY_SECONDS=3) as server:
        job = server.submit(many(portraits[0], 1000, "long")).job.id
        wait_until(lambda: stages(server.job(job))["faces"][0], "the job to begin")
        cancelled = server.calls.CancelJob(pb.CancelJobRequest(job_id=job)).job
        assert cancelled.state == pb.JOB_STATE_CANCELLED
        server.wait_for_log("The job has ended: cancelled.")
        refusal(Code.FAILED_PRECONDITION, lambda: server.query(job_id=job))
        assert server.query().total_size == 0

        orphan = server.submit([]).job.id
        call = server.calls.AuditImages(stream(pb.AuditImagesRequest, many(portraits[0], 200, "")))
        wait_until(lambda: list(server.scratch.glob("*/study")), "the call to begin")
        server.kill()
        refusal(Code.UNAVAILABLE, lambda: list(call))
    with Server(tmp_path, stand_ins) as server:
        assert server.leftovers() == []
        last = server.watch(orphan)[-1]
        assert (last.state, last.error[:19]) == (pb.JOB_STATE_FAILED, "Its server stopped.")
        server.submit([])
        assert server.terminate() == 0
        assert "The job has ended: failed." in server.log()


def test_without_a_broker_a_job_asks_the_faces_service(
    stand_ins, portraits, command_audit, tmp_path
):
    without_token = {"BAFIS_TOKEN": ""}
    with (
        serving.Server("faces", "--instruments", stand_ins, env=without_token) as faces,
        Server(tmp_path, stand_ins, BAFIS_FACES_URL=faces.connected().url) as server,
    ):
        last = server.watch(server.submit(portraits).job.id)[-1]
        assert stages(last) == {"faces": (12, 0, 0), "metrics": (1, 0, 0)}
        assert "ReadFaces ended with OK" in faces.log()
        stored = merged(server.calls.GetAudit(pb.GetAuditRequest()))
        assert_same_figures(stored.audit.results, command_audit)


def test_with_a_broker_the_workers_audit_a_remote_study(
    stand_ins, portraits, command_audit, postgres, redis, spawn, tmp_path
):
    cluster = {
        "BAFIS_DATABASE_URL": postgres.new_database(),
        "BAFIS_IMAGES_URL": str(tmp_path / "images"),
        "BAFIS_BROKER_URL": redis.new_url(),
        "BAFIS_INSTRUMENTS": stand_ins,
    }
    with Server(tmp_path, stand_ins, **cluster) as server:
        job = server.submit(portraits).job
        assert stages(job)["faces"] == (0, 12, 0)
        for stage in ("faces", "metrics"):
            spawn("worker", stage, env=cluster)
        alone = [described(portraits[0].image.data, model="not kept")]
        found = merged(server.calls.AuditImages(stream(pb.AuditImagesRequest, alone))).audit
        assert found.summary.images_read == 1
        assert server.watch(job.id)[-1].state == pb.JOB_STATE_DONE
        pages = all_pages(server, 100)
        assert_same_figures([row for page in pages for row in page.results], command_audit)
