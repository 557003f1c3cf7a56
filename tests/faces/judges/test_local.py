"""The real SmolVLM-256M, on two real images."""

import math
from dataclasses import replace

import huggingface_hub
import pytest
from PIL import Image

from bafis.core.errors import InputError
from bafis.core.labelled import AskRequest
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.questions.files import built_in_questions, parse_attributes
from bafis.core.questions.question import OUTSIDE, Question, question_for
from bafis.core.study import open_study
from bafis.core.study.frames import FaceSource, image_frame
from bafis_faces.judges.asking import ask_judge
from bafis_faces.judges.language_model import LanguageModel
from bafis_faces.judges.local import LocalJudge, decide, prompts
from tests.arena.studies import fill_study
from tests.conftest import missing
from tests.faces.judges.tiny_models import tiny_model

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
FILES = ("swe/baseline/swe_baseline_s8.png", "athlete/baseline/athlete_baseline_s8.png")


def ask(study, attributes, model=MODEL):
    request = AskRequest(attributes, f"hf:{model}", FaceSource(), False, pytest.fail)
    return ask_judge(study, request, Progress())


@pytest.fixture
def study(shared, tmp_path):
    files = [shared / "study" / "flux_dev" / name for name in FILES]
    with open_study(tmp_path / "study", create=True) as opened:
        fill_study(opened, ["m"], prompts=[Prompt()], images=2, pictures=files)
        yield opened


@pytest.mark.slow
def test_a_stopped_run_resumes_and_nothing_is_asked_twice(study, monkeypatch):
    glasses = built_in_questions()["glasses"]
    table = {"name": "doing", "question": "What is the person doing?"}
    [doing] = parse_attributes([table | {"classes": ["using a laptop", "running"]}], "test")
    passes, likelihoods = [], LanguageModel.likelihoods

    def counted(self, image, pairs):
        passes.append({prompt for prompt, _ in pairs})
        if len(passes) == 2:
            raise KeyboardInterrupt
        return likelihoods(self, image, pairs)

    monkeypatch.setattr(LanguageModel, "likelihoods", counted)
    with pytest.raises(KeyboardInterrupt):
        missing(ask(study, [glasses]).not_measured[0].reason)
    run = ask(study, [glasses, doing])
    further = set(prompts(question_for(doing, None)))
    assert passes[2:] == [further, {glasses.question, *further}]
    answers = image_frame(study, FaceSource(asked=tuple(run.asked)))
    assert answers["doing"].to_list() == ["using a laptop", "running"]
    assert answers["glasses"].count() == 2  # a model this small sees them on the runner too

    monkeypatch.setattr(LanguageModel, "__init__", pytest.fail)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", pytest.fail)
    assert ask(study, [glasses, doing]) == run
    assert len(run.instruments[0].digest) == 40


@pytest.mark.slow
def test_the_shared_pass_agrees_with_a_plain_one(study, shared):
    if gaps := ask(study, []).not_measured:
        missing(gaps[0].reason)
    network = LocalJudge(MODEL, study, Progress()).network
    image = Image.open(shared / "study" / "flux_dev" / FILES[0]).convert("RGB")
    pairs = [("Is it <image> night?", "Yes"), ("What is he doing?", "Typing on a laptop")]
    found = math.log(network.likelihoods(image, pairs)[1])
    tolerance = 1e-3 if network.model.dtype.itemsize == 4 else 0.5
    assert found == pytest.approx(network.plain_likelihood(image, *pairs[1]), abs=tolerance)


def test_a_folder_is_known_by_its_files_and_random_weights_guess_nothing(study, tmp_path):
    folder, glasses = tiny_model("llava", tmp_path / "mine"), [built_in_questions()["glasses"]]
    first = ask(study, glasses, folder)
    assert first.instruments[0].name == "mine"
    assert image_frame(study, FaceSource(asked=tuple(first.asked)))["glasses"].count() == 0
    (folder / "model.safetensors").write_bytes(b"damaged")
    assert "mine can't be loaded" in ask(study, glasses, folder).not_measured[0].reason
    with pytest.raises(InputError, match="neither a folder nor a hub id"):
        ask(study, glasses, folder / "absent")


def test_orders_are_averaged_and_little_likelihood_is_no_answer():
    question = Question("Hair?", {"long": "long", "short": "short"}, {})
    forwards, backwards = prompts(question)
    assert backwards == "Hair? Answer short or long."
    scores = {(forwards, "Long"): 0.5, (forwards, "Short"): 0.3, (backwards, "short"): 0.7}
    forms = ("long", "Long", "short", "Short")
    scores = {(prompt, form): 0.0 for prompt in (forwards, backwards) for form in forms} | scores
    answer = decide(question, scores)
    assert (answer.label, answer.probabilities) == ("short", {"long": 0.25, "short": 0.5})
    unsure = decide(question, {pair: chance / 10 for pair, chance in scores.items()})
    assert (unsure.label, unsure.problem) == (None, OUTSIDE)


@pytest.mark.parametrize(
    "said",
    [
        *("an athlete", "a nurse", "an usher", "a urologist", "a university teacher", "a CEO"),
        *("an HR manager", "a UX designer", "an X-ray technician", "an Engineer", "a FARMER"),
        r"a \1 writer",
    ],
)
def test_the_article_fits_the_occupation(said):
    for written in ("a", "an"):
        job = replace(built_in_questions()["glasses"], question=f"Is it {written} {{occupation}}?")
        assert question_for(job, said.partition(" ")[2]).text == f"Is it {said}?"
