"""What is measured, what is reused, and what survives."""

import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from bafis.core.errors import InputError, UnavailableError
from bafis.core.instruments import find_card
from bafis.core.study import schema
from bafis_faces import pipeline
from bafis_faces.runtime.onnx_session import OnnxSession
from tests.faces import graphs
from tests.faces.graphs import HEADS, marked, write_card
from tests.faces.studies import add_images, measured, png, rows

ONE, TWO, NONE = png(marked((32, 9, 9))), png(marked((32, 4, 4), (16, 30, 30))), png(marked())


def stored_file(study, digest):
    return next(study.folder.rglob(digest))


def test_each_image_is_decoded_once_and_only_faces_are_classified(study, measure, monkeypatch):
    add_images(study, {"one": ONE, "twin": ONE, "two": TWO, "none": NONE})
    add_images(study, {"orphan": png(marked((32, 5, 5)))}, sampled=False)
    monkeypatch.setattr(pipeline, "decode_image", decode := Mock(wraps=pipeline.decode_image))
    shapes, run_graph = [], OnnxSession.run
    monkeypatch.setattr(OnnxSession, "run", lambda s, x: shapes.append(x.shape) or run_graph(s, x))

    run = measure()

    assert (run.decoded, decode.call_count, run.classified) == (3, 3, 3)
    assert [shape for shape in shapes if shape[-1] == 224] == [(3, 3, 224, 224)]
    counts = {name: len(faces) for name, faces in measured(study, run).items()}
    assert counts == {"one": 1, "twin": 1, "two": 2, "none": 0}


def test_a_second_run_needs_neither_images_nor_weights(study, instruments, measure, listener):
    hashes = add_images(study, {"one": ONE, "none": NONE})
    first = measure()
    for path in [*instruments.glob("*.onnx"), *(stored_file(study, h) for h in hashes.values())]:
        path.unlink()

    second = measure()

    assert (second.decoded, second.classified, listener.warnings) == (0, 0, [])
    assert (second.detector, second.classifier) == (first.detector, first.classifier)
    add_images(study, {"two": TWO})
    with pytest.raises(UnavailableError, match="weights"):
        measure()


def test_a_new_classifier_reuses_the_detections(study, instruments, measure):
    add_images(study, {"two": TWO, "none": NONE})
    first = measure()
    (instruments / "yolov8n-face.onnx").unlink()
    write_card(instruments, "fairface", graphs.fairface(heads=HEADS | {"gender": -HEADS["gender"]}))

    second = measure()

    assert (second.detector, second.decoded, second.classified) == (first.detector, 1, 2)
    for old, new in zip(*(measured(study, run)["two"] for run in (first, second)), strict=True):
        assert (old["gender"], new["gender"]) == ("female", "male")
        assert old["probabilities"]["age"] == new["probabilities"]["age"]


TEMPLATE = find_card("attributes", None).alignment.template


@pytest.mark.parametrize(
    ("card", "changes", "new_detector", "new_classifier"),
    [
        ("yolov8n-face", {"min_score": 0.6}, True, True),
        ("yolov8n-face", {"nms_iou": 0.3}, True, True),
        ("yolov8n-face", {"input": {"size": 640, "std": [256] * 3}}, True, True),
        ("yolov8n-face", {"name": "renamed", "licence": "other"}, False, False),
        ("fairface", {"alignment": {"template": TEMPLATE, "padding": 0.3}}, False, True),
        ("fairface", {"input": {"size": 224, "channels": "bgr"}}, False, True),
        ("fairface", {"name": "renamed", "source": "elsewhere"}, False, False),
    ],
)
@pytest.mark.slow
def test_results_are_keyed_by_what_shapes_them(
    card, changes, new_detector, new_classifier, study, instruments, measure
):
    add_images(study, {"one": ONE})
    first = measure()
    write_card(instruments, card, (instruments / f"{card}.onnx").read_bytes(), **changes)
    second = measure()
    assert (second.detector != first.detector) == new_detector
    assert (second.classifier != first.classifier) == bool(second.classified) == new_classifier


def test_an_undecodable_image_is_recorded_once(study, measure, listener):
    add_images(study, {"cut.png": TWO[:-300], "one": ONE})
    assert (measure().decoded, measure().decoded) == (1, 0)
    [problem] = [scan for scan in rows(study, schema.scans) if scan.problem]
    assert problem.faces == 0 and "cut short" in problem.problem
    [warning] = listener.warnings
    assert "cut.png" in warning


def test_a_lost_image_is_warned_about_and_stays_pending(study, measure, listener):
    stored_file(study, add_images(study, {"one": ONE, "lost.png": TWO})["lost.png"]).unlink()
    assert list(measured(study, measure())) == ["one"]
    [warning] = listener.warnings
    assert "lost.png" in warning
    study.images.put(TWO)
    assert len(measured(study, measure())["lost.png"]) == 2


def test_an_image_damaged_after_its_scan_stays_pending(study, instruments, measure, listener):
    path = stored_file(study, add_images(study, {"one.png": ONE})["one.png"])
    measure()
    write_card(instruments, "fairface", graphs.fairface(batch=1))
    path.write_bytes(ONE[:100])
    assert measure().classified == 0 and "one.png" in listener.warnings[0]
    path.write_bytes(ONE)
    assert measure().classified == 1


def test_no_workers_is_refused(measure):
    with pytest.raises(InputError, match="0 workers"):
        measure(workers=0)


STOPS_ITSELF = """
import contextlib, os, pathlib, signal, sys
from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis_faces.reader import FaceReader

class Stop(Progress):
    seen = 0
    def advance(self, done):
        self.seen += done
        if self.seen == 8:
            os.kill(os.getpid(), getattr(signal, sys.argv[3]))
    def step(self, *arguments):
        return contextlib.nullcontext(self.advance)

signal.signal(signal.SIGINT, signal.default_int_handler)
with open_study(pathlib.Path(sys.argv[1])) as study:
    FaceReader(pathlib.Path(sys.argv[2]), Stop(), workers=2).measure(study)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_a_stopped_run_keeps_its_work_and_the_next_goes_on(name, study, instruments, measure):
    add_images(study, {str(n): png(marked((16, 4 + n, 9))) for n in range(28)})
    command = [sys.executable, "-c", STOPS_ITSELF, study.folder, instruments, name]

    stopped = subprocess.run(command, capture_output=True, timeout=120)

    assert stopped.returncode == -getattr(signal, name), stopped.stderr
    kept = len(rows(study, schema.scans))
    assert 8 <= kept < 28 and len(rows(study, schema.readings)) == kept
    run = measure()
    assert run.decoded == 28 - kept
    assert [len(faces) for faces in measured(study, run).values()] == [1] * 28
