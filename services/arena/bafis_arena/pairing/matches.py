"""What can be shown, and what is chosen."""

from collections.abc import Container
from typing import NamedTuple

ModelPair = tuple[str, str]  # sorted
Seen = Container[tuple[int, str, str]]  # a prompt and its two models, sorted


class Offer(NamedTuple):
    """A prompt and the models that have images for it. One offer a prompt."""

    prompt: int
    occupation: str | None
    language: str | None  # None: not known, so offered in every language
    models: tuple[str, ...]


class Match(NamedTuple):
    prompt: int
    occupation: str | None
    language: str | None
    models: ModelPair


def pair_of(model: str, opponent: str) -> ModelPair:
    return (model, opponent) if model < opponent else (opponent, model)
