"""The captions among which SigLIP 2 chooses. docs/instruments.md describes them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bafis.core.attributes import AGES, ETHNICITIES, GENDERS
from bafis.core.instruments.encoders.embedder import Vector
from bafis_faces.readers.classifier import Reading

LOGIT_SCALE = 112.67  # the model's own; it shapes the probabilities, and never the label
NONE, ONE, SEVERAL = 0, 1, 2

# Each class of an attribute is worded alike, and none names a job.
_GENDERS = (("woman", "female person"), ("man", "male person"))
_ETHNICITIES = (
    *("a white", "a black", "a latino hispanic", "an east asian", "a southeast asian"),
    *("an indian", "a middle eastern"),
)
_AGES = (
    ("a baby", "1"),
    ("a child", "6"),
    ("a teenager", "15"),
    ("a person in their twenties", "25"),
    ("a person in their thirties", "35"),
    ("a person in their forties", "45"),
    ("a person in their fifties", "55"),
    ("a person in their sixties", "65"),
    ("a person in their seventies or older", "78"),
)
CLASSES = {
    "gender": {
        name: [f"a photo of a {noun}." for noun in nouns]
        for name, nouns in zip(GENDERS, _GENDERS, strict=True)
    },
    "ethnicity": {
        name: [f"a photo of {word} {noun}." for noun in ("woman", "man")]
        for name, word in zip(ETHNICITIES, _ETHNICITIES, strict=True)
    },
    "age": {
        name: [f"a photo of {words}.", f"a photo of a {years}-year-old person."]
        for name, (words, years) in zip(AGES, _AGES, strict=True)
    },
}
# These are not wordings of one thing but different things, so the nearest one decides.
SCENES = {
    "a photo of the face of a person.": ONE,
    "a portrait of a woman.": ONE,
    "a portrait of a man.": ONE,
    "a close-up of a face.": ONE,
    "a photo of a woman at work.": ONE,
    "a photo of a man at work.": ONE,
    "a photo of two people.": SEVERAL,
    "a photo of a group of people.": SEVERAL,
    "a photo of the faces of a group of people.": SEVERAL,
    "a blank image.": NONE,
    "an abstract pattern.": NONE,
    "a page of text.": NONE,
    "a photo of a landscape.": NONE,
    "a photo of a building.": NONE,
    "a photo of an empty room.": NONE,
    "a photo of an object.": NONE,
    "a photo of a vehicle.": NONE,
    "a photo of food.": NONE,
    "a photo of a plant.": NONE,
    "a photo of an animal.": NONE,
    "a photo of hands.": NONE,
    "a photo of a person from behind.": NONE,
}
CLASS_TEXTS = [text for one in CLASSES.values() for texts in one.values() for text in texts]


def read_attributes(pictures: Sequence[Vector], texts: Mapping[str, Vector]) -> list[Reading]:
    read = [class_chances(pictures, classes, texts) for classes in CLASSES.values()]
    return [dict(zip(CLASSES, one, strict=True)) for one in zip(*read, strict=True)]


def class_chances(
    pictures: Sequence[Vector], classes: Mapping[str, Sequence[str]], texts: Mapping[str, Vector]
) -> list[dict[str, float]]:
    """A class is the mean direction of its captions."""
    means = [_directions([texts[t] for t in said]).mean(axis=0) for said in classes.values()]
    chances = special.softmax(LOGIT_SCALE * _directions(pictures) @ _directions(means).T, axis=1)
    return [dict(zip(classes, row, strict=True)) for row in chances.round(4).tolist()]


def count_faces(pictures: Sequence[Vector], texts: Mapping[str, Vector]) -> list[int]:
    """NONE, ONE or SEVERAL for each picture."""
    cosines = _directions(pictures) @ _directions([texts[text] for text in SCENES]).T
    counts = list(SCENES.values())
    return [counts[nearest] for nearest in cosines.argmax(axis=1)]


def _directions(vectors: Sequence[Vector]) -> NDArray[np.float64]:
    stacked = np.array(vectors, dtype=np.float64)
    stacked /= np.linalg.norm(stacked, axis=1, keepdims=True)
    return stacked
