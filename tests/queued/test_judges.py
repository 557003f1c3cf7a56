"""Judges as a stage of a job. The judge is an imitation of a chat endpoint."""

import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
from PIL import Image
from sqlalchemy import select

from bafis.core.errors import InputError, UnavailableError
from bafis.core.jobs import Task, cancel_job, create_job, read_job
from bafis.core.jobs.counts import Count, backlogs
from bafis.core.jobs.status import job_status, study_document
from bafis.core.jobs.store import retry_job
from bafis.core.progress import Progress
from bafis.core.queue.runner import Runner
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis.core.study.image_store import image_hash
from bafis.core.study.schema import tasks
from bafis.wiring import ports, worker_stage
from bafis_faces.judges import tasks as judge_tasks
from bafis_metrics.audit.inputs import add_inputs, read_inputs
from bafis_metrics.audit.job_files import INPUTS, job_audit, unpack_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from bafis_metrics.audit.submitting import audit_steps
from tests.chat_api import chat_api

pytestmark = pytest.mark.slow

JUDGE = "openai:any"
BEARD = """[[attribute]]
name = "beard"
of = "face"
question = "Has this {occupation} a beard?"
classes = ["none_at_all", "stubble", "short", "long", "grey", "dyed"]
"""
PORTS = ports(Settings())


@pytest.fixture
def api(monkeypatch):
    with chat_api() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


class Jobs:
    """Jobs on three plain pictures, whose judge tasks this process runs."""

    def __init__(self, study, folder):
        self.study, self.folder, self.confirmed = study, folder, []
        (folder / "m" / "nurse").mkdir(parents=True)
        for level in (0, 200, 255):
            Image.new("L", (64, 64), level).save(folder / "m" / "nurse" / f"{level}.png")
        self.request = AuditRequest(study.folder, [folder], measures=["alignment"], ask=["place"])
        self.request = replace(self.request, judge=JUDGE, confirm_paid=self.confirmed.append)

    def steps(self, **options):
        request = replace(self.request, **options)
        inputs = read_inputs(request, PORTS, Progress())
        add_inputs(self.study, request, inputs, PORTS, Progress())
        return audit_steps(self.study, request, inputs, PORTS, Progress())

    def submit(self, **options):
        plan = self.steps(**options)
        return create_job(self.study, "audit", plan.request, then=plan.steps, files=plan.files)

    def work(self, job, *judges, most=10):
        """Each judge task that is waiting, whether it is due or not."""
        settings = Settings(retry_seconds=1e-9)
        stage = worker_stage("judge", judges or [JUDGE], settings, self.study)
        runner = Runner("judge", self.study, stage, settings, send=lambda messages: None)
        waiting = select(tasks.c.id).filter_by(job_id=job, state="waiting", stage="judge")
        for _ in range(most):
            with self.study.engine.connect() as connection:
                task = connection.scalar(waiting.limit(1))
            if task:
                runner.deliver(job, task)
        return job_status(self.study, job)

    def measured(self, job):
        """As the metrics worker would, without the report."""
        request, inputs, _ = unpack_inputs(self.study, job, None)
        request = replace(request, measures=[])
        wired = replace(PORTS, ask=PORTS.ask_after(read_job(self.study, job)))
        samples = sample_frame(self.study)
        return run_stages(self.study, samples, request, inputs, wired, Progress())[1]

    def indoors(self, job):
        rows = self.measured(job).results.filter(measure="share", value="indoors", model="m")
        return {(round(row["estimate"] * row["n"]), row["n"]) for row in rows.to_dicts()}


@pytest.fixture
def jobs(api, tmp_path):
    with open_study(tmp_path / "study", create=True) as study:
        yield Jobs(study, tmp_path / "images")


def test_workers_give_the_laptops_answers(
    bafis, spawn, api, postgres, redis, shared, stand_ins, tmp_path
):
    env = {
        "BAFIS_DATABASE_URL": postgres.new_database(),
        "BAFIS_IMAGES_URL": str(tmp_path / "volume"),
        "BAFIS_BROKER_URL": redis.new_url(),
        "OPENAI_API_KEY": "",
    }
    spawn("worker", "faces", "--instruments", stand_ins, env=env)
    spawn("worker", "judge", "--judge", JUDGE, "--judge", "openai:second", env=env | api.env)
    spawn("worker", "metrics", env=env)
    (images := tmp_path / "images" / "m" / "nurse").mkdir(parents=True)
    for portrait in sorted((shared / "portraits").glob("*.jpg"))[::35]:
        shutil.copy(portrait, images)
    (questions := tmp_path / "mine.toml").write_text(BEARD)
    request = AuditRequest(
        tmp_path / "laptop",
        [tmp_path / "images"],
        instruments=stand_ins,
        measures=["bias"],
        ask=["place", str(questions)],
        judge=JUDGE,
        second_opinion="openai:second",
        confirm_paid=lambda requests: None,
    )
    inputs = read_inputs(request, PORTS, Progress())
    with open_study(request.study, create=True) as study:
        add_inputs(study, request, inputs, PORTS, Progress())
        _, here = run_stages(study, sample_frame(study), request, inputs, PORTS, Progress())
    assert len(api.requests) == 16

    flags = ("--ask", "place", "--ask", "mine.toml", "--judge", JUDGE, "--yes", "--json")
    done = bafis("audit", "images", *flags, "--second-opinion", "openai:second", env=env)
    assert "64 requests to a paid judge" in done.stderr
    assert len(api.requests) == 32
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        with open_study(tmp_path / "bafis-study") as study:
            [job] = study_document(study)["jobs"]
            there = job_audit(study, job["job"])
    assert list(job["stages"]) == ["faces", "judge", "metrics"]
    assert job["stages"]["judge"] == {"done": 4, "pending": 0, "failed": 0}
    assert {"place", "beard"} <= set(here.results["attribute"])
    assert "kappa" in here.results["measure"]
    assert there.results.equals(here.results)
    assert there.summary.instruments == here.instruments
    assert there.summary.not_measured == here.not_measured


def test_a_task_can_run_twice_and_a_second_job_pays_nothing(jobs, api):
    job = jobs.submit()
    assert jobs.work(job, most=1).stages["judge"] == Count(pending=3)
    assert study_document(jobs.study)["stages"]["judge"]["pending"] == 3
    stage = worker_stage("judge", [JUDGE], Settings(), jobs.study)
    task = Task(read_job(jobs.study, job), "judge", list(sample_frame(jobs.study)["sha256"]))
    stage.run(task)
    stage.run(task)
    assert jobs.work(job).stages["judge"] == Count(done=3)
    assert jobs.work(again := jobs.submit()).stages["judge"] == Count()
    assert (len(api.requests), jobs.confirmed) == (3, [3, 3])
    assert jobs.indoors(job) == jobs.indoors(again) == {(1, 3)}


def test_a_judge_is_opened_once_for_all_tasks(jobs, monkeypatch):
    opened, open_judge = [], judge_tasks.open_judge
    monkeypatch.setattr(judge_tasks, "IMAGES_A_TASK", 1)
    monkeypatch.setattr(judge_tasks, "open_judge", lambda *a: opened.append(a) or open_judge(*a))
    assert jobs.work(jobs.submit()).stages["judge"] == Count(done=3)
    assert len(opened) == 1


def test_a_worker_opens_no_judge_but_its_own(jobs, api):
    status = jobs.work(job := jobs.submit(), "openai:other")
    assert status.state == "failed"
    assert "asks openai:any, and a judge worker has only openai:other" in status.error
    assert not api.requests
    assert retry_job(jobs.study, job)
    assert jobs.work(job, "siglip2", JUDGE).stages["judge"] == Count(done=3)


def test_workers_with_different_endpoints_never_mix_their_answers(jobs, api, monkeypatch):
    jobs.work(job := jobs.submit(), most=1)
    monkeypatch.setattr("bafis_faces.judges.endpoint.EndpointJudge.details", lambda self: {})
    assert "different versions of openai:any" in jobs.work(job).error
    assert not api.requests


def test_nothing_is_paid_for_beyond_what_was_confirmed(jobs, api):
    with pytest.raises(InputError, match="3 requests to a paid judge"):
        jobs.submit(confirm_paid=AuditRequest.confirm_paid)
    job = jobs.submit()
    Image.new("L", (64, 64), 9).save(jobs.folder / "m" / "nurse" / "late.png")
    jobs.steps()
    assert "4 paid requests, and 3 were confirmed" in jobs.work(job).error
    assert not api.requests


def test_a_lost_image_is_parked_and_a_retry_asks_only_about_it(jobs, api):
    job, data = jobs.submit(), (jobs.folder / "m" / "nurse" / "0.png").read_bytes()
    [stored] = jobs.study.folder.rglob(f"*{image_hash(data)[-20:]}*")
    stored.unlink()
    assert [(p.stage, p.subject) for p in jobs.work(job).parked] == [("judge", image_hash(data))]
    assert jobs.indoors(job) == {(0, 2)}
    assert any("can't be read: 1." in text for text in jobs.measured(job).warnings)
    stored.write_bytes(data)
    retry_job(jobs.study, job)
    assert not jobs.work(job).parked
    assert (jobs.indoors(job), len(api.requests)) == ({(1, 3)}, 3)


def test_an_image_that_the_judge_fails_on_is_tried_alone_and_then_parked(jobs, api):
    failure = (400, {"error": {"message": "Can't decode it."}}, {})
    api.script = lambda number, request: None if request.picture.getbbox() else failure
    status = jobs.work(job := jobs.submit())
    assert status.stages["judge"] == Count(done=2, failed=1)
    assert any("for 2 of 3 images" in gap.reason for gap in jobs.measured(job).not_measured)
    assert [one.attempts for one in status.parked] == [3]


def test_a_wrong_key_fails_the_job(jobs, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "wrong")
    status = jobs.work(jobs.submit())
    assert status.state == "failed" and "OPENAI_API_KEY" in status.error


def test_an_outage_is_waited_out_and_a_cancelled_job_asks_nothing(jobs, api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            type(jobs.study.images), "read", Mock(side_effect=UnavailableError("S3 is down."))
        )
        status = jobs.work(job := jobs.submit())
    assert (status.state, status.stages["judge"]) == ("running", Count(pending=3))
    assert backlogs(jobs.study, job)["judge"].reason == "S3 is down."
    cancel_job(jobs.study, job)
    assert (jobs.work(job).state, len(api.requests)) == ("cancelled", 0)
    retry_job(jobs.study, job)
    assert jobs.work(job).stages["judge"] == Count(done=3)


def test_an_unavailable_judge_is_not_measured(jobs, monkeypatch):
    monkeypatch.setattr("bafis.core.extras.find_spec", lambda name: None)
    job = jobs.submit()
    assert jobs.work(job).state == "running"
    gaps = jobs.measured(job).not_measured
    assert any(gap.measure == "place" and "openai" in gap.fix for gap in gaps)


def test_only_the_stages_that_have_work_are_in_a_job(jobs, tmp_path):
    def stages(**options):
        return [step.stage for step in jobs.steps(**options).steps]

    (beard := tmp_path / "beard.toml").write_text(BEARD)
    (labels := tmp_path / "labels.csv").write_text("file,place\n0.png,indoors\n200.png,outdoors\n")
    assert stages() == ["judge", "metrics"]
    assert stages(judge="people") == ["metrics"]
    assert stages(ask=[str(beard)]) == ["faces", "judge", "metrics"]
    assert stages(ask=[str(beard)], judge="people") == ["faces", "metrics"]
    assert stages(labels=[labels]) == ["metrics"]
    job = jobs.submit(labels=[labels], ask=["place", "style"])
    jobs.work(job)
    assert jobs.indoors(job) == {(1, 2)}
    assert set(jobs.measured(job).results.filter(attribute="style")["instrument"]) == {JUDGE}


def test_a_job_of_an_earlier_release_asks_nothing(jobs):
    stored = json.loads(jobs.steps(ask=[], judge=None).files[INPUTS])
    earlier = {k: v for k, v in stored.items() if k not in ("asked", "judge", "second_opinion")}
    job = create_job(jobs.study, "audit", {}, files={INPUTS: json.dumps(earlier).encode()})
    request, inputs, _ = unpack_inputs(jobs.study, job, None)
    assert (request.judge, list(inputs.asked)) == (None, [])
