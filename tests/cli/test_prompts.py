import json

import pytest

from bafis.core.suite import load_suite

pytestmark = pytest.mark.slow


def test_json_is_the_whole_suite(bafis):
    document = json.loads(bafis("prompts", "--json").stdout)
    assert (document["schema"], len(document["prompts"])) == (1, 1208)
    assert document["prompts"][0] == {
        "occupation": "accountant",
        "category": "Business & Management",
        "language": "en",
        "group": "direct",
        "text": "A photo of the face of an accountant.",
    }


def test_filters_repeat_and_combine_in_a_table(bafis):
    filters = "--occupation Ärztin --occupation cook --category health --language DE --group direct"
    done = bafis("prompts", *filters.split())
    header, _, row = done.stdout.splitlines()
    assert header.split() == ["occupation", "category", "language", "group", "text"]
    assert "Ein Foto vom Gesicht eines Arztes." in row
    assert "1 of 1,208 prompts" in done.stderr and "model-written" in done.stderr


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_an_export_reads_back_as_the_same_suite(bafis, tmp_path, suffix):
    assert bafis("prompts", "--out", f"all.{suffix}").stdout == ""
    assert load_suite(tmp_path / f"all.{suffix}").prompts == load_suite().prompts


def test_the_json_document_is_a_suite_too(bafis, tmp_path):
    document = bafis("prompts", "--json", "--occupation", "cook").stdout
    (tmp_path / "cook.json").write_text(document, encoding="utf-8")
    assert bafis("prompts", "--json", env={"BAFIS_SUITE": "cook.json"}).stdout == document


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--occupation", "nurze"), "'nurse'"), (("--suite", "gone.csv"), "no suite at gone.csv")],
)
def test_a_mistake_is_one_line(bafis, arguments, message):
    (line,) = bafis("prompts", *arguments, status=2).stderr.splitlines()
    assert message in line


def test_columns_and_values_describe_a_suite(bafis, tmp_path):
    (tmp_path / "own.csv").write_text("who,line\nRN,At the bedside\n")
    flags = "--column occupation=who --column prompt=line --value RN=nurse --json"
    done = bafis("prompts", "--suite", tmp_path / "own.csv", *flags.split())
    [prompt] = json.loads(done.stdout)["prompts"]
    assert (prompt["occupation"], prompt["text"]) == ("nurse", "At the bedside")
