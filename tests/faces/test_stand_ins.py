"""Real weights on real generated images."""

import numpy as np
import pytest
from PIL import Image

from tests.faces.studies import add_images, measured, png

pytestmark = pytest.mark.slow


@pytest.fixture
def portrait(shared):
    with Image.open(shared / "portraits" / "000.jpg") as image:
        return image.convert("RGB").resize((512, 512))


def test_a_face_is_the_same_wherever_and_however_close(study, stand_ins, measure, portrait):
    add_images(study, {"plain": png(portrait)})
    [plain] = measured(study, measure(instruments=stand_ins))["plain"]
    points = np.array(plain["landmarks"])
    eyes_apart = points[1, 0] - points[0, 0]
    assert eyes_apart > 0 and points[:2, 1].max() < points[2, 1] < points[3:, 1].min()
    box = [round(plain[edge]) for edge in ("left", "top", "right", "bottom")]
    add_images(
        study,
        {
            "close": png(portrait.crop(box)),
            "far": png(portrait.crop((-900, -100, 700, 800))),
            "blank": png(Image.new("RGB", (512, 512), "tan")),
        },
    )

    found = measured(study, measure(instruments=stand_ins))

    assert found["blank"] == []
    for name, corner in (("close", box[:2]), ("far", (-900, -100))):
        [face] = found[name]
        misplaced = np.linalg.norm(np.array(face["landmarks"]) + corner - points, axis=1).mean()
        assert misplaced < 0.12 * eyes_apart
        assert face["gender"] == plain["gender"] == "female"
        assert sum(face["probabilities"]["gender"].values()) == pytest.approx(1, abs=1e-4)
