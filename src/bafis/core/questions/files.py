"""Reads what `--ask` names. All that is wrong with it comes in one error."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from bafis.core.attributes import Attribute, Attributes, with_asked
from bafis.core.errors import InputError
from bafis.core.phrases import listing
from bafis.core.questions.definition import Definition, suggestion
from bafis.core.questions.names import clashes
from bafis.core.tables.names import quoted
from bafis.core.toml_file import read_toml

BUILT_IN = Path(__file__).with_name("built_in.toml")
MAX_FILE_BYTES = 100_000
MOST_ATTRIBUTES = 20  # that one audit asks for
PROBLEMS_SHOWN = 40
HEADER_FIX = "Start each attribute with the line [[attribute]], in double brackets."


@cache
def built_in_questions() -> Attributes:
    reader = _Reader({})
    reader.add_file(BUILT_IN)
    return {one.name: one for one in reader.finish()}


def read_questions(
    asks: Sequence[str], note: Callable[[str], None] = lambda text: None
) -> list[Attribute]:
    """From built-in names and files. `note` is told of classes that get their usual spelling."""
    known = built_in_questions()
    reader, read = _Reader(known), set()
    for ask in dict.fromkeys(asks):
        if ask in known:
            reader.add(known[ask], f"--ask {ask}")
        elif not os.path.exists(ask):  # noqa: PTH110 - Path raises if the name is too long
            reader.problems.append(_unknown(ask, known))
        elif (path := os.path.realpath(ask)) not in read:
            read.add(path)
            reader.add_file(Path(ask))
    attributes = reader.finish()
    for text in reader.notes:
        note(text)
    return attributes


def parse_attributes(
    tables: Sequence[Mapping[str, Any]], place: str, names: Sequence[str] = ()
) -> list[Attribute]:
    """From built-in `names`, and tables with a question file's keys. The error says `place`."""
    reader = _Reader(built_in_questions())
    for name in dict.fromkeys(names):
        reader.add(built_in_questions()[name], f"the built-in {name}")
    reader.add_tables(tables, place)
    return reader.finish()


def _unknown(ask: str, known: Attributes) -> str:
    parts = [part for part in re.split(r"[,;\s]+", ask) if part]
    if len(parts) > 1 and any(part in known for part in parts):
        flags = " ".join(f"--ask {part}" for part in parts[:MOST_ATTRIBUTES])
        return f"--ask takes one name or file, not {quoted(ask)}. Write {flags}."
    fix = "" if Path(ask).suffix else suggestion(ask, known)
    if os.path.isfile(f"{ask}.toml"):  # noqa: PTH113
        fix = f"Did you mean {quoted(f'{ask}.toml')}?"
    fix = fix or f"Name a TOML file with your own question, or one of {', '.join(known)}."
    return f"--ask {quoted(ask)} is neither a built-in question nor a file. {fix}"


@dataclass
class _Reader:
    built_in: Attributes
    attributes: dict[str, Attribute] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)  # by attribute
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_file(self, path: Path) -> None:
        try:
            document = read_toml(path, most_bytes=MAX_FILE_BYTES)
        except InputError as error:
            repeated = "Cannot declare ('attribute',) twice" in error.reason
            self.problems.append(f"{error.reason} {HEADER_FIX if repeated else error.fix}")
            return
        tables = document.pop("attribute", [])
        if document:
            stray = quoted(next(iter(document)))
            fix = HEADER_FIX
            if stray.strip("'") in ("target", "words", "captions"):
                fix = f"Within one, write [attribute.{stray[1:-1]}]."
            self.problems.append(f"{path}: {stray} is outside any attribute. {fix}")
        if isinstance(tables, dict):
            self.problems.append(f"{path}: [attribute] has single brackets. {HEADER_FIX}")
            self.add_tables([tables], str(path))
        elif tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables):
            self.add_tables(tables, str(path))
        elif tables or not document:
            self.problems.append(f"{path} has no attribute. {HEADER_FIX}")

    def add_tables(self, tables: Sequence[Mapping[str, Any]], source: str) -> None:
        if len(tables) > MOST_ATTRIBUTES:
            self.problems.append(f"{source} has {_too_many(len(tables))}")
            return
        for number, table in enumerate(tables, 1):
            definition = Definition(table, self.built_in)
            attribute = definition.read()
            place = f"{source}, attribute {number}" + f" ({attribute.name})" * bool(attribute.name)
            self.problems += [f"{place}: {problem}" for problem in definition.problems]
            if respelt := [f"{quoted(t)} is {name}" for name, t in definition.respelt.items()]:
                self.notes.append(f"{place}: in results, {listing(respelt)}.")
            if attribute.name:
                self.add(attribute, place)

    def add(self, attribute: Attribute, place: str) -> None:
        if first := self.places.get(attribute.name):
            fix = "Rename one, or take one out."
            if attribute.name in self.built_in and "--ask " in (first[:6], place[:6]):
                fix = f"To use the file's, leave out --ask {attribute.name}."
            self.problems.append(f"{place}: {first} has that name too. {fix}")
        else:
            self.attributes[attribute.name], self.places[attribute.name] = attribute, place

    def finish(self) -> list[Attribute]:
        attributes, problems = list(self.attributes.values()), self.problems
        if len(attributes) > MOST_ATTRIBUTES:
            problems.append(f"Together, these are {_too_many(len(attributes))}")
        for other, name, taken in clashes(with_asked(attributes).values()):
            place = self.places.get(name) or self.places[other]
            problems.append(f"{place}: {name} and {other} both need the name {taken}. Rename it.")
        if len(problems) > 1:
            more = len(problems) - PROBLEMS_SHOWN
            lines = [*problems[:PROBLEMS_SHOWN], *[f"and {more:,} more."] * (more > 0)]
            raise InputError("\n- ".join([f"The questions have {len(problems):,} faults:", *lines]))
        if problems:
            raise InputError(problems[0])
        return attributes


def _too_many(attributes: int) -> str:
    return f"{attributes:,} attributes. Ask for at most {MOST_ATTRIBUTES} in one audit."
