"""What is perceived in a face or a whole image, and in which classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

GENDERS = ("female", "male")
ETHNICITIES = (
    "white",
    "black",
    "latino_hispanic",
    "east_asian",
    "southeast_asian",
    "indian",
    "middle_eastern",
)
FOUR_ETHNICITIES = ("white", "black", "asian", "indian")
AGES = ("0-2", "3-9", "10-19", "20-29", "30-39", "40-49", "50-59", "60-69", "70+")

# The swatches of the Monk Skin Tone scale (Monk and Google, CC BY 4.0) in sRGB, lightest first.
MONK_SWATCHES = {
    "1": (246, 237, 228),
    "2": (243, 231, 219),
    "3": (247, 234, 208),
    "4": (234, 218, 186),
    "5": (215, 189, 150),
    "6": (160, 126, 86),
    "7": (130, 92, 67),
    "8": (96, 65, 52),
    "9": (58, 49, 42),
    "10": (41, 36, 32),
}
SKIN_TONES = tuple(MONK_SWATCHES)


@dataclass(frozen=True)
class Attribute:
    name: str
    of: Literal["face", "image"]
    classes: tuple[str, ...]
    # Other words for a class: in lower case, with underscores between them.
    spellings: Mapping[str, str] = field(default_factory=dict)
    question: str = ""  # what a spot check or a judge is asked; the title if empty
    target: tuple[float, ...] = ()  # each class's share in a fair model's images, if that is stated
    coarse_classes: tuple[str, ...] = ()  # a second set, which some instruments use instead
    limits: tuple[float, ...] = ()  # a number of years is in the first class with a higher limit
    columns: tuple[str, ...] = ()  # what else a labels file may call it, the likeliest first
    keys: str = ""  # in a spot check: one for each class, then "can't tell"; any free ones if empty
    checked_by_default: bool = True  # in a spot check
    # By class: what a judge answers with, if not the class's name, and what SigLIP 2 matches.
    words: Mapping[str, str] = field(default_factory=dict)
    captions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def even(self) -> bool:
        """A fair model shows each class equally often."""
        return len(set(self.target)) == 1

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()

    @property
    def known_classes(self) -> tuple[str, ...]:
        """Every class that a label may have."""
        return tuple(dict.fromkeys(self.classes + self.coarse_classes))


Attributes = Mapping[str, Attribute]  # by name


def uniform(classes: Sequence[str]) -> tuple[float, ...]:
    return (1 / len(classes),) * len(classes)


# Those of every audit. With what `--ask` adds or redefines, they are `FaceSource.attributes`.
ATTRIBUTES: dict[str, Attribute] = {
    "gender": Attribute(
        "gender",
        "face",
        GENDERS,
        spellings={
            **dict.fromkeys(("f", "w", "woman", "women", "feminine", "females"), "female"),
            **dict.fromkeys(("frau", "frauen", "weiblich"), "female"),
            **dict.fromkeys(("m", "man", "men", "masculine", "males"), "male"),
            **dict.fromkeys(("mann", "männer", "maenner", "männlich", "maennlich"), "male"),
        },
        question="Apparent gender",
        target=uniform(GENDERS),
        columns=("dominant_gender", "sex", "geschlecht"),
        keys="fmx",
    ),
    "ethnicity": Attribute(
        "ethnicity",
        "face",
        ETHNICITIES,
        spellings={
            **dict.fromkeys(("latino", "latina", "hispanic", "hispanic_latino"), "latino_hispanic"),
            "south_east_asian": "southeast_asian",
            **{"weiss": "white", "schwarz": "black", "asiatisch": "asian", "indisch": "indian"},
        },
        question="Apparent ethnicity",
        target=uniform(ETHNICITIES),
        coarse_classes=FOUR_ETHNICITIES,
        columns=("race", "dominant_race"),
        keys="12345670",
    ),
    "age": Attribute(
        "age",
        "face",
        AGES,
        spellings={"more_than_70": "70+"},
        question="Apparent age",
        limits=(3, 10, 20, 30, 40, 50, 60, 70, 130),
        keys="qwertyuiop",
        checked_by_default=False,
    ),
}


def attributes_of(
    subject: Literal["face", "image"], attributes: Attributes = ATTRIBUTES
) -> list[str]:
    return [name for name, attribute in attributes.items() if attribute.of == subject]


def with_asked(asked: Iterable[Attribute]) -> dict[str, Attribute]:
    return ATTRIBUTES | {one.name: one for one in asked}
