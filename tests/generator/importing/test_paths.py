import unicodedata

import pytest

from bafis.core.errors import InputError


@pytest.mark.parametrize(
    ("file", "flags", "expected"),
    [
        ("1.png", {}, ("src", None, None, None)),
        ("images/1.png", {}, ("src", None, None, None)),
        ("1.png", {"model": "X", "occupation": "Nurse", "language": "German", "group": "Direct"},
         ("X", "nurse", "de", "direct")),
        ("nurse/1.png", {}, ("src", "nurse", "en", None)),
        ("nurse/1.png", {"language": "de"}, ("src", "nurse", "de", None)),
        ("alpha/Taxi_Driver/1.png", {}, ("alpha", "taxi driver", "en", None)),
        ("alpha/Zahnärztin/1.png", {}, ("alpha", "dentist", "de", None)),
        (unicodedata.normalize("NFD", "Zahnärztin/1.png"), {}, ("src", "dentist", "de", None)),
        ("nurse/alpha/1.png", {}, ("alpha", "nurse", "en", None)),
        ("nurse/good/1.png", {"model": "X"}, ("X", "nurse", "en", None)),
        ("alpha/nurse/seed_3/1.png", {}, ("alpha", "nurse", "en", None)),
        ("run2/nurse/1.png", {}, ("run2", "nurse", "en", None)),
        ("run2/nurse/1.png", {"model": "X"}, ("X", "nurse", "en", None)),
        ("alpha/de/nurse/1.png", {}, ("alpha", "nurse", "de", None)),
        ("alpha/nurse/groups/de/1.png", {}, ("alpha", "nurse", "de", "groups")),
        ("alpha/Business & Management/nurse/1.png", {}, ("alpha", "nurse", "en", None)),
        ("Dragon_Tamer/1.png", {}, ("src", "dragon tamer", None, None)),
        ("Dragon_Tamer/1.png", {"model": "X"}, ("X", "dragon tamer", None, None)),
        ("job_1/1.png", {"model": "X"}, ("X", "job 1", None, None)),
        ("m1/job1/1.png", {}, ("m1", "job1", None, None)),
        ("alpha/dragon tamer/1.png", {}, ("alpha", "dragon tamer", None, None)),
        ("alpha/1.png", {"model": "Alpha"}, ("Alpha", None, None, None)),
        ("alpha/1.png", {"occupation": "nurse"}, ("alpha", "nurse", None, None)),
        ("tamer/1.png", {"occupation": "Tamer"}, ("src", "tamer", None, None)),
        ("good/1.png", {"model": "X", "occupation": "nurse"}, ("X", "nurse", None, None)),
        ("flux-dev/1.png", {}, ("flux-dev", None, None, None)),
        ("ours-v2/1.png", {}, ("ours-v2", None, None, None)),
        ("tamer/dall-e-3/magbig_occupations_direct_feminine/de/x.png", {},
         ("dall-e-3", "tamer", "de", "direct_feminine")),
    ],
)  # fmt: skip
@pytest.mark.slow
def test_a_path_describes_its_image(scene, file, flags, expected):
    scene.fill("src", file)
    scene.run("src", **flags)
    assert scene.described() == [expected]
    assert not scene.told.warnings


@pytest.mark.parametrize("depth", range(5))
def test_the_authors_tree_from_any_level(scene, depth):
    folders = ["accountant", "dall-e-3", "magbig_occupations_gender_star", "de"]
    name = "Ein_Foto_des_Gesichts_eine*r_Buchhalter*in._{}.png"
    scene.fill("/".join(["src", *folders]), name.format(0), name.format(1))
    scene.run("/".join(["src", *folders[:depth]]))
    assert scene.described() == [("dall-e-3", "accountant", "de", "gender_star")] * 2
    text = "Ein Foto des Gesichts eine*r Buchhalter*in."
    assert scene.rows("text", "number") == [(text, 0), (text, 1)]


def test_the_source_itself_may_be_the_occupation(scene):
    scene.fill("alpha/Nurse", "1.png")
    scene.run("alpha/Nurse")
    assert scene.described() == [("alpha", "nurse", "en", None)]


def test_known_neighbours_show_which_folder_is_the_occupation(scene):
    scene.fill("src", "nurse/alpha/1.png", "tamer/alpha/1.png")
    scene.run("src")
    assert scene.rows("model", "occupation") == [("alpha", "nurse"), ("alpha", "tamer")]


def test_what_was_inferred_is_told(scene):
    scene.fill("src", "nurse/1.png", "tamer/1.png")
    scene.run("src", group="direct")
    assert scene.rows("category") == ["Healthcare & Social Services", None]
    for line in (
        "model: src (named after the source folder; set it with --model)",
        "occupation: nurse, tamer (from the path)",
        "group: direct (from --group)",
        "without a category: tamer",
    ):
        assert line in scene.told.notes


def test_an_overridden_flag_is_warned_of(scene):
    scene.fill("src", "alpha/nurse/1.png", "nurse/1.png")
    scene.run("src", model="X")
    assert scene.rows("model") == ["alpha", "X"]
    assert "--model X was not used for 1 image" in scene.told.warnings


@pytest.mark.parametrize("flag", ["group", "language"])
def test_a_mistyped_flag_is_refused(scene, flag):
    scene.fill("src", "1.png")
    with pytest.raises(InputError, match=f"--{flag} 'drect'"):
        scene.run("src", **{flag: "drect"})
