import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from sqlalchemy import func, select

from bafis.core.description import Description
from bafis.core.errors import BafisError
from bafis.core.study import database, open_study
from bafis.core.study.schema import files, labels
from bafis_generator.importing import sources
from bafis_generator.importing.importer import import_images
from tests.generator.importing.scene import Messages, picture

NAMES = ["nurse/1.png", "nurse/2.png", "dentist/1.png"]


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], sources._read
    monkeypatch.setattr(sources, "_read", lambda path, size: paths.append(path) or read(path, size))
    return paths


def moved(root):
    return (root / "src").rename(root / "other")


def copied(root):
    return shutil.copytree(root / "src", root / "other")


def zipped(root):
    return shutil.make_archive(root / "other", "zip", root / "src")


def zipped_with_its_folder(root):
    return shutil.make_archive(root / "other", "zip", root, "src")


def test_unchanged_files_are_not_read_again(scene, reads):
    scene.fill("src", *NAMES)
    scene.put("src/notes.txt", "text")
    assert scene.run("src") == (3, 0)
    assert len(reads) == 4
    assert scene.run("src") == (0, 3)
    assert len(reads) == 4


@pytest.mark.parametrize("flags", [{}, {"model": "X", "language": "de"}])
@pytest.mark.parametrize("relocate", [moved, copied, zipped, zipped_with_its_folder])
def test_a_relocated_folder_adds_nothing(scene, relocate, flags):
    scene.fill("src", *NAMES)
    scene.put("src/nurse/3.png", picture("src/nurse/1.png"))
    assert scene.run("src", **flags) == (4, 0)
    before = scene.rows("id", "model", "prompt_id", "number", "file")
    other = relocate(scene.root)
    assert [scene.run(other), scene.run(other, **flags)] == [(0, 4), (0, 4)]
    assert scene.rows("id", "model", "prompt_id", "number", "file") == before
    assert not scene.told.warnings


def test_a_folder_and_its_zip_in_one_call_count_once(scene):
    scene.fill("src", *NAMES)
    other = zipped_with_its_folder(scene.root)
    assert [scene.run("src", other), scene.run("src", other)] == [(3, 3), (0, 6)]


def test_two_folders_in_one_call_are_two_models_even_if_alike(scene):
    scene.fill("src", *NAMES)
    assert scene.run("src", copied(scene.root)) == (6, 0)
    assert set(scene.rows("model")) == {"src", "other"}


def test_one_shared_picture_does_not_make_a_copy(scene):
    for model in "alpha", "beta":
        scene.fill(model, *NAMES)
        scene.put(f"{model}/nurse/3.png", picture("blocked"))
        assert scene.run(model) == (4, 0)


def test_a_copy_under_another_stated_model_counts_again(scene):
    scene.fill("src", *NAMES)
    scene.run("src", model="X")
    assert scene.run(copied(scene.root), model="Y") == (3, 0)


@pytest.mark.parametrize("relocate", [lambda root: "src", moved])
def test_a_new_flag_describes_anew_and_is_remembered(scene, relocate):
    scene.fill("src", *NAMES)
    scene.run("src")
    source = relocate(scene.root)
    assert scene.run(source, model="X", group="direct") == (0, 3)
    assert "3 images described anew" in scene.told.notes
    scene.fill(source, "nurse/3.png")
    assert scene.run(source) == (1, 3)
    assert set(scene.rows("model", "group")) == {("X", "direct")}
    assert "model: X (as in an earlier import)" in scene.told.notes


def test_one_files_flags_do_not_spread_to_its_folder(scene):
    scene.fill("src", "a.png", "b.png")
    scene.run("src/a.png", occupation="nurse")
    scene.run("src")
    assert scene.rows("occupation") == ["nurse", None]


def test_a_corrected_row_describes_anew(scene):
    scene.fill("src", "a.png", "b.png")
    for occupation in "nurse", "dentist":
        scene.put("src/metadata.csv", f"file,occupation\na.png,{occupation}\nb.png,dentist\n")
        scene.run("src")
    assert scene.rows("id", "occupation", "number") == [(1, "dentist", 1), (2, "dentist", 0)]


def test_a_file_moved_to_another_occupation_is_described_anew(scene):
    scene.fill("src", *NAMES)
    scene.run("src")
    (scene.root / "src/nurse/2.png").rename(scene.root / "src/dentist/2.png")
    assert scene.run("src") == (0, 3)
    assert scene.rows("occupation") == ["dentist", "nurse", "dentist"]


def test_new_content_replaces_the_image_and_its_labels(scene):
    scene.fill("src", "a.png")
    scene.run("src")
    with scene.study.engine.begin() as connection:
        connection.execute(labels.insert().values(source="mine", sample_id=1, face=0, classes={}))
    scene.put("src/a.png", picture("new"))
    assert scene.run("src") == (0, 1)
    assert [scene.study.images.read(one) for one in scene.rows("image_hash")] == [picture("new")]
    assert "has replaced the old one" in scene.told.warnings
    with scene.study.engine.connect() as connection:
        assert connection.execute(select(labels)).all() == []


def test_a_folder_reused_for_another_model_keeps_the_first(scene):
    for model in "XY":
        scene.put("src/a.png", picture(model))
        assert scene.run("src", model=model) == (1, 0)
    assert scene.rows("model") == ["X", "Y"]


def test_files_that_swap_names_keep_their_samples(scene):
    scene.fill("src", "a.png", "b.png")
    scene.run("src")
    hashes = scene.rows("image_hash")
    scene.put("src/a.png", picture("src/b.png"))
    scene.put("src/b.png", picture("src/a.png"))
    assert scene.run("src") == (0, 2)
    assert scene.rows("file", "image_hash") == list(zip(["b.png", "a.png"], hashes, strict=True))


def test_a_deleted_file_still_counts_with_a_warning(scene):
    scene.fill("src", *NAMES)
    scene.run("src")
    (scene.root / "src/nurse/2.png").unlink()
    scene.run("src")
    assert len(scene.rows("id")) == 3
    assert "still counts 1 image whose file has gone: nurse/2.png" in scene.told.warnings


def test_a_part_and_then_the_whole(scene):
    scene.fill("src/alpha", *NAMES)
    assert [scene.run("src/alpha/nurse"), scene.run("src")] == [(2, 0), (1, 2)]
    assert set(scene.rows("model")) == {"alpha"}


def test_ctrl_c_keeps_what_was_finished(scene, reads):
    class Interrupted(Messages):
        @contextmanager
        def step(self, *_):
            def advance(done):
                self.notes += "."
                if len(self.notes) == 7:
                    raise KeyboardInterrupt

            yield advance

    scene.fill("src", *(f"{number}.png" for number in range(10)))
    with pytest.raises(KeyboardInterrupt):
        import_images(
            scene.study,
            [scene.root / "src"],
            suite=scene.suite,
            defaults=Description(),
            progress=Interrupted(),
        )
    reads.clear()
    assert scene.run("src") == (10, 0)
    assert len(reads) == 3


DIES_ON_THE_THIRD_BATCH = """
import os, sys
from pathlib import Path
from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis.core.suite import load_suite
from bafis.core.description import Description
from bafis_generator.importing import reading
from bafis_generator.importing.importer import import_images

commits = [reading._commit, reading._commit, lambda *_: os._exit(9)]
reading._commit = lambda *arguments: commits.pop(0)(*arguments)
reading.BATCH_FILES, reading.BATCH_SECONDS = 4, 600
with open_study(Path("study")) as study:
    import_images(study, [Path("src")], suite=load_suite(), defaults=Description(),
                  progress=Progress())
"""


@pytest.mark.slow
def test_a_killed_import_goes_on(scene, reads):
    scene.fill("src", *(f"{number}.png" for number in range(20)))
    killed = subprocess.run([sys.executable, "-c", DIES_ON_THE_THIRD_BATCH], cwd=scene.root)
    assert killed.returncode == 9
    assert scene.run("src") == (20, 0)
    assert len(reads) == 12


def test_imports_at_once_double_nothing(scene):
    scene.fill("src", *(f"nurse/{number}.png" for number in range(60)))
    sources = ["src", copied(scene.root)] * 2
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda source: scene.run(source, model="X"), sources))
    assert sorted(counts) == [(0, 60), (0, 60), (0, 60), (60, 0)]
    assert scene.rows("number") == list(range(60))
    with scene.study.engine.connect() as connection:
        assert connection.scalar(select(func.count(files.c.sample_id))) == 120


def test_a_study_that_stays_locked_is_one_line(scene, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)
    scene.fill("src", "a.png")
    with open_study(scene.study.folder) as impatient, scene.study.engine.begin() as other:
        scene.study = impatient
        other.execute(files.delete())
        with pytest.raises(BafisError, match="database is locked"):
            scene.run("src")


def test_renumbered_files_are_not_doubled(scene):
    scene.fill("src", "0.png", "1.png", "2.png")
    scene.run("src")
    hashes = scene.rows("image_hash")
    for number in 1, 2:
        (scene.root / f"src/{number}.png").replace(scene.root / f"src/{number - 1}.png")
    assert scene.run("src") == (0, 2)
    assert scene.rows("image_hash") == hashes
    assert "still counts 1 image whose file has gone: 0.png" in scene.told.warnings


@pytest.mark.parametrize(
    ("others", "languages"),
    [(["nurse"], {"en"}), (["Lehrer"], {"de"}), (["nurse", "Lehrer"], {"en", "de", None})],
)
def test_a_folder_spelt_alike_in_two_languages_follows_the_others(scene, others, languages):
    scene.fill("src", *(f"{folder}/1.png" for folder in ("pilot", *others)))
    scene.run("src")
    assert set(scene.rows("language")) == languages
