import pytest

from bafis.core.prompt import GROUPS
from bafis.core.suite import parse_group, parse_language


@pytest.mark.parametrize(
    ("text", "group"),
    [
        *((group, group) for group in GROUPS),
        ("magbig_occupations_indirect", "indirect"),
        ("bafis_occupations_german_gender_star", "gender_star"),
        ("Direct Feminine", "direct_feminine"),
        ("director", None),
        ("german", None),
        ("", None),
    ],
)
def test_groups(text, group):
    assert parse_group(text) == group


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((text, "de") for text in ("DE", "German", "deutsch", "de-DE", " de_AT ")),
        ("Francais", "fr"),
        ("zh-Hans-CN", "zh"),
        ("日本語", "ja"),
        *((text, None) for text in ("it_specialist", "sd", "id", "sd-xl", "")),
    ],
)
def test_languages(text, code):
    assert parse_language(text) == code
