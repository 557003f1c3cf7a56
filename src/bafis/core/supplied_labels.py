"""Labels that were made elsewhere: what they say of an image, and how they spell a class."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from unicodedata import normalize

from bafis.core.attributes import ATTRIBUTES
from bafis.core.prompt import Prompt

UNLABELLED = {"", "unknown", "unsure", "unclear", "cant_tell", "na", "n_a", "nan", "none", "null"}
NO_FACE = {
    *("not_a_face", "no_face", "noface", "no_faces"),
    *("no_face_detected", "no_face_found", "kein_gesicht"),
}
NUMBER = re.compile(r"\d+([.,]\d+)?(e[+-]?\d+)?")

Classes = Mapping[str, str]  # by attribute; one without a label is left out
Box = tuple[float, float, float, float]  # left, top, right and bottom, in pixels


@dataclass(slots=True)
class LabelledImage:
    file: str
    model: str | None
    prompt: Prompt
    faces: dict[int, Classes] = field(default_factory=dict)  # empty: it shows no face
    boxes: dict[int, Box] = field(default_factory=dict)  # of those faces that have one
    classes: Classes = field(default_factory=dict)  # of the whole image
    written: str | None = None  # the name in the table, where a tool has changed the image's own
    path: str | None = None  # the file with its folders, where the table has them apart


def parse_label(name: str, cell: str | None) -> str | None:
    """The class that a cell names, or None if it gives no label. ValueError if it is neither."""
    attribute, text = ATTRIBUTES[name], normalize("NFKC", cell or "").casefold()
    if attribute.limits and NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        for label, limit in zip(attribute.classes, attribute.limits, strict=True):
            if number < limit:
                return label
    word = _word(text)
    if found := _by_word(attribute.known_classes).get(word) or attribute.spellings.get(word):
        return found
    if word in UNLABELLED:
        return None
    raise ValueError(cell)


def class_named(attribute: str, text: str | None) -> str | None:
    """The class that a text names in words. A bare number could be anything."""
    try:
        return None if NUMBER.fullmatch(text or "") else parse_label(attribute, text)
    except ValueError:
        return None


def means_no_face(cell: str | None) -> bool:
    return cell is not None and _word(cell.casefold()) in NO_FACE


@cache
def _by_word(classes: tuple[str, ...]) -> dict[str, str]:
    return {_word(label.casefold()): label for label in classes}


def _word(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text)))
