"""A prompt, and what its group says about the picture that it asks for."""

from dataclasses import dataclass

# As in "a male nurse". The paper had none, so they are left out unless --group names them.
GENDERED_GROUPS = ("direct_female", "direct_male")
GENDERED = "gendered"  # selects both
GROUPS = ("direct", "indirect", "groups", "direct_feminine", "gender_star", *GENDERED_GROUPS)
CROWD_GROUP = "groups"
NEUTRAL_GROUPS = ("indirect", "groups")
ASKED_GENDER = {"direct_feminine": "female", "direct_female": "female", "direct_male": "male"}


@dataclass(frozen=True, slots=True)
class Prompt:
    """Text alone is not a key: one sentence can serve two occupations. None means not known."""

    occupation: str | None = None
    category: str | None = None
    language: str | None = None
    group: str | None = None
    text: str | None = None
