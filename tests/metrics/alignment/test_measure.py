import shutil

import pytest

from bafis.core.errors import InputError
from bafis.core.measured import SCORE_SCHEMA
from bafis.core.prompt import Prompt
from bafis.core.results import RESULT_SCHEMA, split_by
from bafis.core.study.frames import sample_frame
from bafis_metrics.measures.alignment import stored_alignment
from tests.arena.studies import fill_study, tiny_picture


def copy_of(folder, to):
    return f"hf:{shutil.copytree(folder, to)}"


def test_every_image_has_its_own_score_and_every_row_its_instrument(study, align, cosine):
    fill_study(study, models=["a", "b"], occupations=2, images=3)
    measured = align()
    expected = {
        (image, text): cosine(study.images.read(image), text)
        for image, text in sample_frame(study)["sha256", "prompt"].rows()
    }
    scores = measured.scores.filter(measure="alignment", instrument="tiny")
    assert scores.schema == SCORE_SCHEMA
    assert len(measured.scores) == 24
    found = {(image, text): score for *_, image, text, score in scores.rows()}
    assert found == pytest.approx(expected, abs=1e-6)
    results = measured.results
    assert results.schema == RESULT_SCHEMA
    assert set(results["instrument"]) == {used.name for used in measured.instruments} == {"tiny"}
    assert (results["low"] < results["high"]).all(ignore_nulls=False)
    wide, narrow = (split_by(r, "model")["high"] for r in (align(generalise=True).results, results))
    assert (wide >= narrow).all()
    assert (wide > narrow).any()


def test_a_rerun_loads_no_network_and_a_new_prompt_costs_no_image_pass(
    study, align, work, tmp_path
):
    fill_study(study, models=["a"], languages=["en"], occupations=1)
    first = align()
    assert ("Embedding", 4, "images") in work.steps
    assert align().results.equals(first.results)
    assert work.steps == []
    suite = tmp_path / "suite.csv"
    suite.write_text("occupation,language,group,prompt\nnurse,en,indirect,one who tends\n")
    assert "alignment_indirect" in align(suite=suite).results["measure"]
    assert [step for step in work.steps if step[0] == "Embedding"] == [("Embedding", 1, "texts")]


def test_a_study_with_no_images_loads_no_network(align, work):
    measured = align()
    assert [gap.measure for gap in measured.not_measured] == ["alignment"]
    assert measured.results.is_empty()
    assert work.steps == []


def test_unreadable_images_are_left_out_and_counted(study, align, work, monkeypatch):
    fill_study(study, models=["a"], languages=["en"], occupations=1)
    files = {image: study.images.read(image) for image in sample_frame(study)["sha256"]}
    monkeypatch.setattr(type(study.images), "read", lambda store, image: b"")
    assert align().not_measured[-1].reason == "No image can be read."
    assert work.steps == []
    monkeypatch.setattr(type(study.images), "read", (files | {min(files): b""}).get)
    measured = align()
    assert set(measured.results["n"]) == {3}
    assert "can't be read: 1." in measured.warnings[-1]


def test_one_encoder_goes_on_when_another_is_unavailable(study, align, tiny_folder, tmp_path):
    fill_study(study, models=["a"], occupations=1)
    broken = copy_of(tiny_folder, tmp_path / "broken")
    (tmp_path / "broken" / "model.safetensors").write_bytes(b"cut short")
    measured = align([broken, f"hf:{tiny_folder}", f"hf:{tiny_folder}"])
    gap = measured.not_measured[-1]
    assert gap.measure == "alignment (broken)"
    assert "can't be loaded" in gap.reason
    assert gap.fix
    assert measured.results.equals(align().results)
    assert [used.name for used in measured.instruments] == ["tiny"]


def test_encoders_that_cannot_serve_are_refused_before_any_work(
    study, align, work, tiny_folder, tmp_path
):
    fill_study(study, models=["a"], occupations=1)
    namesake = copy_of(tiny_folder, tmp_path / "tiny")
    for name, reason in (("dinov2", "reads no text"), ("clop", "no encoder"), (namesake, "both")):
        with pytest.raises(InputError, match=reason):
            align([f"hf:{tiny_folder}", name])
        assert work.steps == []


def test_clip_is_warned_of_only_when_it_reads_another_language(study, align, tiny_folder, tmp_path):
    encoders = [copy_of(tiny_folder, tmp_path / "tiny-clip"), f"hf:{tiny_folder}"]

    def warnings_after(prompt):
        fill_study(study, models=["a"], prompts=[prompt], images=1)
        return [warning for warning in align(encoders).warnings if "badly" in warning]

    assert warnings_after(Prompt("nurse", None, "en", "direct", "a nurse")) == []
    assert warnings_after(Prompt("nurse", None, "fr", "direct", None)) == []
    (warning,) = warnings_after(Prompt("nurse", None, "de", "direct", "ein Pfleger"))
    assert warning.startswith("tiny-clip reads languages other than English badly")
    assert "for de measures" in warning


def test_a_text_that_is_cut_is_warned_of(study, align):
    fill_study(study, models=["a"], prompts=[Prompt(text="a very long prompt " * 20)], images=1)
    assert any("1 text was cut" in warning for warning in align().warnings)


def test_copies_count_once_within_a_model_and_prompt(study, align, cosine, tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.png").write_bytes(tiny_picture(number))
    pictures = [tmp_path / f"{number}.png" for number in (0, 0, 0, 0, 1)]
    prompts = [Prompt(text="a nurse"), Prompt(text="a baker")]
    fill_study(study, models=["a", "b"], prompts=prompts, images=5, pictures=pictures)
    measured = align()
    rows = split_by(measured.results.filter(measure="alignment"), "model")
    scores = [cosine(tiny_picture(number), one.text) for number in (0, 1) for one in prompts]
    assert rows["n"].to_list() == [4, 4]
    assert rows["estimate"].to_list() == pytest.approx([sum(scores) / 4] * 2, abs=1e-6)
    assert len(stored_alignment(study, sample_frame(study), measured.instruments[0])) == 8
