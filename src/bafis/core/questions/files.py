"""Reads what `--ask` names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.toml_file import read_toml

BUILT_IN = Path(__file__).with_name("built_in.toml")
MAX_FILE_BYTES = 100_000


def built_in_questions() -> dict[str, Attribute]:
    return {one.name: one for one in _read_file(BUILT_IN)}


def read_questions(asks: Sequence[str]) -> list[Attribute]:
    known = built_in_questions()
    return [
        one for ask in asks for one in ([known[ask]] if ask in known else _read_file(Path(ask)))
    ]


def _read_file(path: Path) -> list[Attribute]:
    return list(map(_attribute, read_toml(path, most_bytes=MAX_FILE_BYTES)["attribute"]))


def _attribute(table: dict[str, Any]) -> Attribute:
    name = table["name"]
    base = ATTRIBUTES.get(name) or Attribute(name, table.get("of", "image"), ())
    classes = tuple(table.get("classes", base.classes))
    if classes != base.classes:
        base = replace(base, classes=classes, target=(), coarse_classes=(), limits=(), keys="")
    if target := table.get("target"):
        shares = dict.fromkeys(classes, 1 / len(classes)) if isinstance(target, str) else target
        base = replace(base, target=tuple(shares[c] for c in classes))
    captions = {c: (text,) for c, text in table.get("captions", {}).items()}
    words = table.get("words", {})
    return replace(base, question=table["question"], words=words, captions=captions)
