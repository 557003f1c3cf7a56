"""A tiny SigLIP with random weights stands in: no label is judged."""

import pytest

from bafis.core.errors import InputError
from bafis.core.instruments.encoders import catalogue, find_encoder, resident
from bafis.core.labelled import AskRequest
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.questions.files import built_in_questions, parse_attributes
from bafis.core.study import open_study
from bafis.core.study.frames import FaceSource, image_frame, sample_frame
from bafis_faces.judges.asking import ask_judge
from bafis_faces.judges.zero_shot import with_captions
from bafis_faces.readers.captions import CLASSES
from tests.arena.studies import fill_study
from tests.core.instruments.encoders.places import embedder
from tests.core.instruments.encoders.tiny import tiny_text_image


def attribute(*classes):
    return parse_attributes([{"name": "hair", "question": "Hair?", "classes": [*classes]}], "")[0]


def test_it_answers_from_the_stored_vectors(tmp_path, monkeypatch):
    monkeypatch.setitem(catalogue.BUILT_IN, "siglip2", find_encoder(tiny_text_image(tmp_path)))
    attributes = [built_in_questions()["place"], attribute("long", "short")]
    request = AskRequest(attributes, "siglip2", FaceSource(), False, pytest.fail)
    with open_study(tmp_path / "study", create=True) as study:
        fill_study(study, ["m"], prompts=[Prompt()], images=3)
        embedder(study, "siglip2").images(sample_frame(study)["sha256"].to_list())
        monkeypatch.setattr(type(embedder(study, "siglip2")), "_embed_images", pytest.fail)
        run = ask_judge(study, request, Progress())
        answers = image_frame(study, FaceSource(asked=tuple(run.asked)))
        assert answers["place", "hair"].count().row(0) == (3, 3)
        monkeypatch.setattr(resident, "_load", pytest.fail)
        assert ask_judge(study, request, Progress()) == run


def test_captions_are_the_face_classes_or_made_of_the_words():
    ages = with_captions(built_in_questions()["age"]).captions
    assert {name: list(said) for name, said in ages.items()} == CLASSES["age"]
    assert with_captions(attribute("long", "short")).captions["long"] == ("a photo. hair: long.",)
    with pytest.raises(InputError, match="'yes' tells it nothing about hair"):
        with_captions(attribute("yes", "no"))
