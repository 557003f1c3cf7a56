"""Finds the samples that a user names by file, by a path on disk or by hash."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from hashlib import file_digest
from pathlib import Path, PurePosixPath

from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.phrases import first_few
from bafis.core.study.schema import files, samples
from bafis.core.study.study import Study
from bafis.core.tables.names import quoted

HASH_PREFIX = re.compile(r"[0-9a-f]{8,64}")
SHOWN = 5


@dataclass(frozen=True)
class NamedSample:
    id: int
    model: str
    file: str | None
    sha256: str | None

    @property
    def name(self) -> str:
        return self.file or (self.sha256 or "")[:12]


def find_samples(study: Study, names: Sequence[str], model: str | None = None) -> list[NamedSample]:
    """One error tells of the names that are unknown or fit several samples."""
    index = _Index(study, model)
    found: list[NamedSample] = []
    problems = []
    for name in dict.fromkeys(names):
        matches = index.matches(name)
        found += matches
        if not _is_clear(matches):
            problems.append((name, matches))
    if problems:
        said = [index.explain(*problem) for problem in problems[:SHOWN]]
        if len(problems) > SHOWN:
            said.append(f"Further names that are unknown or unclear: {len(problems) - SHOWN:,}.")
        raise InputError(
            " ".join(said),
            "Nothing was changed. `bafis export images` has each image's file and sha256.",
        )
    return list(dict.fromkeys(found))


def _is_clear(matches: Sequence[NamedSample]) -> bool:
    """Copies of one picture within a model go together."""
    return len({(one.model, one.sha256 or one.id) for one in matches}) == 1


class _Index:
    def __init__(self, study: Study, model: str | None) -> None:
        query = select(*samples.c["id", "model", "file", "image_hash"]).order_by(samples.c.id)
        with study.engine.connect() as connection:
            every = [NamedSample(*row) for row in connection.execute(query)]
            self._imported: dict[str, int | None] = dict(
                connection.execute(select(*files.c["location", "sample_id"])).all()
            )
        models = sorted({one.model for one in every})
        if model is not None and model not in models:
            raise InputError(
                f"The study has no model {quoted(model)}.", f"It has {first_few(models, 20)}."
            )
        self._of = f"of {model}" if model else "in the study"
        self._by_id = {one.id: one for one in every if model in (None, one.model)}
        self._by_file, self._by_base, self._by_hash = (
            defaultdict[str, list[NamedSample]](list) for _ in range(3)
        )
        for one in self._by_id.values():
            if one.file:
                self._by_file[_key(one.file)].append(one)
                self._by_base[_base(one.file)].append(one)
            if one.sha256:
                self._by_hash[one.sha256[:8]].append(one)

    def matches(self, name: str) -> list[NamedSample]:
        named = self._by_file.get(_key(name), [])
        if _is_clear(named):
            return named
        if os.path.isfile(name):  # noqa: PTH113 - Path raises if the name is too long
            return self._on_disk(Path(name)) or named
        ending = "/" + _key(name)
        return (
            named
            or self._hashed(name.lower())
            or [one for one in self._namesakes(name) if _key(one.file or "").endswith(ending)]
        )

    def explain(self, name: str, matches: Sequence[NamedSample]) -> str:
        if not matches:
            close = self._namesakes(name) or [
                self._by_file[key][0] for key in get_close_matches(_key(name), self._by_file, 3)
            ]
            meant = f" Did you mean {_some(one.name for one in close)}?" if close else ""
            return f"No image {self._of} is named {quoted(name)}.{meant}"
        if len(models := sorted({one.model for one in matches})) > 1:
            return f"{quoted(name)} fits images of {_some(models)}. Choose with --model."
        some = _some(f"{one.file or ''} {(one.sha256 or '')[:12]}".strip() for one in matches)
        return f"{quoted(name)} fits {len(matches):,} images: {some}. Give the path or the hash."

    def _namesakes(self, name: str) -> list[NamedSample]:
        return self._by_base.get(_base(name), [])

    def _hashed(self, prefix: str) -> list[NamedSample]:
        found = self._by_hash.get(prefix[:8], []) if HASH_PREFIX.fullmatch(prefix) else []
        return [one for one in found if (one.sha256 or "").startswith(prefix)]

    def _on_disk(self, path: Path) -> list[NamedSample]:
        """The sample that was imported from there, or else those with the same content."""
        with path.open("rb") as file:
            same = self._hashed(file_digest(file, "sha256").hexdigest())
        imported = self._imported.get(str(path.resolve()))
        return [one for one in same if one.id == imported] or same


def _key(file: str) -> str:
    return str(PurePosixPath(unicodedata.normalize("NFC", file).replace("\\", "/")))


def _base(file: str) -> str:
    return _key(file).rpartition("/")[2]


def _some(names: Iterable[str]) -> str:
    return first_few(dict.fromkeys(names), SHOWN)
