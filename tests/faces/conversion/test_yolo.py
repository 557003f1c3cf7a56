import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bafis.core.instruments import find_card
from bafis.core.progress import Progress
from bafis_faces.conversion.convert import offline_environment
from bafis_faces.detect.layouts import read_yolo, suppress_overlaps
from bafis_faces.runtime.network import Network
from bafis_faces.runtime.onnx_session import OnnxSession
from tests.conftest import missing
from tests.faces.conversion.commands import add, added, refusal

SIZE = 160


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    if find_spec("ultralytics") is None:
        missing("The ultralytics extra is not installed.")
    folder = tmp_path_factory.mktemp("ultralytics")
    program = Path(__file__).with_name("yolo_makers.py")
    environment = os.environ | offline_environment(folder) | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, program], cwd=folder, env=environment, check=True, timeout=300)
    return folder


def assert_finds_what_ultralytics_finds(network, made, name):
    theirs = np.load(made / f"{name}.npz")
    assert len(theirs["scores"]) >= 3
    with Image.open(made / "picture.png") as picture:
        _, outputs = network.run([picture.rotate(90), picture])
    found = read_yolo(outputs, SIZE, network.card.min_score)
    kept = suppress_overlaps(found, network.card.nms_iou)
    assert len(kept) < len(found.scores)
    np.testing.assert_allclose(found.scores[kept], theirs["scores"], atol=1e-4)
    # ultralytics cuts both off at the picture's edges.
    np.testing.assert_allclose(found.boxes[kept].clip(0, SIZE), theirs["boxes"], atol=0.01)
    np.testing.assert_allclose(found.landmarks[kept].clip(0, SIZE), theirs["points"], atol=0.01)


def test_ultralytics_own_export_decodes_as_ultralytics_does(made):
    card = find_card("detector", None)
    card = card.model_copy(update={"input": card.input.model_copy(update={"size": SIZE})})
    session = OnnxSession(made / "face.onnx", threads=1, progress=Progress())
    assert_finds_what_ultralytics_finds(Network(card, session), made, "face")


@pytest.mark.parametrize("name", ["face", "flat"])
def test_a_converted_model_finds_the_same_and_leaves_no_trace(made, monkeypatch, name):
    for variable in ("HOME", "XDG_CONFIG_HOME", "YOLO_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(Path("home").absolute()))
    Path("it's.pth").write_bytes((made / f"{name}.pt").read_bytes())
    add("it's.pth", "--trust-pickle")
    assert {path.name for path in Path().iterdir()} == {"it's.pth", "mine"}

    network = added("detector")
    assert (network.card.input.size, network.card.licence) == (SIZE, "AGPL-3.0")
    assert_finds_what_ultralytics_finds(network, made, name)


def test_a_pickle_needs_trust(made):
    assert "can run any code" in refusal(made / "face.pt")
    assert "Leave out --like" in refusal(made / "face.pt", "--like", "magface")


def test_a_model_of_bodies_is_refused(made):
    assert "keypoints: 17" in refusal(made / "body.pt", "--trust-pickle")
