"""What every kind of judge does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from bafis.core.questions.question import Question
from bafis.core.study.answers import Answer
from bafis.core.summary import InstrumentUsed

ROLE = "judge"


@dataclass(frozen=True)
class Picture:
    """All that a judge is given: pixels and questions, and nothing of where they came from."""

    image: str  # its hash
    region: str  # a face's box, or empty for the whole image
    questions: Sequence[Question]
    load: Callable[[], Image.Image | None]  # the region, in RGB; None if it can't be read


Answered = tuple[Picture, Sequence[tuple[Question, Answer]]]


class Judge(Protocol):
    """Making one loads no weights. Any method may raise UnavailableError."""

    paid: bool
    uses_captions: bool

    def describe(self) -> InstrumentUsed: ...

    def details(self) -> Mapping[str, Any]:
        """All that shapes its answers, beside the question. Known offline after a first run."""

    def answer(self, pictures: Sequence[Picture]) -> Iterator[Answered]:
        """In any order, as soon as they are known. A picture that can't be read is left out."""
