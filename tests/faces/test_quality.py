"""Face quality, on built graphs with MagFace's layouts. They are not MagFace."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw

from bafis.core.errors import UnavailableError
from bafis.core.instruments import find_card
from bafis.core.instruments.catalogue import magface_fields
from bafis.core.progress import Progress
from bafis.core.study import schema
from bafis.core.study.frames import FaceSource, face_quality
from bafis_faces.detect.search import Face
from bafis_faces.readers.quality import measure_face_quality, score_faces
from bafis_faces.runtime.network import Network
from bafis_faces.runtime.onnx_session import OnnxSession
from tests.faces import graphs
from tests.faces.graphs import DARK, LIGHT, magface, marked, write_card, write_magface
from tests.faces.studies import add_images, png, rows

ONE = png(marked((32, 9, 9), ground=DARK))
TWO, NONE = png(marked((32, 6, 6), (16, 30, 30))), png(marked())
# The makers' template, in pixels of the chip.
POINTS = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
GAINS = np.array([30, 20, 10])


def corner_reader(gains=GAINS):
    """Value n of the vector is a corner pixel of channel n, times its gain."""
    weights = np.zeros((3, 112, 112, 3))
    weights[:, 2, 2] = np.diag(gains)
    return weights


def norm_of(colour):
    return pytest.approx(np.linalg.norm(GAINS * np.array(colour[::-1]) / 255), rel=1e-5)


@pytest.fixture
def score(study, instruments, listener, monkeypatch):
    """Gives the method's stored scores, and how many faces the network was given in this run."""
    write_magface(instruments, magface(corner_reader()))

    def run(found=None):
        given = []

        def counting(network, faces):
            given.extend(faces := list(faces))
            return score_faces(network, faces)

        monkeypatch.setattr("bafis_faces.readers.quality.score_faces", counting)
        done = measure_face_quality(study, found, instruments=instruments, progress=listener)
        stored = [
            {"image": row.image_hash, "face": row.face, "score": row.score}
            for row in rows(study, schema.face_scores)
            if row.method_id == done.source.classifier
        ]
        return SimpleNamespace(**dict(done), scores=pl.DataFrame(stored), scored=len(given))

    return run


@pytest.mark.parametrize(
    ("graph", "layout"),
    [
        (magface(corner_reader()), "embedding-norm"),
        (magface(corner_reader(), batch=1), "embedding-norm"),
        (magface(corner_reader(), then=("ReduceL2", {"axes": [1]})), "score"),
        (magface(corner_reader(), then=("ReduceL2", {"axes": [1], "keepdims": 0})), "score"),
    ],
    ids=["vector", "fixed batch", "column of scores", "row of scores"],
)
@pytest.mark.slow
def test_the_score_is_the_norm_for_bgr_over_255(graph, layout, study, instruments, measure, score):
    hashes = add_images(study, {"one": ONE, "twin": ONE, "two": TWO, "none": NONE})
    write_magface(instruments, graph, layout=layout)

    quality = score(measure().found)

    assert {(image, face): value for image, face, value in quality.scores.rows()} == {
        (hashes["one"], 0): norm_of(DARK),
        (hashes["two"], 0): norm_of(LIGHT),
        (hashes["two"], 1): norm_of(LIGHT),
    }
    assert (quality.source.name, quality.scored) == ("yolov8n-face + magface", 3)


def test_landmarks_land_on_the_makers_template(instruments):
    weights = np.zeros((3, 112, 112, 1))
    for x, y in POINTS.astype(int):
        weights[0, y, x] = 1
    write_magface(instruments, magface(weights), layout="score")
    card = find_card("face_quality", instruments)
    network = Network(card, OnnxSession(card.weights.file, threads=1, progress=Progress()))
    turned = POINTS @ np.array([(3.2, 2.4), (-2.4, 3.2)]) + (300, 20)
    image = Image.new("RGB", (640, 640))
    for x, y in turned:
        ImageDraw.Draw(image).ellipse((x - 8, y - 8, x + 8, y + 8), "blue")
    faces = [(image, Face(1, 0, 0, 1, 1, points.tolist())) for points in (turned, turned + 12)]

    hit, missed = score_faces(network, faces)

    assert hit["score"] > 4.8 and missed["score"] < 0.2


def test_only_what_is_lacking_is_scored(study, instruments, score, listener):
    add_images(study, {"one": ONE, "none": NONE})
    assert score().scored == 1
    add_images(study, {"two": TWO})
    first = score()
    for path in instruments.glob("*.onnx"):
        path.unlink()

    second = score()

    assert (first.scored, second.scored, listener.warnings) == (2, 0, [])
    assert second.scores.height == 3 and second.scores.equals(first.scores)


def test_faces_are_found_without_a_classifier_and_kept(study, instruments, measure, score):
    add_images(study, {"two": TWO, "none": NONE})
    (instruments / "fairface.onnx").unlink()
    alone = score()
    assert (alone.source.name, alone.scored) == ("yolov8n-face + magface", 2)

    write_card(instruments, "fairface", graphs.fairface())
    (instruments / "yolov8n-face.onnx").unlink()
    run = measure()

    assert (run.classified, score(run.found).scored) == (2, 0)


def test_a_given_detector_means_its_stored_faces_only(study, measure, score):
    add_images(study, {"none": NONE})
    found = measure().found
    add_images(study, {"one": ONE})
    assert score(found).scores.is_empty()


def test_scores_are_keyed_by_weights_alignment_and_detector(study, instruments, score):
    add_images(study, {"one": ONE})
    first, graph = score(), magface(corner_reader())
    write_magface(instruments, graph, name="renamed")
    assert score().scored == 0
    write_magface(instruments, graph, alignment=magface_fields()["alignment"] | {"padding": 0.1})
    assert score().scored == 1
    write_card(instruments, "yolov8n-face", graphs.yolo_maps(), min_score=0.6)
    assert score().scored == 1
    write_magface(instruments, magface(corner_reader(2 * GAINS)))
    assert score().scores["score"].item() == pytest.approx(2 * first.scores["score"].item())


def test_the_export_has_the_scores_of_the_last_audits_network(study, instruments, score):
    add_images(study, {"one": ONE})
    for gain in (1, 2, 1):
        write_magface(instruments, magface(corner_reader(gain * GAINS)))
        quality = score()
    detector = next(row.id for row in rows(study, schema.methods) if row.role == "detector")
    digests = [quality.instruments[-1].digest]
    found = face_quality(study, FaceSource(detector=detector), digests)
    assert found["face_quality"].item() == norm_of(DARK)
    assert face_quality(study, FaceSource(detector=detector), []).is_empty()
    assert face_quality(study, FaceSource(labels="supplied"), digests).is_empty()


def test_a_stopped_run_goes_on(study, score, monkeypatch):
    add_images(study, {str(n): png(marked((16, 8 + n, 9))) for n in range(20)})
    monkeypatch.setattr("bafis_faces.runtime.network.usable_cores", lambda: 1)
    read, seen = study.images.read, []

    def stopping(_, image):
        seen.append(image)
        if len(seen) == 6:
            raise KeyboardInterrupt
        return read(image)

    monkeypatch.setattr(type(study.images), "read", stopping)
    with pytest.raises(KeyboardInterrupt):
        score()
    kept = len(rows(study, schema.face_scores))
    rest = score()
    assert 4 <= kept < 20 and (rest.scored, rest.scores.height) == (20 - kept, 20)


def test_without_a_card_nothing_is_detected(study, instruments):
    add_images(study, {"one": ONE})
    with pytest.raises(UnavailableError) as caught:
        measure_face_quality(study, None, instruments=instruments, progress=Progress())
    assert "`bafis instruments add magface_epoch_00025.pth --instruments DIR`" in caught.value.fix
    assert rows(study, schema.scans) == []


MISMATCHES = [
    (magface(corner_reader()), "score", "3 values for a face, not one score"),
    (magface(corner_reader()[..., :1]), "embedding-norm", "one value for a face, not a vector"),
    (magface(corner_reader(), then=("LpNormalization", {})), "embedding-norm", "length 1"),
    (magface(corner_reader() * np.nan), "embedding-norm", "not numbers"),
]


@pytest.mark.parametrize(("graph", "layout", "why"), MISMATCHES, ids=[m[2] for m in MISMATCHES])
def test_a_graph_that_does_not_fit_is_refused(graph, layout, why, study, instruments, score):
    add_images(study, {"one": ONE})
    write_magface(instruments, graph, layout=layout)
    with pytest.raises(UnavailableError, match=why):
        score()
    assert rows(study, schema.face_scores) == []


WITHOUT_TORCH = """
import pathlib, sys
sys.modules["torch"] = None
from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis_faces.readers.quality import measure_face_quality

folder, instruments = map(pathlib.Path, sys.argv[1:])
with open_study(folder) as study:
    measure_face_quality(study, None, instruments=instruments, progress=Progress())
"""


@pytest.mark.slow
def test_scoring_needs_no_torch(study, instruments, score):
    add_images(study, {"one": ONE})
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, study.folder, instruments], check=True)
    assert len(rows(study, schema.face_scores)) == 1
