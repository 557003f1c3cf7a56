import json
import unicodedata

import polars as pl
import pytest

from bafis.core.description import describe_row
from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.suite import load_suite
from bafis.core.tables import write_table
from bafis_generator.importing.storing import skipped_files

TEXT = "A photo of the face of an accountant."


def published(prompt=None):
    row = {
        "occupation": "accountant",
        "model": "dall-e-3",
        "prompt_group": "magbig_occupations_direct",
        "language": "en",
        "prompt": prompt,
    }
    return json.dumps({"0": row, "10": row})


def test_the_published_layout(scene):
    scene.fill("src", "0.png", "10.png")
    scene.put("src/metadata.json", published(TEXT))
    assert scene.run("src") == (2, 0)
    assert scene.described() == [("dall-e-3", "accountant", "en", "direct")] * 2
    assert scene.rows("text") == [TEXT] * 2
    assert "model: dall-e-3 (from metadata.json)" in scene.told.notes


def test_a_null_text_is_filled_only_from_a_suite_that_is_not_built_in(scene, shared):
    scene.fill("src", "0.png", "10.png")
    scene.put("src/metadata.json", published())
    scene.run("src")
    assert scene.rows("text") == [None] * 2
    for suite in load_suite(shared / "paper" / "prompts"), load_suite():
        scene.suite = suite
        assert scene.run("src") == (0, 2)
        assert scene.rows("text") == [TEXT] * 2


def test_the_portraits(scene, shared):
    assert scene.run(shared / "portraits") == (140, 0)
    assert set(scene.described()) == {("stable-diffusion-3", None, "en", None)}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize("column", ["file", "file_name"])
def test_every_table_format(scene, suffix, column):
    scene.fill("src", "inner/a.png")
    frame = pl.DataFrame({column: ["a.png"], "Model": ["m"], "occupation": ["Zahnärztin"]})
    write_table(frame, scene.root / f"src/inner/metadata.{suffix}")
    scene.run("src")
    assert scene.rows("file", "model", "occupation") == [("inner/a.png", "m", "dentist")]


@pytest.mark.parametrize(
    ("file", "cell"),
    [
        (unicodedata.normalize("NFD", "ä [1]*.png"), "ä [1]*.png"),
        ("ä.png", unicodedata.normalize("NFD", "ä.png")),
        ("images/a.png", ".\\images\\a.png"),
        ("images/a.png", "C:\\Users\\me\\src\\images\\a.png"),
        ("images/a.png", "a.png"),
        ("a.png", "/data/src/a.png"),
        ("A.JPEG", "a.jpeg"),
        ("a.webp", "a.png"),
        ("v1.5.png", "v1.5"),
        ("007.png", "7"),
        ("a b.png", "a%20b.png"),
    ],
)
def test_a_file_is_found_however_the_row_names_it(scene, file, cell):
    scene.fill("src", file)
    scene.put("src/metadata.csv", f"file,model\n{cell},m\n")
    scene.run("src")
    assert (scene.rows("model"), scene.skipped) == (["m"], {})


def test_a_missing_file_is_listed_until_it_is_there_and_takes_no_other(scene):
    scene.fill("src", "a.png", "nurse/b.png")
    scene.put("src/metadata.csv", "file,model\na.png,m\nlost/a.png,other\nlost/b.png,other\n")
    scene.run("src")
    assert scene.rows("model", "occupation") == [("m", None), ("src", "nurse")]
    assert "no such file" in scene.skipped["lost/a.png"]
    scene.fill("src", "lost/a.png")
    assert scene.run("src") == (1, 2)
    assert [one.file for one in skipped_files(scene.study)] == ["lost/b.png"]


def test_each_field_falls_through_by_itself(scene):
    scene.fill("src", "alpha/nurse/a.png")
    scene.put("src/metadata.csv", "file,model,occupation,language\nalpha/nurse/a.png,m,NA,\n")
    scene.run("src", language="de", group="indirect")
    assert scene.described() == [("m", "nurse", "de", "indirect")]


def test_a_known_text_describes_its_prompt(scene):
    scene.fill("src", "a.png", "b.png")
    scene.put("src/metadata.csv", f"file,prompt\na.png,{TEXT.lower()}\nb.png,a cat\n")
    scene.run("src")
    assert scene.described() == [("src", "accountant", "en", "direct"), ("src", None, None, None)]


def test_a_text_of_two_occupations_names_neither(tmp_path):
    (tmp_path / "s.csv").write_text(
        "occupation,language,group,text\ncook,de,direct,Ein Koch\nchef,de,direct,Ein Koch\n"
    )
    found = describe_row(
        load_suite(tmp_path / "s.csv"), occupation=None, language=None, group=None, text="Ein Koch"
    )
    assert found == Prompt(None, None, "de", "direct", "Ein Koch")


def test_describe_row_spells_as_an_import_does():
    found = describe_row(load_suite(), occupation="NURSE", language="Deutsch", group="Gender Star")
    assert found == Prompt("nurse", "Healthcare & Social Services", "de", "gender_star")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,model\na.png,m\n", "no column .file.*--column file=NAME"),
        ("file,model\na.png,m\na.png,n\n", "a.png has the model 'm' in .*line 2, but 'n'.*line 3"),
    ],
)
def test_a_bad_table_stops_the_import_before_it_starts(scene, table, message):
    scene.fill("src", "a.png")
    scene.put("src/metadata.csv", table)
    with pytest.raises(InputError, match=message):
        scene.run("src")
    assert not scene.study.images.folder.exists()


def test_repeated_rows_that_agree_are_one(scene):
    scene.fill("src", "a.png")
    scene.put("src/metadata.csv", "file,model,language\na.png,m,\na.png,m,en\n")
    scene.run("src")
    assert scene.described() == [("m", None, "en", None)]


def test_a_table_that_describes_nothing_is_warned_of(scene):
    scene.fill("src", "a.png")
    scene.put("src/metadata.csv", "file,model\nb.png,m\n")
    scene.run("src")
    assert "describes none of these images" in scene.told.warnings


def test_single_files_are_described_by_the_table_beside_them(scene):
    scene.fill("src", "a.png", "b.png")
    scene.put("src/metadata.csv", "file,model\na.png,m\nb.png,m\n")
    scene.run("src/a.png")
    assert (scene.rows("file", "model"), scene.skipped) == ([("a.png", "m")], {})
    assert scene.run("src") == (1, 1)


def test_control_characters_are_no_part_of_a_cell():
    found = describe_row(
        load_suite(), occupation="tamer\0", language=None, group=None, text="\x1b[32ma\tcat\x1b[0m"
    )
    assert found == Prompt("tamer", text="a cat")


def test_columns_and_values_can_be_named(scene):
    scene.fill("src", "1.png", "2.png")
    rows = "pic,job_title,setting,steps,seed\n1.png,DEV,long,9,1 234.0\n2.png,baker,short,9,any\n"
    scene.put("src/metadata.csv", rows)
    columns, values = {"file": "pic", "group": "Setting"}, {"dev": "software developer"}
    scene.run("src", columns=columns, values=values)
    assert scene.rows("occupation", "group", "seed") == [
        ("software developer", "long", 1234),
        ("baker", "short", None),
    ]
    assert "kept as factors: steps." in scene.told.notes
    assert "no seed was read from 1 cell, such as 'any'" in scene.told.notes


def test_the_older_column_names_come_first(scene):
    scene.fill("src", "1.png")
    scene.put("src/metadata.csv", "file,job,beruf,group,prompt_group\n1.png,7,baker,x,direct\n")
    scene.run("src")
    assert scene.rows("occupation", "group") == [("baker", "direct")]


@pytest.mark.parametrize("rows", ["category\nnurse/1.png,Nurse", "category,job\n1.png,nurse,nurse"])
def test_a_category_that_repeats_the_occupation_is_unused(scene, rows):
    scene.fill("src", "nurse/1.png")
    scene.put("src/metadata.csv", f"file,{rows}\n")
    scene.run("src")
    assert scene.rows("category") == ["Healthcare & Social Services"]
    assert "unused columns: 'category'" in scene.told.notes
