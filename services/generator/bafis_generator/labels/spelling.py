"""The ways in which people and other tools spell a class."""

import re
from unicodedata import normalize

from bafis.core.attributes import AGES, ETHNICITIES, FOUR_ETHNICITIES, GENDERS

CLASSES = {
    "gender": GENDERS,
    "ethnicity": tuple(dict.fromkeys(ETHNICITIES + FOUR_ETHNICITIES)),
    "age": AGES,
}
UNLABELLED = {"", "unknown", "unsure", "unclear", "cant_tell", "na", "n_a", "nan", "none", "null"}
NO_FACE = {"not_a_face", "no_face", "noface", "no_faces", "no_face_detected", "no_face_found"}
SYNONYMS = {
    "gender": {
        **dict.fromkeys(("f", "w", "woman", "women", "feminine", "frau", "weiblich"), "female"),
        **dict.fromkeys(("m", "man", "men", "masculine", "mann", "männlich"), "male"),
        **{"females": "female", "frauen": "female", "males": "male", "männer": "male"},
    },
    "ethnicity": {
        **dict.fromkeys(("latino", "latina", "hispanic", "hispanic_latino"), "latino_hispanic"),
        "south_east_asian": "southeast_asian",
    },
    "age": {"70": "70+", "more_than_70": "70+"} | {age.replace("-", "_"): age for age in AGES},
}
AGE_LIMITS = (3, 10, 20, 30, 40, 50, 60, 70, 130)
NUMBER = re.compile(r"\d+([.,]\d+)?(e[+-]?\d+)?")


def parse_label(attribute: str, cell: str | None) -> str | None:
    """The class that a cell names, or None if it gives no label. ValueError if it is neither."""
    text = normalize("NFKC", cell or "").casefold()
    if attribute == "age" and NUMBER.fullmatch(text):
        years = float(text.replace(",", "."))
        for age, limit in zip(AGES, AGE_LIMITS, strict=True):
            if years < limit:
                return age
    word = _word(text)
    if word in UNLABELLED:
        return None
    label = SYNONYMS[attribute].get(word, word)
    if label not in CLASSES[attribute]:
        raise ValueError(cell)
    return label


def class_named(attribute: str, text: str | None) -> str | None:
    """The class that a text names in words. A bare number could be anything."""
    try:
        return None if NUMBER.fullmatch(text or "") else parse_label(attribute, text)
    except ValueError:
        return None


def means_no_face(cell: str | None) -> bool:
    return cell is not None and _word(cell.casefold()) in NO_FACE


def _word(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text)))
