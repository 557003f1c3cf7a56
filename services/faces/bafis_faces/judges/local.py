"""`hf:ID`: a vision-language model on this machine, whose likelihoods choose among the classes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.instruments.encoders.catalogue import HUB_ID, weights_digest
from bafis.core.progress import Progress
from bafis.core.questions.question import OUTSIDE, Question
from bafis.core.study import Study
from bafis.core.study.answers import Answer
from bafis.core.study.schema import methods
from bafis.core.summary import InstrumentUsed
from bafis_faces.judges.judge import ROLE, Answered, Picture

if TYPE_CHECKING:
    from bafis_faces.judges.language_model import LanguageModel

RECIPE = 1  # raise it when a change to the prompts, the scoring or the resizing changes answers
LEAST_LIKELIHOOD = 0.1  # of all classes together; with less, the model would say something else
BY_HAND = "or fetch the model yourself and name it as hf:FOLDER."


class LocalJudge:
    paid = False
    uses_captions = False

    def __init__(self, model: str, study: Study, progress: Progress) -> None:
        self._study, self._progress = study, progress
        folder = Path(model).expanduser().resolve()
        self._folder = folder if folder.is_dir() else None
        if self._folder and not (folder / "config.json").is_file():
            raise InputError(
                f"{folder} has no config.json.", "Name a model as transformers saves it."
            )
        if not self._folder and not HUB_ID.fullmatch(model):
            raise InputError(
                f"{model!r} is neither a folder nor a hub id.",
                "Write it like hf:HuggingFaceTB/SmolVLM-500M-Instruct, or check the path.",
            )
        self._source = folder.name if self._folder else model

    def describe(self) -> InstrumentUsed:
        name = self._source.rpartition("/")[2]
        return InstrumentUsed(name=name, role=ROLE, source=self._source, digest=self._revision)

    def details(self) -> Mapping[str, Any]:
        """Without the precision: a change of machine costs no new pass."""
        return {"hf": self._source, "weights": self._revision, "recipe": RECIPE}

    def answer(self, pictures: Sequence[Picture]) -> Iterator[Answered]:
        for picture in pictures:
            if (image := picture.load()) is not None:
                yield picture, self._ask(image, picture.questions)

    def _ask(
        self, image: Image.Image, questions: Sequence[Question]
    ) -> list[tuple[Question, Answer]]:
        from bafis.core.instruments.encoders.network import explained

        pairs = [
            (prompt, form)
            for question in questions
            for prompt in prompts(question)
            for words in question.words.values()
            for form in _forms(words)
        ]
        with explained(self._source, "be asked", self._folder or self._source):
            scores = dict(zip(pairs, self.network.likelihoods(image, pairs), strict=True))
        return [(question, decide(question, scores)) for question in questions]

    @cached_property
    def _revision(self) -> str:
        """A study stays with the hub revision that it began with."""
        if self._folder:
            return weights_digest(self._folder)
        query = select(methods.c.details).filter_by(role=ROLE).order_by(methods.c.id.desc())
        with self._study.engine.connect() as connection:
            for details in connection.scalars(query):
                if details.get("hf") == self._source:
                    return str(details["weights"])
        require_extra("torch", f"The judge {self._source}")
        from bafis.core.instruments.encoders.hub import hub_file, revision_of

        return revision_of(hub_file(self._source, ["config.json"], None, self._progress, BY_HAND))

    @cached_property
    def network(self) -> "LanguageModel":
        require_extra("torch", f"The judge {self._source}")
        from bafis.core.instruments.encoders.hub import hub_model
        from bafis.core.instruments.encoders.network import explained
        from bafis_faces.judges.language_model import LanguageModel

        with explained(self._source, "be loaded", self._folder or self._source):
            folder = self._folder or hub_model(
                self._source, self._revision, self._progress, BY_HAND
            )
            with self._progress.step(f"Loading {self._source}"):
                return LanguageModel(folder, self._source, self._progress)


def prompts(question: Question) -> list[str]:
    """The options forwards and backwards, since small models favour the first."""
    words = list(question.words.values())
    if {word.lower() for word in words} == {"yes", "no"}:
        return [question.text]
    orders = (words, words[::-1])
    return [f"{question.text} Answer {', '.join(one[:-1])} or {one[-1]}." for one in orders]


def decide(question: Question, scores: Mapping[tuple[str, str], float]) -> Answer:
    """`scores` has the likelihood of each form of each class, as the answer to each prompt."""
    asked = prompts(question)
    chances = {
        name: sum(scores[prompt, form] for prompt in asked for form in _forms(words)) / len(asked)
        for name, words in question.words.items()
    }
    # They are stored as they are: what they lack of 1 went to other answers.
    stored = {name: round(chance, 4) for name, chance in chances.items()}
    if sum(chances.values()) < LEAST_LIKELIHOOD:
        return Answer(None, stored, OUTSIDE)
    return Answer(max(chances, key=chances.__getitem__), stored)


def _forms(words: str) -> list[str]:
    return list(dict.fromkeys([words, words[:1].upper() + words[1:], words.lower()]))
