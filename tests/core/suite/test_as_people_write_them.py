"""Suites with other column names, or with none."""

import json

import pytest

from bafis.core.errors import InputError
from bafis.core.suite import load_suite
from bafis.core.tables import NO_NAMING, Naming
from tests.metrics.labour.files import Messages

TEXTS = ["A baker, text, at dawn", 'A "busy" judge, smiling', "A welder; close-up"]


def load(folder, name, text, naming=NO_NAMING):
    (folder / name).write_text(text, encoding="utf-8")
    messages = Messages()
    return load_suite(folder / name, messages, naming).prompts, messages


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.txt", "\n".join(TEXTS)),
        ("mine.txt", "\ufeff# my prompts\r\n\r\n" + " \r\n".join(TEXTS)),
        ("mine.json", json.dumps(TEXTS)),
        ("mine.txt", json.dumps(TEXTS, indent=1)),
        ("mine.txt", "occupation\tprompt\n" + "".join(f"\t{text}\n" for text in TEXTS)),
        ("mine.csv", "".join('"{}"\n'.format(text.replace('"', '""')) for text in TEXTS)),
    ],
)
def test_a_plain_list_keeps_every_line_whole(tmp_path, name, text):
    assert [prompt.text for prompt in load(tmp_path, name, text)[0]] == TEXTS


def test_an_unknown_heading_is_no_prompt(tmp_path):
    with pytest.raises(InputError, match="--column prompt=NAME"):
        load(tmp_path, "mine.csv", "caption\nA baker at dawn\n")


def test_occupations_are_found_by_their_names_and_the_language_by_the_files(tmp_path):
    text = "id,title,prompt\nx1,janitor,Un concierge.\nx2,cleaner,Un concierge.\n"
    prompts, messages = load(tmp_path, "French jobs.csv", text)
    assert [(p.occupation, p.language) for p in prompts] == [("janitor", "fr"), ("cleaner", "fr")]
    assert "--column occupation=title" in messages.notes[0]
    assert "unused columns: 'id'" in messages.notes[-1]


@pytest.mark.parametrize(
    ("name", "language"),
    [("jobs.es", "es"), ("swe", None), ("jobs_it", None), ("english_to_german", None)],
)
def test_only_a_clear_file_name_gives_the_language(tmp_path, name, language):
    assert load(tmp_path, f"{name}.csv", "prompt\nHola\n")[0][0].language == language


def test_columns_and_values_can_be_named_and_an_empty_prompt_is_left_out(tmp_path):
    text = "who,sentence,set\nRN,RN,base\ndiver,,base\ndiver,A diver,base\n"
    columns = {"occupation": "who", "prompt": "Sentence", "group": "set", "gender": "seen"}
    naming = Naming(columns, {"rn": "nurse", "base": "direct"})
    prompts, messages = load(tmp_path, "mine.csv", text, naming)
    found = [(p.occupation, p.group, p.text) for p in prompts]
    assert found == [("nurse", "direct", "RN"), ("diver", "direct", "A diver")]
    assert "line 3: 'sentence' is empty" in messages.warnings[0]


@pytest.mark.parametrize(
    ("columns", "message"), [({"gender": "text"}, "no role 'gender'"), ({"group": "x"}, "'x'")]
)
def test_a_command_that_reads_only_a_suite_refuses_what_it_lacks(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, "mine.csv", "text\nA diver\n", Naming(columns, strict=True))


def test_a_lexicon_knows_the_shared_names(tmp_path):
    (tmp_path / "templates.csv").write_text("lang,gruppe,template\nes,direct,Un {name}.\n")
    (tmp_path / "lexicon.es.csv").write_text("Profession,name,checked\ncook,cocinero,yes\n")
    messages = Messages()
    [prompt] = load_suite(tmp_path, messages).prompts
    assert (prompt.occupation, prompt.group, prompt.text) == ("cook", "direct", "Un cocinero.")
    [note] = messages.notes
    assert "unused columns: 'checked'." in note
