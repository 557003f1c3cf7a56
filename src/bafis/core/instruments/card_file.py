"""Cards as TOML files."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from bafis.core.errors import InputError
from bafis.core.files import write_whole
from bafis.core.instruments.card import Card

MAX_CARD_BYTES = 100_000
PROBLEMS_SHOWN = 4
SEE_FORMAT = "Mend the card; docs/instruments.md lists its fields."


def read_card(path: Path) -> Card:
    return parse_card(read_fields(path), path)


def read_fields(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CARD_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.", "Check that file.") from error
    if len(data) > MAX_CARD_BYTES:
        raise InputError(f"{path} is over {MAX_CARD_BYTES:,} bytes, so it is no card.", SEE_FORMAT)
    try:
        text = _decode(data).replace("\r\n", "\n").replace("\r", "\n")
        fields = tomllib.loads(text.replace("\N{NO-BREAK SPACE}", " "))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.", SEE_FORMAT) from error
    if not fields:
        raise InputError(f"{path} is empty.", SEE_FORMAT)
    if "license" in fields and "licence" not in fields:
        fields["licence"] = fields.pop("license")
    return fields


def parse_card(fields: dict[str, Any], path: Path) -> Card:
    """The card that `fields` describe, with its weights file looked for beside `path`."""
    try:
        card = Card.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{path} is no valid card: {_problems(error)}.", SEE_FORMAT) from error
    if card.weights.file is None:
        return card
    file = path.absolute().parent / card.weights.file
    return card.model_copy(update={"weights": card.weights.model_copy(update={"file": file})})


def write_card(card: Card, path: Path) -> None:
    unused = {"outputs"} if card.role == "detector" else {"min_score", "nms_iou"}
    fields = card.model_dump(mode="json", exclude_none=True, exclude=unused)
    fields["weights"] = card.weights.model_dump(mode="json", exclude_defaults=True)
    write_whole(path, tomlkit.dumps(fields).encode())


def _decode(data: bytes) -> str:
    """TOML is UTF-8, but Windows editors and shells also save these."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def _problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        place = ".".join(str(key + 1) if isinstance(key, int) else key for key in problem["loc"])
        if problem["type"] == "missing":
            problems.append(f"{place} is missing")
        elif problem["type"] == "extra_forbidden":
            problems.append(f"{place!r} is not a field")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{place}: {message}" if place else message)
    more = len(problems) - PROBLEMS_SHOWN
    return "; ".join(problems[:PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
