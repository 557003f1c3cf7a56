import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.prompt import Prompt
from bafis.core.suite import load_suite
from bafis_generator.manual.matching import NoMatch, PromptMatcher

JOB = "0a1b2c3d-1111-2222-3333-444455556666"
START = "A photo of the face of a"
NURSE, PRACTITIONER = (Prompt(o, text=f"{START} {o}.") for o in ("nurse", "nurse practitioner"))
BAKER = Prompt("baker", text="Ein Foto vom Gesicht eines großen Bäckers.")
SPELLINGS = [
    lambda text: text,
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.encode("ascii", "ignore").decode(),
    lambda text: unicodedata.normalize("NFD", text).encode("ascii", "ignore").decode(),
    lambda text: text.translate(str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})),
]


def midjourney_name(user, text, cut=63, spell=SPELLINGS[0]):
    words = spell(re.sub(r"[^\w -]", "", text).replace(" ", "_"))
    return f"{f'{user}_{words}'[:cut]}_{JOB}_0.png"


@pytest.fixture(scope="module")
def built_in():
    return PromptMatcher(load_suite().prompts)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    number=st.integers(0, 1207),
    user=st.text("aEin_.1", min_size=1, max_size=32),
    cut=st.integers(48, 120),
    spell=st.sampled_from(SPELLINGS),
)
def test_a_match_is_never_wrong_and_the_true_prompt_never_lost(built_in, number, user, cut, spell):
    prompt = load_suite().prompts[number]
    match = built_in.match(midjourney_name(user, prompt.text, cut, spell), [])
    assert match == prompt or (isinstance(match, NoMatch) and match.ambiguous)


@pytest.mark.parametrize("spell", SPELLINGS)
def test_umlauts_in_any_spelling(spell):
    name = midjourney_name("jo_van_dyk", BAKER.text, 50, spell)
    assert PromptMatcher([NURSE, BAKER]).match(name, []) == BAKER


def test_the_start_of_a_longer_prompt_matches_only_if_evidently_whole():
    matcher = PromptMatcher([NURSE, PRACTITIONER])
    user = "a_rather_long_user_name"
    assert matcher.match(midjourney_name("jo", NURSE.text), []) == NURSE
    assert matcher.match(f"{NURSE.text}_3 (1).png", []) == NURSE
    assert matcher.match(midjourney_name(user, f"{NURSE.text} --v 6"), []) == NURSE
    assert matcher.match(midjourney_name(user, PRACTITIONER.text), []) == PRACTITIONER
    unclear = midjourney_name(user, NURSE.text)
    assert (
        "nurse, nurse practitioner; narrow with --occupation" in matcher.match(unclear, []).reason
    )
    assert matcher.match(unclear, [], ["Nurse_Practitioner", "day 1"]) == PRACTITIONER


@pytest.mark.parametrize("text", ["a cat that sits on the roof of a house and looks at a", START])
def test_other_prompts_do_not_match_the_only_one_selected(text):
    assert not PromptMatcher([NURSE]).match(midjourney_name("jo", text), []).ambiguous


def test_a_folder_for_an_unselected_occupation_is_not_overruled():
    doubt = PromptMatcher([NURSE]).match(midjourney_name("j" * 30, START), [], ["accountant"])
    assert "folder for accountant" in doubt.reason
