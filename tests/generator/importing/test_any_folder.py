"""Whatever a folder holds and however it is edited, importing again doubles nothing."""

import shutil

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bafis.core.study import open_study
from bafis.core.study.image_store import image_hash
from bafis.core.suite import load_suite
from tests.generator.importing.scene import Scene, picture

pytestmark = pytest.mark.slow

NAMES = [f"{folder}{number}.png" for folder in ("", "nurse/", "m/tamer/") for number in range(2)]
FOLDERS = st.dictionaries(st.sampled_from(NAMES), st.integers(0, 3).map(picture), min_size=1)


@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(first=FOLDERS, edits=FOLDERS, model=st.sampled_from([None, "X"]))
def test_each_file_is_one_sample(tmp_path_factory, empty_study, first, edits, model):
    root = tmp_path_factory.mktemp("any")
    with open_study(shutil.copytree(empty_study, root / "study")) as study:
        scene = Scene(root, study, load_suite())
        for step in first, edits:
            for name, content in step.items():
                scene.put(f"src/{name}", content)
            scene.run("src", model=model)
        now = first | edits
        expected = sorted((name, image_hash(content)) for name, content in now.items())
        assert sorted(scene.rows("file", "image_hash")) == expected
        before = scene.rows("id", "model", "prompt_id")
        assert scene.run(scene.zip("other.zip", {**now, "notes.txt": ""})) == (0, len(now))
        assert scene.rows("id", "model", "prompt_id") == before
