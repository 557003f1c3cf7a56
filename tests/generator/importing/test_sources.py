import os
import shutil
import sys

import pytest

from bafis.core.errors import InputError
from bafis_generator.importing import archives
from bafis_generator.importing.storing import skipped_files
from tests.generator.importing.scene import picture

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs links and any-byte names")


def test_images_are_read_by_content_and_the_rest_is_skipped_or_ignored(scene):
    good = ["a.JPEG", "b", "c.txt", "d [1]*.png"]
    ignored = ["._a.png", ".cache/a.png", "__MACOSX/a.png", "Thumbs.db", ".DS_Store"]
    scene.fill("src", *good, *ignored, "old/study.sqlite", "old/images/ab/abcd")
    scene.put("src/a.txt", "a caption")
    scene.put("src/cut.png", picture(1)[:-40])
    scene.put("src/empty.jpg", b"")
    scene.put("src/text.webp", "hello")
    before = {path: path.stat().st_ctime_ns for path in (scene.root / "src").rglob("*")}
    for _ in range(2):
        scene.run("src")
        assert scene.rows("file") == good
        assert scene.skipped == {
            "cut.png": "a PNG file that is cut short or damaged",
            "empty.jpg": "empty file",
            "text.webp": "not an image",
        }
    assert before == {path: path.stat().st_ctime_ns for path in (scene.root / "src").rglob("*")}
    assert scene.study.images.read(scene.rows("image_hash")[0]) == picture("src/a.JPEG")


def test_a_skipped_file_stays_listed_until_mended_or_removed(scene):
    scene.fill("src", "a.png")
    scene.fill("other", "a.png")
    for name in "bcd":
        scene.put(f"src/{name}.png", b"")
    scene.run("src")
    scene.run("other")
    assert [one.file for one in skipped_files(scene.study)] == ["b.png", "c.png", "d.png"]
    scene.put("src/b.png")
    (scene.root / "src/c.png").unlink()
    scene.run("src")
    (scene.root / "src").rename(scene.root / "moved")
    scene.run("moved")
    assert [one.file for one in skipped_files(scene.study)] == ["d.png"]


@linux_only
def test_links_are_followed_once_and_odd_files_do_no_harm(scene):
    scene.fill("src", "nurse/a.png")
    scene.fill("elsewhere", "b.png")
    scene.fill("neighbour", "c.png")
    links = {"alias": "nurse", "nurse/loop": "..", "up": "..", "dentist": "../elsewhere"}
    for name, target in {**links, "broken.png": "nowhere", "self": "self"}.items():
        (scene.root / "src" / name).symlink_to(target)
    os.mkfifo(scene.root / "src/pipe.png")
    scene.put("src/" + os.fsdecode("Zahnärztin/ö.png".encode("cp1252")), picture(1))
    scene.run("src")
    assert scene.rows("file") == ["Zahnärztin/ö.png", "dentist/b.png", "nurse/a.png"]
    assert scene.skipped == {"broken.png": "a link that leads nowhere"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent", "There is no folder or file"),
        ("empty", "There are no images in"),
        ("notes", "There are no images in"),
        ("notes/a.txt", "There are no images in"),
        ("broken", r"No image in .* can be read \(a.png: empty file\)"),
        ("packed", "To read a.zip, name that zip file itself"),
        ("packed/a.zip", "cut short, damaged or no zip file"),
        ("study", "is a bafis study"),
    ],
)
def test_a_source_without_images_is_one_line_with_a_fix(scene, source, message):
    (scene.root / "empty").mkdir()
    scene.put("notes/a.txt", "text")
    scene.put("broken/a.png", b"")
    scene.put("packed/a.zip", b"PK\3\4")
    with pytest.raises(InputError, match=message) as raised:
        scene.run(source)
    assert raised.value.fix and "\n" not in str(raised.value)
    assert skipped_files(scene.study) == []


def test_overlapping_paths_list_a_file_once(scene):
    scene.fill("src", "alpha/nurse/a.png")
    scene.put("readme.txt", "from a shell's *")
    assert scene.run("src/alpha/nurse/a.png", "src/alpha", "src", "src", "readme.txt") == (1, 0)
    assert scene.rows("file") == ["alpha/nurse/a.png"]


@pytest.mark.parametrize("wrapper", ["", "set/", "set\\", "./"])
def test_a_zip_is_read_like_its_folder(scene, wrapper):
    members = {
        "alpha/nurse/a.png": picture(1),
        "b.png": picture(2),
        "metadata.csv": "file,language\nb.png,de\n",
        "old/study.sqlite": "",
        "old/images/ab": picture(3),
    }
    wrapped = {wrapper + name: content for name, content in members.items()}
    scene.zip("set.zip", {**wrapped, "__MACOSX/._b.png": "fork"})
    scene.run("set.zip")
    assert scene.rows("file", "model", "occupation", "language") == [
        ("alpha/nurse/a.png", "alpha", "nurse", "en"),
        ("b.png", "set", None, "de"),
    ]


@pytest.mark.parametrize(
    ("member", "expected"), [("alpha/nurse/a.png", "alpha"), ("nurse/a.png", "set")]
)
def test_a_zips_only_folder_still_describes(scene, member, expected):
    scene.zip("set.zip", {member: picture(1)})
    scene.run("set.zip")
    assert scene.rows("model", "occupation") == [(expected, "nurse")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp850", "cp1252"])
def test_names_in_a_zip_that_states_no_encoding(scene, encoding):
    raw = "Zahnärztin".encode(encoding)
    path = scene.zip("set.zip", {"x" * len(raw) + "/a.png": picture(1)})
    path.write_bytes(path.read_bytes().replace(b"x" * len(raw), raw))
    scene.run("set.zip")
    assert scene.rows("occupation") == ["dentist"]


def test_a_damaged_member_is_skipped(scene):
    path = scene.zip("set.zip", {"a.png": picture(1), "b.png": picture(2)})
    data = path.read_bytes()
    path.write_bytes(data[:100] + b"????" + data[104:])
    assert scene.run("set.zip") == (1, 0)
    assert "damaged within the zip" in scene.skipped["a.png"]


@pytest.mark.parametrize("name", ["../a.png", "/a.png", "x/../../a.png", "..\\a.png", "C:\\a.png"])
def test_a_zip_that_leaves_its_folder_is_refused(scene, name):
    scene.zip("set.zip", {"good.png": picture(1), name: picture(2)})
    with pytest.raises(InputError, match="outside its own folder"):
        scene.run("set.zip")
    assert not scene.study.images.folder.exists()


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_MEMBERS", 1, "limit of 1 files"),
        ("GIGABYTE", 1_000, "limit of 100 GB"),
        ("GIGABYTE", 100_000, "100 times its own size"),
    ],
)
def test_a_zip_past_a_limit_is_refused(scene, monkeypatch, limit, value, message):
    monkeypatch.setattr(archives, limit, value)
    scene.zip("set.zip", {"a.png": picture(1), "b.png": bytes(10**6)})
    with pytest.raises(InputError, match=message):
        scene.run("set.zip")
    assert not scene.study.images.folder.exists()


def test_a_study_within_the_source_is_not_imported_into_itself(scene):
    scene.put("a.png")
    assert [scene.run("."), scene.run(".")] == [(1, 0), (0, 1)]


def test_an_image_that_the_store_lost_is_put_back(scene):
    scene.fill("src", "a.png")
    scene.run("src")
    shutil.rmtree(scene.study.images.folder)
    assert scene.run("src") == (0, 1)
    assert scene.study.images.has(scene.rows("image_hash")[0])
