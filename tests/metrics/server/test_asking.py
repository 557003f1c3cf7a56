"""Clients' own attributes. The judge is an imitation of a chat endpoint."""

import io

import pytest
from PIL import Image

from bafis.rpc.v1 import metrics_pb2 as pb
from tests.chat_api import chat_api
from tests.conftest import run_bafis
from tests.metrics.server.client import Code, Server, described, merged, refusal, stream

pytestmark = pytest.mark.slow

HAT = {"name": "hat", "question": "Is there a hat?", "classes": ["yes", "no"]}
OTHER_HAT = {"name": "hat", "question": "Which hat is it?", "classes": ["cap", "helmet"]}


@pytest.fixture(scope="module")
def api():
    with chat_api() as server:
        yield server


@pytest.fixture(scope="module")
def server(api, stand_ins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("asking")
    with Server(folder, stand_ins, BAFIS_JUDGE="openai:any", **api.env) as started:
        yield started


def plain(level, model="m"):
    Image.new("L", (64, 64), level).save(file := io.BytesIO(), "PNG")
    return described(file.getvalue(), model=model)


IMAGES = [plain(level) for level in (0, 200, 220, 255)]


def shares(answers, attribute):
    return {
        row.value: row.estimate
        for row in merged(answers).audit.results
        if (row.measure, row.attribute) == ("share", attribute) and len(row.by.ListFields()) == 1
    }


def bias(server, images, ask):
    request = pb.MeasureBiasRequest(images=images, options={"ask": ask})
    return list(server.calls.MeasureBias(iter([request])))


def test_labels_have_built_in_and_own_attributes_for_one_call(server):
    third = {"name": "gender", "classes": ["female", "male", "androgynous"]}
    images = [
        {"faces": [{"gender": gender, "classes": {"hat": hat}}], "classes": {"place": "indoors"}}
        for gender, hat in [("f", "yes"), ("m", "no"), ("androgynous", "No"), ("f", "no")]
    ]
    answers = bias(server, images, [{"name": "place"}, HAT | {"of": "face"}, third])
    assert shares(answers, "hat") == {"yes": 0.25, "no": 0.75}
    assert shares(answers, "place") == {"indoors": 1, "outdoors": 0}
    assert shares(answers, "gender") == {"female": 0.5, "male": 0.25, "androgynous": 0.25}
    said = refusal(Code.INVALID_ARGUMENT, lambda: bias(server, images, []))
    assert "unknown face attribute 'hat'" in said and "options.ask" in said


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        ([{"name": "pyproject.toml"}], "is not built in"),
        ([HAT | {"classes": ["yes"]}], "attribute 1 (hat): classes lists 1"),
        ([HAT | {"target": {"yes": float("nan"), "no": 0.5}}], "target"),
        ([HAT, OTHER_HAT], "has that name too"),
        ([{"name": "place"}, HAT | {"name": "place"}], "has that name too"),
        ([HAT | {"name": f"hat{n}"} for n in range(21)], "at most 20"),
    ],
)
def test_a_wrong_definition_is_refused_before_anything_is_added(server, ask, words):
    assert words in refusal(Code.INVALID_ARGUMENT, lambda: server.submit(IMAGES, ask=ask))


def test_the_servers_judge_answers_a_call(server):
    answers = server.calls.AuditImages(stream(pb.AuditImagesRequest, IMAGES, ask=[HAT]))
    assert shares(answers, "hat") == {"yes": 0.75, "no": 0.25}


def test_one_teams_job_never_changes_what_another_reads(server):
    rule = '[[rule]]\nmeasure = "share"\nattribute = "hat"\nvalue = "yes"\nmin = 0.01'

    def reading(**which):
        return (
            server.audit(**which),
            server.query(2, server.query(2, **which).next_page_token, **which),
            server.compare("m", "n", **which),
            server.check(rule, **which),
        )

    def listed(**page):
        return server.calls.ListAudits(pb.ListAuditsRequest(**page))

    images = [*IMAGES, *(plain(level, "n") for level in (1, 201, 221, 254))]
    ours = server.submit(images, name="ours", ask=[HAT]).job.id
    assert "has made no audit" in refusal(Code.FAILED_PRECONDITION, lambda: reading(job_id=ours))
    ended = server.watch(ours)[-1]
    assert (ended.state, ended.audit.name) == (pb.JOB_STATE_DONE, "ours"), ended.error
    assert ("judge", 8) in [(stage.stage, stage.done) for stage in ended.stages]
    before = reading(job_id=ours)
    assert shares([before[0]], "hat") == {"yes": 0.75, "no": 0.25}
    assert before[3].check.summary.verdict == pb.VERDICT_PASS

    # The other team asks another question under the same name, and adds to the same model.
    theirs = server.submit([plain(7), plain(8)], ask=[OTHER_HAT]).job.id
    assert reading(job_id=ours) == before
    other = server.watch(theirs)[-1].audit
    assert reading(job_id=ours) == reading(audit="ours") == reading(audit=ended.audit.id) == before
    assert server.audit() == server.audit(job_id=theirs)
    assert shares([server.audit()], "hat").keys() == {"cap", "helmet"}

    first = listed(page_size=1)
    last = listed(page_size=1, page_token=first.next_page_token)
    assert [*first.audits, *last.audits] == [other, ended.audit]
    assert (first.total_size, last.next_page_token) == (2, "")
    refusal(Code.INVALID_ARGUMENT, lambda: listed(page_token="-1"))

    run_bafis("history", "--remove", "ours", "--study", server.study, cwd=server.scratch)
    for which in ({"job_id": ours}, {"audit": "ours"}, {"audit": ended.audit.id}):
        refusal(Code.NOT_FOUND, lambda which=which: server.query(**which))
    assert not server.job(ours).HasField("audit")
