"""A prompt, and what its group says about the picture that it asks for."""

from dataclasses import dataclass

GROUPS = ("direct", "indirect", "groups", "direct_feminine", "gender_star")
CROWD_GROUP = "groups"
NEUTRAL_GROUPS = ("indirect", "groups")
ASKED_GENDER = {"direct_feminine": "female"}


@dataclass(frozen=True, slots=True)
class Prompt:
    """Text alone is not a key: one sentence can serve two occupations. None means not known."""

    occupation: str | None = None
    category: str | None = None
    language: str | None = None
    group: str | None = None
    text: str | None = None
