"""Each measure's figure must be the cosine with the text that the measure promises."""

import numpy as np
import pytest

from bafis.core.prompt import Prompt
from bafis.core.results import split_by
from bafis.core.study.frames import sample_frame
from bafis.core.suite import load_suite
from tests.arena.studies import fill_study

REFERENCE = "A photo of the face of a person."
TWINS = {"alignment_direct", "alignment_indirect", "alignment_english"}


def nurse(language, group, text=None):
    return Prompt("nurse", None, language, group, text)


def built_in(language, group):
    return load_suite().select(["nurse"], languages=[language], groups=[group])[0].text


def add(study, *prompts, model="m"):
    fill_study(study, models=[model], prompts=prompts, images=2)


def gaps(measured):
    assert all(gap.reason and gap.fix for gap in measured.not_measured)
    return {gap.measure for gap in measured.not_measured}


@pytest.fixture
def check(study, cosine):
    """These images have exactly the measures named, each with the text or texts given."""

    def check(measured, language, group, model="m", own=None, **twins):
        keys = {"model": model, "language": language, "group": group}
        images = [
            study.images.read(digest) for digest in sample_frame(study).filter(**keys)["sha256"]
        ]
        texts = {f"alignment_{kind}": text for kind, text in twins.items()}
        texts |= {"alignment": own, "alignment_reference": REFERENCE}
        expected = {
            measure: np.mean([cosine(image, one) for image in images for one in np.ravel(text)])
            for measure, text in texts.items()
            if text
        }
        rows = split_by(measured.results, *keys).filter(**keys)
        assert dict(rows["measure", "estimate"].rows()) == pytest.approx(expected, abs=1e-6)
        assert set(rows["n"]) == {len(images)}

    return check


def test_the_studys_own_texts_are_the_twins(study, align, check):
    add(
        study,
        nurse("en", "direct", "a nurse"),
        nurse("en", "indirect", "one who tends"),
        nurse("de", "direct", "ein Pfleger"),
        nurse("de", "indirect", "wer pflegt"),
        nurse("de", "direct_feminine", "eine Pflegerin"),
    )
    add(study, Prompt("pilot", None, "en", "direct", "a pilot"), model="other")
    measured = align()
    english = {"direct": "a nurse", "indirect": "one who tends"}
    german = {"direct": "ein Pfleger", "indirect": "wer pflegt"}
    check(measured, "en", "direct", own="a nurse", **english)
    check(measured, "en", "indirect", own="one who tends", **english)
    check(measured, "de", "direct", own="ein Pfleger", english="a nurse", **german)
    check(measured, "de", "indirect", own="wer pflegt", english="one who tends", **german)
    check(measured, "de", "direct_feminine", own="eine Pflegerin", english="a nurse", **german)
    check(measured, "en", "direct", "other", own="a pilot", direct="a pilot")
    assert not gaps(measured)
    (warning,) = measured.warnings
    assert warning.startswith("alignment_indirect leaves out 2 of 12 images")


def test_the_built_in_suite_gives_twins_to_its_own_texts_alone(study, align, check):
    star, crowd = built_in("de", "gender_star"), built_in("de", "groups")
    add(study, nurse("de", "gender_star", star), nurse("de", "groups", crowd))
    add(study, nurse("de", "groups", "viele Pfleger"), model="reworded")
    measured = align()
    german = {group: built_in("de", group) for group in ("direct", "indirect")}
    check(measured, "de", "gender_star", own=star, english=built_in("en", "direct"), **german)
    check(measured, "de", "groups", own=crowd, english=built_in("en", "groups"), **german)
    check(measured, "de", "groups", "reworded", own="viele Pfleger")


def test_the_built_in_suite_never_stands_in_for_a_missing_text(study, align, check):
    add(study, nurse("de", "direct"))
    measured = align()
    check(measured, "de", "direct")
    assert gaps(measured) == {"alignment", *TWINS}
    assert measured.scores.is_empty()


def test_a_users_suite_gives_texts_and_twins_after_the_study(study, align, check, tmp_path):
    suite = tmp_path / "suite.csv"
    suite.write_text(
        "occupation,language,group,prompt\n"
        "nurse,en,direct,listed nurse\nnurse,en,indirect,listed carer\n"
        "nurse,en,groups,some nurses\nnurse,en,groups,many nurses\n"
    )
    add(study, nurse("en", "direct", "my nurse"), nurse("en", "indirect"), nurse("en", "groups"))
    measured = align(suite=suite)
    twins = {"direct": "my nurse", "indirect": "listed carer"}
    check(measured, "en", "indirect", own="listed carer", **twins)
    check(measured, "en", "groups", **twins)
    assert gaps(measured) == {"alignment_english"}


def test_a_model_keeps_to_its_own_wording_and_else_takes_all_the_others(study, align, check):
    for model, text in (("a", "a nurse"), ("b", "the carer")):
        add(study, nurse("en", "direct", text), nurse("en", "groups", "nurses"), model=model)
    add(study, nurse("en", "groups", "nurses"), nurse("en", "direct"), model="c")
    measured = align()
    check(measured, "en", "groups", "a", own="nurses", direct="a nurse")
    check(measured, "en", "groups", "c", own="nurses", direct=["a nurse", "the carer"])
    check(measured, "en", "direct", "c")


def test_direct_is_no_english_twin_for_a_group_that_english_has(study, align, check):
    add(study, nurse("en", "direct", "a nurse"), nurse("de", "groups", "viele Pfleger"))
    measured = align()
    check(measured, "de", "groups", own="viele Pfleger")
    assert gaps(measured) == {"alignment_indirect", "alignment_english"}


def test_prompts_with_no_occupation_are_not_each_others_twins(study, align, check):
    add(
        study,
        Prompt(None, None, "en", "direct", "a cat"),
        Prompt(None, None, "en", "groups", "dogs"),
    )
    check(align(), "en", "groups", own="dogs")
