"""Which instrument reads what. A tiny SigLIP with random weights stands in: no label is judged."""

import csv
import io
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub.constants
import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.download import file_digest
from bafis.core.instruments.encoders import catalogue, find_encoder, resident
from bafis.core.jobs.status import faces_count
from bafis.core.labelled import Labelled, LabelRequest
from bafis.core.progress import Progress
from bafis.core.results import NotMeasured
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis.wiring import ports
from bafis_faces.judges.local import LocalJudge
from bafis_faces.readers import captions
from bafis_faces.tasks import faces_stage, job_labeller
from bafis_metrics.audit.inputs import add_inputs, read_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from bafis_metrics.audit.summary import summarise
from tests.cli.outputs import result
from tests.core.instruments.encoders.tiny import tiny_text_image
from tests.file_server import dead_address, serving

WHOLE = "SigLIP 2 zero-shot, whole image"
MAIN_PERSON = "SigLIP 2 zero-shot + SmolVLM-500M-Instruct, main person"
CROPS = "centerface (stand-in) + SigLIP 2 zero-shot"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return find_encoder(tiny_text_image(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(autouse=True)
def embedded(tiny, tmp_path, monkeypatch):
    """The size of each batch of pictures that the network was given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty-hub"))
    monkeypatch.setitem(catalogue.BUILT_IN, "siglip2", tiny)
    batches, load = [], resident._load

    def counting(encoder, progress):
        network = load(encoder, progress)
        return replace(network, forward=lambda x: batches.append(len(x)) or network.forward(x))

    monkeypatch.setattr(resident, "_load", counting)
    return batches


@pytest.fixture
def images(shared, tmp_path):
    (folder := tmp_path / "images").mkdir()
    rows = ["file,model,occupation,language,group"]
    for number, group in enumerate(["direct", "direct", "indirect", "", "groups"]):
        shutil.copy(shared / "portraits" / (file := f"{30 * number:03}.jpg"), folder)
        rows.append(f"{file},m,nurse,en,{group}")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def judged(images, monkeypatch):
    """Random weights can't count faces: two images get one, one none, one and the crowd several."""
    people = dict(zip(map(file_digest, sorted(images.glob("*.jpg"))), [1, 1, 0, 2, 2], strict=True))
    in_order_read = [people[image] for image in sorted(people)]
    monkeypatch.setattr(captions, "count_faces", lambda pictures, texts: in_order_read)


@pytest.fixture
def detector_only(stand_ins, tmp_path):
    return shutil.copytree(
        stand_ins, tmp_path / "cards", ignore=shutil.ignore_patterns("attributes.toml", "dlib*")
    )


@pytest.fixture
def refused(monkeypatch):
    """Downloads are tried: a local hub has no such file, and a local proxy refuses the rest."""
    with serving(monkeypatch), dead_address() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        yield


def run(*arguments, status=0):
    done = CliRunner().invoke(main, [str(one) for one in arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def audit(*arguments, status=0):
    return json.loads(run("audit", *arguments, "--json", status=status))


def exported_faces():
    return list(csv.DictReader(io.StringIO(run("export", "faces"))))


def gaps(document):
    return {gap["measure"]: gap for gap in document["not_measured"]}


def test_a_second_opinion_reads_each_face_once(images, stand_ins, embedded, tmp_path):
    arguments = (images, "--instruments", stand_ins, "--measure", "bias,second-opinion")
    document = audit(*arguments)
    assert sum(embedded) == len(exported_faces()) == 5
    assert result(document, "kappa", "gender")["instrument"].endswith(f"against {CROPS}")
    assert result(document, "second_share", "ethnicity", "white", model="m")["n"] == 5
    assert "SigLIP" not in result(document, "share", "gender", "female", model="m")["instrument"]
    report = (tmp_path / "bafis-study" / "report.html").read_text(encoding="utf-8")
    assert "How far do the two instruments agree?" in report
    assert audit(*arguments) == document
    assert sum(embedded) == 5


def test_without_a_detector_whole_images_are_read(images, judged, embedded, refused, tmp_path):
    measures = ("--measure", "bias,second-opinion,alignment", "--alignment-encoder", "siglip2")
    document = audit(images, *measures)
    assert sum(embedded) == 5  # bias and alignment share one pass
    share = result(document, "share", "gender", "female", model="m")
    assert (share["instrument"], share["n"]) == (WHOLE, 2)
    assert result(document, "no_face", model="m")["estimate"] == pytest.approx(1 / 3)
    assert any("No face detector is available" in said for said in document["warnings"])
    assert any("No judge could read" in said for said in document["warnings"])
    counts = "Of 5 images, SigLIP 2 judged 2 to show one person, 2 several people and 1 no face."
    assert any(said.startswith(counts) for said in document["warnings"])
    assert gaps(document)["bias (several faces)"]["reason"].endswith("left out: 1.")
    assert {"bias (group prompts)", "bias (several faces)", "second-opinion"} <= set(gaps(document))
    faces = exported_faces()
    assert [(face["instrument"], face["left"]) for face in faces] == [(WHOLE, "")] * 2
    assert all(face["group"] != "groups" and face["p_gender_female"] for face in faces)
    assert "data:image/" in (tmp_path / "bafis-study" / "report.html").read_text(encoding="utf-8")
    with open_study(tmp_path / "bafis-study") as study:
        count = faces_count(study)
    assert document["images"]["with_face"] == 4
    assert (count.done, count.pending) == (4, 0)


@pytest.fixture
def judge_says(images, monkeypatch):
    """In place of the judge's network: it sees nobody in its first image, and then women."""
    shown = []

    def likelihoods(image, pairs):
        shown.append(image)
        liked = ("No",) if len(shown) == 1 else ("Yes", "Woman")
        return [0.99 * (answer in liked) for _, answer in pairs]

    monkeypatch.setattr(LocalJudge, "_revision", "1" * 40)
    monkeypatch.setattr(LocalJudge, "network", SimpleNamespace(likelihoods=likelihoods))
    return shown


def test_without_a_detector_a_judge_reads_what_siglip_leaves_out(images, judged, judge_says):
    document = audit(images)
    share = result(document, "share", "gender", "female", model="m")
    assert (share["instrument"], share["n"]) == (MAIN_PERSON, 3)
    assert [face["p_gender_female"] for face in exported_faces()].count("1.0") == 1  # scaled
    assert result(document, "no_face", model="m")["estimate"] == pytest.approx(1 / 4)
    assert "bias (group prompts)" in gaps(document)
    assert "bias (several faces)" not in gaps(document)
    summary = as_workers_do(images, None, study="bafis-study")
    assert (summary.instrument, summary.images_read, summary.images_with_face) == (
        MAIN_PERSON,
        5,
        4,
    )
    assert len(judge_says) == 2  # once each, and only where SigLIP 2 saw no single face


def test_without_a_classifier_the_crops_are_read(images, detector_only):
    document = audit(images, "--instruments", detector_only)
    share = result(document, "share", "gender", "female", model="m")
    assert (share["instrument"], share["n"]) == (CROPS, 5)
    assert any("No face classifier is available" in said for said in document["warnings"])
    assert all(face["left"] and face["ethnicity"] for face in exported_faces())


def test_nothing_replaces_an_instrument_that_the_user_chose(images, detector_only, embedded):
    next(detector_only.glob("*.onnx")).write_bytes(b"damaged")
    document = audit(images, "--instruments", detector_only, status=1)
    assert "does not match the card" in gaps(document)["bias"]["reason"]
    assert not embedded


def as_workers_do(images, instruments, study="study"):
    request = AuditRequest(images.parent / study, [images], measures=["bias"])
    wired = ports(Settings())
    inputs = read_inputs(request, wired, Progress())
    job = SimpleNamespace(id="job", request={}, result={})
    with open_study(request.study, create=True) as study:
        add_inputs(study, request, inputs, wired, Progress())
        stage = faces_stage(study, instruments, Progress(), None)
        survey = stage.run(SimpleNamespace(job=job, subjects=[]))
        job.result = json.loads(json.dumps(survey.result))
        for work in survey.follow:
            stage.run(SimpleNamespace(job=job, subjects=work.subjects))
        samples = sample_frame(study)
        bias, measured = run_stages(
            study,
            samples,
            request,
            inputs,
            replace(wired, label=wired.label_after(job)),
            Progress(),
        )
        return summarise(study, request, inputs, samples, bias, measured, wired)


def test_workers_with_no_detector_read_whole_images(images, judged):
    summary = as_workers_do(images, None)
    assert (summary.instrument, summary.images_read, summary.images_with_face) == (WHOLE, 5, 4)
    assert sum(summary.images_by_model.values()) == 5
    assert not any("added while" in warning for warning in summary.warnings)


def test_workers_with_no_classifier_read_the_crops(images, detector_only):
    summary = as_workers_do(images, detector_only)
    assert (summary.instrument, summary.images_read, summary.images_with_face) == (CROPS, 5, 5)


def test_a_job_of_an_earlier_version_that_lacked_its_classifier_says_why(tmp_path):
    left = {"unavailable": ["No weights.", "Get them."], "lacking": "attributes"}
    job = SimpleNamespace(id="job", result={"faces": left})
    with open_study(tmp_path / "study", create=True) as study:
        labelled = job_labeller(job, None)(study, LabelRequest(classes=True), Progress())
    assert labelled.first.not_measured == [NotMeasured("bias", "No weights.", "Get them.")]
    assert Labelled.model_validate_json(labelled.model_dump_json()) == labelled
