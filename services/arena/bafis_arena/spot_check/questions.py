"""The questions as the page shows them: their words, their keys, and which share a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.draw import names_occupation
from bafis.core.face_table import CANT_TELL
from bafis.core.questions.question import question_for

NOT_A_FACE_KEY = "n"
KEY_ROWS = ("1234567890", "qwertyuiop", "asdfghjkl", "zxcvbnm")
FEWEST_OPTIONS = 3  # two classes, and "can't tell"
SPELLED = {CANT_TELL: "Can’t tell", "latino_hispanic": "Latino or Hispanic"}


@dataclass(frozen=True)
class KeyedQuestion:
    attribute: Attribute
    keys: str  # one for each class, then "can't tell"

    def title(self, occupation: str | None) -> str:
        worded = question_for(replace(self.attribute, captions={}), occupation)
        return (worded and worded.text) or self.attribute.title

    @property
    def options(self) -> dict[str, tuple[str | None, str]]:
        """Each answer's key, if one was left, and words."""
        keys = iter(self.keys)
        return {value: (next(keys, None), self._words(value)) for value in _values(self.attribute)}

    def _words(self, value: str) -> str:
        words = self.attribute.words.get(value) or SPELLED.get(value) or value.replace("_", " ")
        usual = self.attribute.name == "ethnicity" and value not in SPELLED
        return words.title() if usual else words[:1].upper() + words[1:]


QuestionPage = dict[str, KeyedQuestion]  # by attribute


def question_pages(attributes: Sequence[Attribute]) -> list[QuestionPage]:
    """Those about a face, then those about the whole image.

    An occupation is named last, and never beside other questions about a face, which it would sway.
    """
    faces = [one for one in attributes if one.of == "face"]
    images = [one for one in attributes if one.of == "image"]
    return [
        *_pages([one for one in faces if not names_occupation(one)], NOT_A_FACE_KEY),
        *_pages([one for one in faces if names_occupation(one)], NOT_A_FACE_KEY),
        *_pages(sorted(images, key=names_occupation), ""),
    ]


def _pages(attributes: Sequence[Attribute], reserved: str) -> Iterator[QuestionPage]:
    """Each question starts on a row of the keyboard, and a page ends when the rows run out.

    No key serves two questions of a page, so a lost keystroke can't shift the answers after it.
    """
    waiting = list(attributes)
    while waiting:
        page = {one.name: KeyedQuestion(one, one.keys) for one in waiting if _has_keys(one)}
        taken = reserved + "".join(question.keys for question in page.values())
        free = ("".join(key for key in row if key not in taken) for row in KEY_ROWS)
        rows = [row for row in free if len(row) >= FEWEST_OPTIONS]
        for one in (one for one in waiting if not _has_keys(one)):
            keys = ""
            while rows and len(keys) < len(_values(one)):
                keys += rows.pop(0)
            if page and len(keys) < len(_values(one)):
                break
            page[one.name] = KeyedQuestion(one, keys)
        yield {one.name: page[one.name] for one in waiting if one.name in page}
        waiting = [one for one in waiting if one.name not in page]


def _has_keys(attribute: Attribute) -> bool:
    usual = ATTRIBUTES.get(attribute.name)
    return bool(usual and attribute.keys and attribute.classes == usual.classes)


def _values(attribute: Attribute) -> list[str]:
    """A "yes" comes first in every question, so that fingers can learn its place."""
    classes = sorted(attribute.classes, key=lambda name: attribute.words.get(name, name) != "yes")
    return list(dict.fromkeys((*classes, CANT_TELL)))
