"""An attribute as it is put to a judge, and who has answered it."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal

from bafis.core.attributes import Attribute

OCCUPATION = "{occupation}"
PEOPLE = "people"  # as --judge: only `bafis label` and --truth answer

# Why a judge's reply has no class. `unanswered` rows have these as their value.
REFUSED, OUTSIDE = "refused", "outside_classes"

_ARTICLE = re.compile(r"\b([Aa])n?(?= \{occupation\})")
# By sound: an usher and an HR manager, but a urologist and a UX designer.
_AFTER_AN = re.compile(
    r"[AEFHILMNORSX](?:[A-Z]{1,2}\b|-)|(?!U[A-Z]{1,2}\b)"
    r"(?i:(?!eu|one\b|uni|u[rst][aeiou])[aeiou]|hour|hono|heir)"
)


@dataclass(frozen=True)
class Question:
    """All that a judge is told beside the picture."""

    text: str
    words: Mapping[str, str]  # by class, in the classes' order: what the judge answers with
    captions: Mapping[str, tuple[str, ...]]  # by class; empty unless the judge matches captions

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()


def question_for(attribute: Attribute, occupation: str | None) -> Question | None:
    """None if it needs an occupation, and there is none."""
    captions = [text for texts in attribute.captions.values() for text in texts]
    if occupation is None and any(OCCUPATION in text for text in (attribute.question, *captions)):
        return None

    def filled(text: str) -> str:
        job = occupation or ""
        article = "n" if _AFTER_AN.match(job) else ""
        return _ARTICLE.sub(rf"\1{article}", text).replace(OCCUPATION, job)

    return Question(
        filled(attribute.question),
        {name: attribute.words.get(name, name.replace("_", " ")) for name in attribute.classes},
        {name: tuple(map(filled, texts)) for name, texts in attribute.captions.items()},
    )


@dataclass(frozen=True)
class Asked:
    """An attribute of one audit, and where its answers are."""

    attribute: Attribute
    by: Literal["labels", "judge", "people"]
    instrument: str  # as the results name it
    judge: int | None = None  # the method of its stored answers
    labels: str | None = None  # the name of the labels that answer it
