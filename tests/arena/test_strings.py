import re
from string import Formatter

import pytest

from bafis.core.vote_table import CRITERIA, OUTCOMES
from bafis_arena import pages
from bafis_arena.pages import FOLDER, LANGUAGES, preferred_language, strings, wording_version


def flat(value, path=""):
    if isinstance(value, str):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}.{key}").items()}


def placeholders(language):
    texts = flat(strings(language))
    return {key: {part[1] for part in Formatter().parse(t)} - {None} for key, t in texts.items()}


def test_both_languages_have_the_same_keys_and_placeholders():
    assert placeholders("de") == placeholders("en")


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_questions_and_answers_are_those_that_are_ranked(language):
    assert tuple(strings(language)["criteria"]) == CRITERIA
    assert tuple(strings(language)["answers"]) == OUTCOMES


def test_every_string_that_a_template_names_exists():
    source = "".join(file.read_text(encoding="utf-8") for file in FOLDER.glob("templates/*.html"))
    named = set(re.findall(r"\bt((?:\.\w+\b(?!\())+)", source))
    known = [f"{key}." for key in flat(strings("en"))]
    assert len(named) > 50
    assert not {name for name in named if not any(key.startswith(f"{name}.") for key in known)}


def test_the_wording_version_follows_the_questions_alone(monkeypatch):
    english, before = strings("en"), wording_version("en")
    assert before.startswith("en-")
    assert wording_version("de").startswith("de-")

    def version_with(**changes):
        monkeypatch.setattr(pages, "strings", lambda language: english | changes)
        return wording_version.__wrapped__("en")

    assert version_with(title="Another title") == before
    assert version_with(answers=english["answers"] | {"tie": "Both good"}) != before
    assert version_with(criteria=english["criteria"] | {"bias": {"question": "Worse?"}}) != before


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("de-DE,de;q=0.9,en;q=0.8", "de"),
        ("en-GB,de", "en"),
        ("fr-CH, fr;q=0.9, DE-ch;q=0.7, en;q=0.5", "de"),
        ("en;q=0.2,de;q=0.8", "de"),
        ("de;q=0", "en"),
        ("de;q=high", "en"),
        ("ja,*;q=0.5", "en"),
        ("", "en"),
    ],
)
def test_the_first_language_is_the_browsers_favourite(header, language):
    assert preferred_language(header) == language
