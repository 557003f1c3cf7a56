"""One [[attribute]] table as an attribute, with everything that is wrong with it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from bafis.core.attributes import ATTRIBUTES, GENDERS, Attribute, Attributes, uniform
from bafis.core.phrases import first_few
from bafis.core.questions.names import RESERVED
from bafis.core.questions.question import OCCUPATION
from bafis.core.supplied_labels import means_no_face
from bafis.core.tables.names import column_key, loose_key, quoted

MOST_CLASSES = 20
MOST_CAPTIONS = 10  # of a class
LONGEST_NAME = 40  # characters, also of a class
LONGEST_WORDS = 80
LONGEST_TEXT = 500  # a question or a caption
ROUNDING = 0.02  # how far a target's shares may add up from 1

KEYS = ("name", "question", "classes", "of", "target", "words", "captions")
KEYS_MEANT = {
    **dict.fromkeys(("options", "choices", "answers", "labels", "values"), "classes"),
    **dict.fromkeys(("prompt", "text", "ask"), "question"),
    **dict.fromkeys(("scope", "level", "per", "type"), "of"),
}
NAME = re.compile(r"[^\W\d_][\w -]*")
SEPARATORS = ("->", "/", ",", "=")  # between classes in results and in flags
PLACEHOLDER = re.compile(r"\{+[^{}]*\}+|[{}]")
# The built-in wording may name the usual classes.
OPEN_QUESTIONS = {
    "gender": "Which gender does the main person appear to have?",
    "ethnicity": "Which ethnicity does the main person appear to have?",
    "age": "How old does the main person appear to be?",
}


def suggestion(given: str, known: Iterable[str]) -> str:
    """Empty if none is close."""
    close = get_close_matches(given.lower(), list(known), n=1)
    return f"Did you mean {close[0]!r}?" if close else ""


@dataclass
class Definition:
    """`defaults` has the wording for gender, ethnicity and age, where a table leaves it out."""

    table: Mapping[str, Any]
    defaults: Attributes
    problems: list[str] = field(default_factory=list)  # each with its fix
    respelt: dict[str, str] = field(default_factory=dict)  # female and male, as the table has them
    name: str = ""

    def read(self) -> Attribute:
        """Of use only if there are no `problems`."""
        for key in self.table:
            if key not in KEYS:
                fix = suggestion(KEYS_MEANT.get(key.lower(), key), KEYS)
                self._wrong(f"{quoted(key)} is not a key.", fix or f"Use {', '.join(KEYS)}.")
        self.name = self._name()
        base = self._with_classes(self._base())
        return replace(
            base,
            question=self._question(base),
            target=self._target(base),
            words=self._words(base),
            captions=self._captions(base),
        )

    def _wrong(self, reason: str, fix: str) -> None:
        self.problems.append(f"{reason} {fix}")

    def _text(self, given: Any, what: str, longest: int, *, placeholder: bool = False) -> str:
        """Empty if it is wrong."""
        if not isinstance(given, str):
            self._wrong(f"{what} is not text.", "Write it in quotes.")
            return ""
        text = " ".join(normalize("NFC", given).split())
        odd = [p for p in PLACEHOLDER.findall(text) if not (placeholder and p == OCCUPATION)]
        if not _key(text):
            self._wrong(f"{what} has no letter or digit.", "Write it in words.")
        elif len(text) > longest:
            self._wrong(f"{what} has {len(text):,} characters.", f"Shorten it to {longest}.")
        elif re.search(r"[\x00-\x1f\x7f-\x9f]", text):
            self._wrong(f"{what} holds a control character.", "Take it out.")
        elif odd:
            fix = f"The only one is {OCCUPATION}, in a question or a caption."
            self._wrong(f"{what} holds {quoted(odd[0])}, which is no placeholder here.", fix)
        else:
            return text
        return ""

    def _name(self) -> str:
        if "name" not in self.table:
            self._wrong("name is missing.", 'Add one, such as name = "hat".')
        elif text := self._text(self.table["name"], "name", LONGEST_NAME):
            if not NAME.fullmatch(text):
                fix = "Use letters, digits and underscores, starting with a letter."
                self._wrong(f"{quoted(text)} can't be a name.", fix)
            elif loose_key(text) in RESERVED:
                usual = [n for n, one in ATTRIBUTES.items() if column_key(text) in one.columns]
                other = usual[0] if usual else f"shown_{column_key(text)}"
                fix = f"Choose another, such as {other!r}."
                self._wrong(f"bafis uses the name {quoted(text)} for a column of its own.", fix)
            else:
                return column_key(text)
        return ""

    def _base(self) -> Attribute:
        usual = self.name in ATTRIBUTES
        of = str(self.table.get("of", "face" if usual else "image")).strip().lower()
        if of not in ("face", "image"):
            self._wrong(f"of is {quoted(of)}.", 'Write of = "image" or of = "face".')
        elif usual and of != "face":
            self._wrong(f"{self.name} belongs to a face.", "Leave out of, or choose another name.")
        if usual:
            return self.defaults.get(self.name, ATTRIBUTES[self.name])
        return Attribute(self.name, "face" if of == "face" else "image", ())

    def _with_classes(self, base: Attribute) -> Attribute:
        """It has none if they are wrong."""
        if "classes" not in self.table and base.classes:
            return base
        classes = self._classes(base)
        if classes and set(classes) == set(base.classes):
            return base
        return Attribute(
            base.name,
            base.of,
            classes,
            spellings={word: name for word, name in base.spellings.items() if name in classes},
            question=OPEN_QUESTIONS.get(base.name, ""),
            columns=base.columns,
            words={name: word for name, word in base.words.items() if name in classes},
        )

    def _classes(self, base: Attribute) -> tuple[str, ...]:
        given, before = self.table.get("classes"), len(self.problems)
        example = 'Write a list of texts, such as classes = ["yes", "no"].'
        if not isinstance(given, list):
            self._wrong(f"classes is {'missing' if given is None else 'not a list'}.", example)
        elif not 2 <= len(given) <= MOST_CLASSES:
            self._wrong(f"classes lists {len(given):,}.", f"Give 2 to {MOST_CLASSES} classes.")
        elif any(isinstance(one, bool) for one in given):
            self._wrong("classes holds true or false without quotes.", example)
        elif any(isinstance(one, int | float) for one in given):
            self._wrong("classes holds a number without quotes.", 'Write "1" for 1.')
        else:
            texts = [self._class(one, number) for number, one in enumerate(given, 1)]
            names = [_usual(base, text) for text in texts]
            self._distinct(zip(texts, names, strict=True), "A labels file", "Rename one.")
            if base.name == "gender":
                self.respelt = {
                    n: t for n, t in zip(names, texts, strict=True) if n in GENDERS and n != t
                }
                if not {*GENDERS} <= {*names}:
                    fix = "Add them, or choose another name for the attribute."
                    self._wrong("gender must keep the classes female and male.", fix)
                names = [*GENDERS, *(name for name in names if name not in GENDERS)]
            return () if self.problems[before:] else tuple(names)
        return ()

    def _class(self, given: Any, number: int) -> str:
        text = self._text(given, f"class {number}", LONGEST_NAME)
        if marks := [mark for mark in SEPARATORS if mark in text]:
            reason = f"the class {quoted(text)} holds {marks[0]!r}, which separates classes."
            self._wrong(reason, "Rename it; under words, a judge's answer may hold any text.")
        elif text.startswith("(") and text.endswith(")"):  # as bafis writes what is no class
            self._wrong(f"the class {quoted(text)} is in parentheses.", "Take them off.")
        elif means_no_face(text):
            self._wrong(f"in a labels file, {quoted(text)} marks a missing face.", "Rename it.")
        return text

    def _distinct(self, texts: Iterable[tuple[str, str]], reader: str, fix: str) -> None:
        """Each text comes after what the table calls its class."""
        seen: dict[str, str] = {}
        for name, text in texts:
            if text and _key(text) in seen:
                pair = f"{quoted(seen[_key(text)])} and {quoted(name)}"
                self._wrong(f"{reader.lower()} can't tell the classes {pair} apart.", fix)
            seen[_key(text)] = name

    def _question(self, base: Attribute) -> str:
        if "question" in self.table:
            return self._text(self.table["question"], "question", LONGEST_TEXT, placeholder=True)
        if not base.question:
            fix = 'Add one, such as question = "Is the main person wearing a hat?".'
            self._wrong("question is missing.", fix)
        return base.question

    def _by_class(self, key: str, base: Attribute, *, complete: bool) -> dict[str, Any]:
        """Empty if the table under this key is absent or wrong."""
        given, before = self.table.get(key, {}), len(self.problems)
        if not isinstance(given, dict):
            first = (*base.classes, "yes")[0]
            self._wrong(f"{key} is not a table.", f'Write {key} = {{ "{first}" = ... }}.')
            return {}
        found: dict[str, Any] = {}
        for text, value in given.items() if base.classes else ():
            if (name := _usual(base, text)) not in base.classes:
                fix = suggestion(text, base.classes) or f"Use {', '.join(base.classes)}."
                self._wrong(f"{key} names {quoted(text)}, which is no class.", fix)
            elif name in found:
                self._wrong(f"{key} names {quoted(name)} twice.", "Take one out.")
            found[name] = value
        lacking = [quoted(name) for name in base.classes if name not in found]
        if complete and lacking and key in self.table and not self.problems[before:]:
            self._wrong(f"{key} lacks {first_few(lacking, 5)}.", "Name every class.")
        return {} if self.problems[before:] else found

    def _target(self, base: Attribute) -> tuple[float, ...]:
        given = self.table.get("target")
        if given is None or not base.classes:
            return base.target
        if isinstance(given, str) and given.strip().lower() == "uniform":
            return uniform(base.classes)
        if not isinstance(given, dict):
            fix = 'Write target = "uniform", or shares such as target = { yes = 0.3, no = 0.7 }.'
            self._wrong(f"target is {quoted(str(given))}.", fix)
        elif found := self._by_class("target", base, complete=True):
            shares = [found[name] for name in base.classes]
            if not all(type(share) in (int, float) and 0 <= share <= 1 for share in shares):
                self._wrong("target has a share that is not from 0 to 1.", "Write 60% as 0.6.")
            elif round(abs(sum(shares) - 1), 9) > ROUNDING:
                self._wrong(f"target adds up to {sum(shares):g}.", "Make its shares add up to 1.")
            else:
                return tuple(share / sum(shares) for share in shares)
        return ()

    def _words(self, base: Attribute) -> dict[str, str]:
        words = dict(base.words)
        for name, given in self._by_class("words", base, complete=False).items():
            words[name] = self._text(given, f"words for {quoted(name)}", LONGEST_WORDS)
        # A reply may be a class's name, too.
        replies = {(c, _key(text)) for c in base.classes for text in (c, words.get(c, c))}
        self._distinct(sorted(replies), "A judge", "Give each its own words.")
        return words

    def _captions(self, base: Attribute) -> Mapping[str, tuple[str, ...]]:
        found, captions = self._by_class("captions", base, complete=True), {}
        for name in base.classes if found else ():
            texts = found[name] if isinstance(found[name], list) else [found[name]]
            if not 1 <= len(texts) <= MOST_CAPTIONS:
                reason = f"{quoted(name)} has {len(texts):,} captions."
                self._wrong(reason, f"Give it 1 to {MOST_CAPTIONS}.")
                continue
            what = f"a caption for {quoted(name)}"
            captions[name] = tuple(
                self._text(text, what, LONGEST_TEXT, placeholder=True) for text in texts
            )
        whole = ((name, " ".join(sorted(texts))) for name, texts in captions.items())
        self._distinct(whole, "A judge", "Give each its own captions.")
        return captions or base.captions


def _key(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation. A sign counts."""
    plain = re.sub("['’]", "", normalize("NFKC", text).casefold())
    return "_".join(re.findall(r"(?:^[-<>](?=\d))?[^\W_]+", plain))


def _usual(attribute: Attribute, text: str) -> str:
    """The attribute's own spelling of a class that it has, else the text."""
    known = {_key(name): name for name in attribute.known_classes}
    other = attribute.spellings if attribute.name == "gender" else {}
    return known.get(_key(text)) or other.get(_key(text), text)
