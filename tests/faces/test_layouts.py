"""The default cards, on graphs with their weights' layout."""

import numpy as np
import pytest
from scipy.special import softmax

from bafis.core.attributes import AGES, ETHNICITIES
from bafis.core.errors import UnavailableError
from bafis.core.face_table import BOX
from bafis.core.instruments import find_card
from bafis.core.progress import Progress
from bafis.core.study import schema
from bafis_faces.detect.search import Face
from bafis_faces.readers.classifier import classify_faces
from bafis_faces.runtime.network import Network
from bafis_faces.runtime.onnx_session import OnnxSession
from tests.faces import graphs
from tests.faces.graphs import DARK, HEADS, expected, marked, write_card
from tests.faces.studies import add_images, measured, png, rows

DETECTORS = {
    "maps": graphs.yolo_maps,
    "maps, coarsest first": lambda: graphs.yolo_maps(order=(32, 16, 8)),
    "maps, any batch": lambda: graphs.yolo_maps(batch="N"),
    "maps, batch of three": lambda: graphs.yolo_maps(batch=3),
    "decoded": graphs.yolo_decoded,
    "decoded, batch of two": lambda: graphs.yolo_decoded(batch=2),
}


@pytest.mark.parametrize("form", DETECTORS)
@pytest.mark.slow
def test_yolo_places_faces_of_every_stride_largest_first(form, study, instruments, measure):
    write_card(instruments, "yolov8n-face", DETECTORS[form]())
    cells = [(32, 4, 12), (16, 30, 7), (8, 60, 66)]
    files = {"all": marked(*cells), "none": marked()} | {str(c): marked(c) for c in cells}
    add_images(study, {name: png(image) for name, image in files.items()})

    found = measured(study, measure())

    assert found["none"] == []
    for cell, among_others in zip(cells, found["all"], strict=True):
        box, points = expected(*cell)
        [alone] = found[str(cell)]
        for face in (alone, among_others):
            assert [face[edge] for edge in BOX] == pytest.approx(box, abs=0.02)
            assert np.array(face["landmarks"]) == pytest.approx(points, abs=0.02)
            assert face["score"] == pytest.approx(0.98, abs=0.005)


@pytest.mark.parametrize("size", [(640, 384), (384, 640)])
def test_places_are_in_pixels_of_the_image(size, study, measure):
    image = marked((32, 5, 6), size=size)
    add_images(study, {"a": png(image.resize((size[0] * 4, size[1] * 4), 0))})

    [face] = measured(study, measure())["a"]

    box, points = expected(32, 5, 6)
    assert [face[edge] for edge in BOX] == pytest.approx(4 * box, abs=0.1)
    assert np.array(face["landmarks"]) == pytest.approx(4 * points, abs=0.1)


def test_overlapping_boxes_are_one_face_and_end_at_the_edge(study, measure):
    add_images(study, {"a": png(marked((32, 9, 9), (32, 10, 9), (32, 0, 0)))})
    _, cut = measured(study, measure())["a"]
    assert [cut[edge] for edge in BOX] == [0, 0, 112, 144]


@pytest.mark.parametrize("batch", ["N", 1, 4])
def test_fairface_gives_every_attribute(batch, study, instruments, measure):
    write_card(instruments, "fairface", graphs.fairface(batch))
    crowd = [(16, x, y) for x in (6, 16, 26, 34) for y in (8, 18, 28)]
    add_images(study, {"light": png(marked(*crowd)), "dark": png(marked(crowd[0], ground=DARK))})

    run = measure()

    labels = {
        name: [(face["gender"], face["ethnicity"], face["age"]) for face in faces]
        for name, faces in measured(study, run).items()
    }
    assert labels == {
        "light": [("female", "white", "20-29")] * 12,
        "dark": [("male", "black", "10-19")],
    }
    assert (run.name, run.decoded, run.classified) == ("yolov8n-face + fairface", 2, 13)


@pytest.mark.parametrize(("channels", "order"), [("rgb", 1), ("bgr", -1)])
def test_probabilities_follow_from_imagenet_normalised_pixels(channels, order, instruments):
    card = find_card("attributes", instruments)
    card = card.model_copy(update={"input": card.input.model_copy(update={"channels": channels})})
    session = OnnxSession(card.weights.file, threads=1, progress=Progress())
    face = Face(1, 0, 0, 1, 1, expected(32, 9, 9)[1].tolist())
    colour = (200, 120, 30)

    [reading] = classify_faces(Network(card, session), [(marked(ground=colour), face)])

    means = (np.array(colour[::order]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    classes = {"ethnicity": ETHNICITIES, "gender": ("male", "female"), "age": AGES}
    for (attribute, labels), weights in zip(classes.items(), HEADS.values(), strict=True):
        truth = dict(zip(labels, softmax(means @ weights), strict=True))
        assert reading[attribute] == pytest.approx(truth, abs=1e-3)


def gender(**changes):
    return {"outputs": [{"attribute": "gender", "labels": ["male", "female"], **changes}]}


def test_attributes_can_share_one_output(study, instruments, measure):
    joined = graphs.fairface(heads={"all": np.hstack(list(HEADS.values()))})
    write_card(instruments, "fairface", joined, **gender(offset=7))
    add_images(study, {"a": png(marked((32, 9, 9)))})
    [face] = measured(study, measure())["a"]
    assert (face["gender"], face["ethnicity"], face["age"]) == ("female", None, None)
    assert list(face["probabilities"]) == ["gender"]


MISMATCHES = [
    ("yolov8n-face", graphs.yolo_maps(), {"input": {"size": 320}}, "not images of 3 x 320 x 320"),
    ("yolov8n-face", graphs.yolo_maps(), {"layout": "centerface"}, "CenterFace gives"),
    ("yolov8n-face", graphs.yolo_maps(order=(8, 16)), {}, "three maps"),
    ("yolov8n-face", graphs.fairface(side="any"), {}, "three maps"),
    ("yolov8n-face", graphs.yolo_maps(gain=np.nan), {}, "not numbers"),
    ("yolov8n-face", b"<html>Sign in</html>", {}, "can't load"),
    ("fairface", graphs.fairface(side=112), {}, "takes any x 3 x 112 x 112"),
    ("fairface", graphs.fairface(), gender(output=3), "last output is number 2"),
    ("fairface", graphs.fairface(), gender(output=1, offset=1), "needs 3 values"),
    ("fairface", graphs.fairface(), gender(output=1, activation="none"), "no probabilities"),
    ("fairface", graphs.fairface(heads={"g": HEADS["gender"] * np.nan}), gender(), "not numbers"),
]


@pytest.mark.parametrize(
    ("card", "graph", "changes", "why"), MISMATCHES, ids=[m[3] for m in MISMATCHES]
)
@pytest.mark.slow
def test_a_card_that_does_not_fit_is_one_line(
    card, graph, changes, why, study, instruments, measure, capfd
):
    write_card(instruments, card, graph, **changes)
    add_images(study, {"a": png(marked((32, 9, 9)))})

    with pytest.raises(UnavailableError, match=why) as caught:
        measure()

    assert card in caught.value.reason and caught.value.fix and "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")
    assert rows(study, schema.scans) == []
