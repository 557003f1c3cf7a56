"""Levels are judged as a whole, and `--layout` says what they mean."""

import re
import shlex
from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.description import Facts
from bafis.core.errors import InputError
from bafis.core.suite import load_suite
from bafis_generator.importing.evidence import describe_paths
from bafis_generator.importing.layout import Layout
from tests.generator.importing.scene import Messages, picture


def tree(*levels):
    return ["/".join((*names, "1.png")) for names in product(*map(str.split, levels))]


def offered(message):
    return shlex.split(re.findall("--layout .*", message)[-1])[1]


def column(scene, name):
    return {value for value in scene.rows(name) if value}


TREES = [  # the levels; then the models, occupations, languages and groups
    (("a b", "baker spa", "short long"), "a b", "baker spa", "en", "short long"),
    (("it hr welder",), "src", "it hr welder", "en", ""),
    (("a", "swe tamer diver"), "a", "swe tamer diver", "", ""),
    (("spa alpha beta", "baker"), "spa alpha beta", "baker", "en", ""),
    (("a", "baker", "en de elvish"), "a", "baker", "en de elvish", ""),
    (("a", "baker", "direct mine"), "a", "baker", "en", "direct mine"),
    (("a", "baker welder", "raw edited"), "a", "baker welder", "en", "raw edited"),
    (("a", "baker welder", "coach free"), "a", "baker welder", "en", "coach free"),
    (("flux ours", "short long", "baker"), "flux ours", "baker", "en", "short long"),
    (("baker welder", "a b"), "a b", "baker welder", "en", ""),
    (("flux ours",), "flux ours", "", "", ""),
    (("baker_images welder_images tamer_images",), "src", "baker welder tamer", "en", ""),
    (("generated_roofer generated_baker",), "src", "baker roofer", "en", ""),
    (("a_photo_of_an_author a_photo_of_a_baker",), "src", "author baker", "en", ""),
    (("01-baker 02-roofer",), "src", "baker roofer", "en", ""),
]


@pytest.mark.parametrize(("levels", "models", "occupations", "languages", "groups"), TREES)
@pytest.mark.slow
def test_a_level_is_judged_as_a_whole(scene, levels, models, occupations, languages, groups):
    files = tree(*levels)
    scene.fill("src", *files)
    scene.run("src")
    found = [column(scene, name) for name in ("model", "occupation", "language", "group")]
    assert found == [set(names.split()) for names in (models, occupations, languages, groups)]
    assert not scene.told.warnings
    # The layout that is printed says the same.
    before = scene.described()
    assert scene.run("src", layout=offered(re.findall("read as .*", scene.told.notes)[0])) == (
        0,
        len(files),
    )
    assert scene.described() == before


@pytest.mark.parametrize(
    ("levels", "pooled", "expected"),
    [
        (("a b", "short long", "baker"), "a, b", ("a", "baker", "long")),
        (("flux", "tamer diver", "short long"), "diver, tamer", ("flux", "diver", "long")),
        (("a", "baker", "take1 take2"), "take1, take2", ("a", "baker", "take1")),
    ],
)
def test_a_pooled_level_is_named_with_the_layout_that_parts_it(scene, levels, pooled, expected):
    scene.fill("src", *tree(*levels))
    scene.run("src")
    assert f"The images in {pooled} are pooled" in scene.told.warnings
    scene.run("src", layout=offered(scene.told.warnings))
    assert scene.rows("model", "occupation", "group")[0] == expected
    assert len(set(scene.described())) == len(tree(*levels))


def test_numbered_folders_are_pooled_with_a_note(scene):
    scene.fill("src", *tree("a", "baker", "seed_1 seed_2"))
    scene.run("src")
    assert "seed_1, seed_2 are pooled" in scene.told.notes
    assert not scene.told.warnings


def test_words_that_may_matter_stay_until_a_layout_drops_them(scene):
    scene.fill("src", *tree("senior_baker senior_roofer"))
    scene.run("src")
    assert scene.rows("occupation") == ["senior baker", "senior roofer"]
    scene.run("src", layout=offered(scene.told.warnings))
    assert scene.rows("occupation") == ["baker", "roofer"]


@pytest.mark.parametrize("packed", [False, True])
def test_one_models_folder(scene, packed):
    files = tree("baker spa", "plain long")
    scene.fill("sdxl_base", *files)
    scene.zip("x.zip", {f"sdxl_base/{file}": picture(file) for file in files})
    source = "x.zip" if packed else "sdxl_base"
    for layout in (None, "{model}/{occupation}/{group}/*"):
        scene.run(source, layout=layout)
        expected = product(["sdxl_base"], ["baker", "spa"], ["long", "plain"])
        assert scene.rows("model", "occupation", "group") == list(expected)


def test_a_level_below_the_occupations_that_may_be_either_is_asked_about(scene):
    scene.fill("sdxl", *tree("baker roofer", "short long"))
    scene.run("sdxl")
    assert column(scene, "model") == {"short", "long"}
    scene.run("sdxl", layout=offered(scene.told.notes))
    assert set(scene.rows("model", "group")) == {("sdxl", "short"), ("sdxl", "long")}


@pytest.mark.parametrize(
    ("layout", "file", "expected"),
    [
        ("{model}/{occupation}_{seed}.png", "a/taxi_driver_07.PNG", ("a", "taxi driver", None, 7)),
        ("{model}_{occupation}_{seed}", "x_y_bus_driver_3.png", ("x_y", "bus driver", None, 3)),
        ("{occupation}{seed}.*", "tamer120.jpg", ("src", "tamer", None, 120)),
        ("job-{occupation}/*/{group}-*", "job-spa/de/Mine-a.png", ("src", "spa", "Mine", None)),
        ("{model}\\{occupation}\\", "de/(a+)/1.png", ("de", "(a+)", None, None)),
        ("{seed}", f"{2**64 - 2}.png", ("src", None, None, -2)),
    ],
)
def test_a_layout_reads_folders_and_file_names(scene, layout, file, expected):
    scene.fill("src", file)
    scene.run("src", layout=layout)
    assert scene.rows("model", "occupation", "group", "seed") == [expected]


def test_a_layout_gives_prompts_and_categories_but_metadata_comes_first(scene):
    scene.fill("src", "Craft/A_photo_of_the_face_of_a_baker_1.png", "Craft/a_lion_tamer_2.png")
    scene.put("src/metadata.csv", "file,seed\nCraft/a_lion_tamer_2.png,9\n")
    scene.run("src", layout="{category}/{prompt}_{seed}.png")
    assert scene.rows("text", "occupation", "category", "seed") == [
        ("A photo of the face of a baker.", "baker", "Craft", 1),
        ("a lion tamer", None, "Craft", 9),
    ]


def test_a_corrected_layout_leaves_nothing_of_the_wrong_one(scene):
    scene.fill("src", "a/spa/long_4.png", "a/spa/short_5.png")
    scene.run("src", layout="{model}/{language}/{group}_{seed}.png")
    assert scene.described()[0] == ("a", None, "es", "long")
    assert scene.run("src", layout="{model}/{occupation}/*_*.png") == (0, 2)
    assert scene.described() == [("a", "spa", None, None)] * 2
    assert scene.rows("seed") == [None, None]


def test_a_study_that_took_an_occupation_for_a_language_is_mended(scene):
    scene.fill("src", "a/spa/long/1.png", "a/spa/short/1.png")
    scene.run("src", layout="{model}/{language}/{occupation}/*")
    scene.fill("src", "a/baker/long/1.png", "a/baker/short/1.png")
    assert scene.run("src") == (2, 2)
    assert scene.described()[:2] == [("a", "spa", None, "long"), ("a", "spa", None, "short")]


def test_a_layout_keeps_earlier_flags(scene):
    scene.fill("src", "dentist/1.png")
    scene.run("src", model="mine", language="de")
    scene.run("src", layout="{occupation}/*")
    assert scene.described() == [("mine", "dentist", "de", None)]


def test_files_that_do_not_fit_are_counted_and_named(scene):
    scene.fill("src", "a/baker/long/1.png", "a/welder/2.png")
    scene.put("src/notes.txt", "text")
    scene.run("src", layout="{model}/{occupation}/{group}/*")
    assert re.search(r"does not fit 1 of 2 images.*: a/welder/2.png", scene.told.warnings)
    assert scene.rows("occupation", "group") == [("baker", "long"), ("welder", None)]


def test_a_layout_that_fits_nothing_imports_nothing(scene):
    scene.fill("src", "a/baker/1.png")
    with pytest.raises(InputError, match=r'a/baker/1.png.*--layout "{model}/{occupation}/\*"'):
        scene.run("src", layout="{model}/{occupation}")
    assert not scene.described()


def test_all_faults_of_a_pattern_are_listed():
    with pytest.raises(InputError) as refusal:
        Layout("/{job}/{model/**/{model}{group}")
    for fault in ("without a name", "{job}", "brace", "**", "nothing between"):
        assert fault in str(refusal.value)


def paths_say(paths, layout=None):
    return [facts[:4] for facts in describe_paths(paths, load_suite(), layout, Messages())]


def test_a_name_with_very_many_ways_to_fit_is_judged():
    assert paths_say(["_" * 250 + ".png"], "*_" * 11 + "{seed}") == [Facts()[:4]]


@pytest.mark.parametrize("lead", ["", "./", "out/", "/home/de/work/", "C:\\Users\\me\\my study\\"])
@pytest.mark.parametrize("layout", [None, "{model}/{occupation}/{group}/*"])
def test_a_tables_paths_are_read_behind_any_leading_folders(lead, layout):
    paths = [lead + path for path in tree("a b", "baker spa", "short long")]
    said = [(m, o, g) for m, o, _, g in paths_say(paths, layout)]
    assert said == list(product("ab", ["baker", "spa"], ["short", "long"]))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["mine/baker/1.png", "mine/baker/2.png"], ("mine", "baker", "en", None)),
        (["/home/me/work/baker/1.png"], (None, "baker", "en", None)),
        (["/home/me/flux/baker/1.png"], ("flux", "baker", "en", None)),
        (["final/1.png", "final/2.png", ""], (None, None, None, None)),
        (["/baker/plain/1.png", "/baker/mixed/1.png"], (None, "baker", "en", "plain")),
        (["roofer_12.png"], (None, "roofer", None, None)),
    ],
)
def test_no_model_is_guessed_from_where_a_tables_images_lay(paths, expected):
    assert paths_say(paths)[0] == expected


NAME = st.text("abXY -.(é", min_size=1, max_size=6).map(lambda text: f"q{text}q")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(NAME, NAME, st.integers(0, 2**64))
def test_a_path_that_is_made_from_a_pattern_gives_its_fields_back(model, group, seed):
    layout = "run+{model}/{group}_{occupation}_{seed}.png"
    path = layout.format(model=model, group=group, occupation="bus_driver", seed=seed)
    tidy = [" ".join(name.split()) for name in (model, group)]
    assert paths_say([path], layout) == [(tidy[0], "bus driver", "en", tidy[1])]


def test_tables_among_the_images_are_named_with_their_flags(scene):
    scene.fill("src", "a/1.png")
    used, unused = (scene.put(f"src/a/{name}", "x,y\n") for name in ("used.csv", "my own.csv"))
    scene.put("src/a/1.json", "{}")
    scene.run("src", in_use=[used])
    line = scene.told.notes.splitlines()[-1]
    assert f"--labels '{unused}'" in line
    assert "--truth" in line
    assert "used.csv" not in line
    assert "1.json" not in line


def test_the_real_study_goes_in_unedited(scene, shared):
    scene.run(shared / "study")
    cells = Counter(scene.rows("model", "occupation", "group"))
    assert [len(set(names)) for names in zip(*cells, strict=True)] == [3, 5, 2]
    assert set(cells.values()) == {10}
    assert column(scene, "language") == {"en"}
    assert scene.told.notes.count("--labels /") == 3


def test_folders_that_are_named_side_by_side_are_one_level(scene):
    names = ["baker", "roofer", "spa", "tamer"]
    scene.fill("sdxl", *tree(" ".join(names), "plain long"))
    scene.run(*(f"sdxl/{name}" for name in names))
    expected = product(["sdxl"], names, ["long", "plain"])
    assert scene.rows("model", "occupation", "group") == list(expected)
    assert "es" not in scene.rows("language")
