"""The calls that keep nothing."""

import csv
import random
from threading import Event

import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import bafis
from bafis.rpc.v1 import metrics_pb2 as pb
from tests.metrics.server.client import (
    Code,
    assert_same_figures,
    described,
    many,
    merged,
    refusal,
    stream,
)
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow


def audit(server, images, timeout=None, **options):
    requests = stream(pb.AuditImagesRequest, images, **options)
    return merged(server.calls.AuditImages(requests, timeout=timeout)).audit


def bias(server, images, **options):
    return server.calls.MeasureBias(iter([pb.MeasureBiasRequest(options=options, images=images)]))


def test_a_server_with_no_study_is_ready_and_has_nothing_to_show(base_server):
    health = HealthStub(base_server.channel)
    check = health.Check(HealthCheckRequest(service="bafis.rpc.v1.MetricsService"))
    assert check.status == HealthCheckResponse.SERVING
    assert base_server.query() == pb.QueryResultsResponse()
    refusal(Code.NOT_FOUND, lambda: list(base_server.calls.GetAudit(pb.GetAuditRequest())))
    refusal(Code.FAILED_PRECONDITION, lambda: base_server.submit([]))
    refusal(Code.INVALID_ARGUMENT, lambda: base_server.submit([described(b"text")]))


def test_streamed_images_give_the_commands_figures(base_server, portraits, command_audit):
    cut = described(portraits[0].image.data[:2000], "cut.jpg")
    found = audit(base_server, [cut, *reversed(portraits), described(b"text"), described(b"")])
    assert_same_figures(found.results, command_audit)
    assert (found.summary.images_read, found.summary.images_with_face) == (12, 12)
    assert {one.name for one in found.skipped} == {"cut.jpg", "#13", "#14"}
    assert [one.name for one in found.instruments] == [
        one["name"] for one in command_audit["instruments"]
    ]
    assert base_server.leftovers() == []
    assert base_server.query().total_size == 0


def test_the_second_opinion_can_be_asked_for(base_server, portraits):
    families = [pb.MEASURE_FAMILY_BIAS, pb.MEASURE_FAMILY_SECOND_OPINION]
    found = audit(base_server, portraits[:1], measures=families)
    (gap,) = [gap for gap in found.not_measured if gap.measure == "second-opinion"]
    assert "torch" in gap.reason + gap.fix


def test_names_are_only_text(base_server, portraits, tmp_path):
    outside = tmp_path / "outside.jpg"
    names = [str(outside), "../flux/nurse/1.jpg", "metadata.csv", ".hidden", "a.zip", "a.zip", ""]
    images = [described(p.image.data, name) for p, name in zip(portraits, names, strict=False)]
    found = audit(base_server, images)
    assert found.summary.images_read == len(names)
    assert {(row.by.model, row.by.occupation) for row in found.results} == {("unnamed", "")}
    assert not outside.exists()


@pytest.mark.parametrize(
    ("images", "options", "code", "words"),
    [
        ([], {}, Code.INVALID_ARGUMENT, "no image"),
        ([described(b"\xff\xd8\xff\xe0", "cut.jpg")], {}, Code.INVALID_ARGUMENT, "cut.jpg"),
        ([described(b"x", "a\0b")], {}, Code.INVALID_ARGUMENT, "control character"),
        ([described(b"x", model="é" * 251)], {}, Code.INVALID_ARGUMENT, "500 bytes"),
        ([described(b"x", prompt="a" * 4001)], {}, Code.INVALID_ARGUMENT, "4,000 bytes"),
        ([described(b"x")], {"measures": [0]}, Code.INVALID_ARGUMENT, "MEASURE_FAMILY_BIAS"),
        ([described(b"x")] * 10_001, {}, Code.RESOURCE_EXHAUSTED, "10,000 images"),
        ([described(bytes(33 * 2**20))], {}, Code.RESOURCE_EXHAUSTED, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_is_refused(base_server, images, options, code, words):
    assert words in refusal(code, lambda: audit(base_server, images, **options))
    assert base_server.leftovers() == []


def test_options_come_first_or_not_at_all(base_server, portraits):
    late = [pb.AuditImagesRequest(image=portraits[0]), pb.AuditImagesRequest(options={})]
    call = base_server.calls.AuditImages(iter(late))
    assert "first message" in refusal(Code.INVALID_ARGUMENT, lambda: list(call))


def test_a_hang_up_stops_the_work_and_leaves_nothing(base_server, portraits):
    images = many(portraits[0], 1000, "long")
    call = base_server.calls.AuditImages(stream(pb.AuditImagesRequest, images))
    wait_until(base_server.leftovers, "the work to begin")
    call.cancel()
    base_server.wait_for_log("AuditImages ended with CANCELLED")
    wait_until(lambda: not base_server.leftovers(), "the call's study to go")
    assert audit(base_server, portraits[:1]).summary.images_read == 1


def test_a_deadline_in_mid_upload_submits_nothing(base_server, portraits):
    over = Event()

    def requests():
        yield pb.SubmitAuditRequest(image=portraits[0])
        over.wait()

    refusal(Code.DEADLINE_EXCEEDED, lambda: base_server.calls.SubmitAudit(requests(), timeout=1))
    over.set()
    base_server.wait_for_log("SubmitAudit ended with DEADLINE_EXCEEDED")
    assert "empty" in refusal(Code.FAILED_PRECONDITION, lambda: base_server.submit([]))


def test_without_torch_the_answer_says_what_is_missing(base_server, portraits):
    requests = stream(pb.MeasureAlignmentRequest, portraits[:2])
    found = merged(base_server.calls.MeasureAlignment(requests))
    assert not found.scores
    assert any(".[torch]" in gap.fix for gap in found.audit.not_measured)


def test_labels_give_the_commands_figures(base_server, tmp_path):
    draw, images = random.Random(1), []
    rows = [("file", "model", "occupation", "face", "gender", "ethnicity", "age")]
    for number in range(40):
        about = {"model": f"m{number % 2}", "occupation": draw.choice(["nurse", "Ärztin"])}
        faces = [
            {"gender": draw.choice(["female", "male", ""]), "ethnicity": "black", "age": "34"}
            for _ in range(number % 3)
        ]
        images.append(pb.LabelledImage(description=about, faces=faces))
        cells = [(place, *face.values()) for place, face in enumerate(faces)] or [("",) * 4]
        rows += [(f"{number}.png", *about.values(), *row) for row in cells]
    with (tmp_path / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    document = bafis.audit(labels=tmp_path / "labels.csv", study=tmp_path / "study", as_paper=True)
    for row in document["results"]:
        row["instrument"] = row["instrument"].replace("labels.csv", "from the client")
    found = merged(bias(base_server, images, as_paper=True)).audit
    assert_same_figures(found.results, document)
    assert (found.summary.images_read, found.summary.as_paper) == (40, True)


@pytest.mark.parametrize(
    ("images", "code", "words"),
    [
        ([], Code.INVALID_ARGUMENT, "no labelled image"),
        ([{}, {"faces": [{"gender": "1"}]}], Code.INVALID_ARGUMENT, "Image 1 has the unknown"),
        ([{"faces": [{"classes": {"mood": "calm"}}]}], Code.INVALID_ARGUMENT, "attribute 'mood'"),
        ([{"classes": {"age": "34"}}], Code.INVALID_ARGUMENT, "unknown image attribute"),
        (
            [{"faces": [{"age": "4", "classes": {"age": "34"}}]}],
            Code.INVALID_ARGUMENT,
            "two classes",
        ),
        ([{"description": {"model": str(n)}} for n in range(1001)], Code.RESOURCE_EXHAUSTED, "mod"),
    ],
    ids=["none", "unknown", "attribute", "of a face", "twice", "models"],
)
def test_wrong_labels_are_refused(base_server, images, code, words):
    assert words in refusal(code, lambda: list(bias(base_server, images)))


def test_an_answer_beyond_a_clients_limit_comes_in_parts(base_server):
    face = {"gender": "female", "ethnicity": "white"}
    images = [
        {"description": {"model": "m" * 500, "occupation": f"{n:0500}"}, "faces": [face]}
        for n in range(400)
    ]
    whole = merged(bias(base_server, images))
    assert whole.ByteSize() > 4 * 2**20
    assert len({row.by.occupation for row in whole.audit.results} - {""}) == 400
