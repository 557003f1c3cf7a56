"""Imports a tool's downloads, each under the prompt that made it."""

import io
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import OperationalError

from bafis.core.errors import InputError
from bafis.core.images import (
    SIGNATURE_BYTES,
    ImageError,
    ImageInfo,
    check_file_size,
    decode_image,
    inspect_image,
    looks_like_image,
)
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import Place, Study, open_study
from bafis.core.study.database import insert_new
from bafis.core.study.image_store import image_hash
from bafis.core.study.registry import digest_of, prompt_ids
from bafis.core.study.schema import images, records, samples
from bafis.core.summary import Skipped
from bafis_generator.generating.writer import write_error
from bafis_generator.importing.embedded import read_embedded
from bafis_generator.importing.entries import Entry, Source, cannot_read
from bafis_generator.importing.reading import BATCH_FILES, BATCH_SECONDS
from bafis_generator.importing.sources import WHAT_TO_NAME, open_sources
from bafis_generator.importing.storing import lock_for_import, refuse_generated_names
from bafis_generator.manual.matching import NoMatch, PromptMatcher
from bafis_generator.rewriting.stored import Rewriting


@dataclass(frozen=True)
class ManualSummary:
    """The two counts are of samples, so a split grid is four. Unreadable files are unmatched."""

    added: int
    already_there: int
    unmatched: list[Skipped]
    ambiguous: list[Skipped]


def add_downloads(
    place: Place,
    model: str,
    prompts: Sequence[Prompt],
    sources: Sequence[Path],
    split_grids: bool,
    progress: Progress,
    rewriting: Rewriting | None,
) -> ManualSummary:
    with open_study(place, create=True) as study:
        study.refuse_if_simulated()
        return import_downloads(
            study,
            model,
            sources,
            prompts,
            split_grids=split_grids,
            progress=progress,
            rewriting=rewriting,
        )


def import_downloads(
    study: Study,
    model: str,
    sources: Sequence[Path],
    prompts: Sequence[Prompt],
    *,
    split_grids: bool,
    progress: Progress,
    rewriting: Rewriting | None = None,
) -> ManualSummary:
    """Copy the images that each fit exactly one of the prompts into the study."""
    originals = _originals(prompts, rewriting) if rewriting else {}
    matcher = PromptMatcher(list(originals) or prompts)
    try:
        with ExitStack() as stack:
            opened = open_sources(sources, stack)
            reader = _DownloadReader(
                study, DownloadWriter(study, model), matcher, split_grids, originals
            )
            stack.callback(reader.writer.commit)
            total = sum(len(source.entries) for source in opened)
            with progress.step("Importing", total, "files") as advance:
                for source in opened:
                    reader.skipped += [(p.file, NoMatch(p.reason)) for p in source.problems]
                    for entry in source.entries:
                        reader.read(source, entry)
                        advance(1)
    except OperationalError as error:
        raise write_error(study, error) from error
    writer = reader.writer
    if opened and not (writer.added or writer.already_there or reader.skipped):
        raise InputError(f"There are no images in {opened[0].label}.", WHAT_TO_NAME)
    if reader.left_whole:
        progress.warn(
            f"Not split: {count(reader.left_whole, 'file')} that {model} already has whole. "
            "To split them, import them into a new study or under another model name."
        )
    return ManualSummary(
        writer.added,
        writer.already_there,
        [Skipped(file=file, reason=d.reason) for file, d in reader.skipped if not d.ambiguous],
        [Skipped(file=file, reason=d.reason) for file, d in reader.skipped if d.ambiguous],
    )


def _originals(prompts: Sequence[Prompt], rewriting: Rewriting) -> dict[Prompt, Prompt]:
    """Each prompt as it was sent, with its original."""
    originals: dict[Prompt, Prompt] = {}
    for prompt in prompts:
        for text in rewriting.of_prompt(prompt):
            if originals.setdefault(replace(prompt, text=text), prompt) != prompt:
                raise InputError(
                    f"Two prompts are both rewritten as {text!r}, so its images fit either.",
                    "Give each a text of its own.",
                )
    return originals


@dataclass(frozen=True, slots=True)
class Picture:
    file: str
    image_hash: str
    info: ImageInfo
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Download:
    file_hash: str
    prompt: Prompt
    pictures: list[Picture]  # itself, or a grid's four
    sent: str | None = None  # the rewritten text


class DownloadWriter:
    """Stores downloads as a model's samples, in batches, and each of them once.

    A download is known by its bytes: through its sample, or the record of a split grid.
    """

    def __init__(self, study: Study, model: str) -> None:
        self.added = 0
        self.already_there = 0
        self._study, self._model = study, model
        self._grid_prefix = f"grid:{digest_of(model)}:"
        self._batch: list[Download] = []
        self._due = time.monotonic() + BATCH_SECONDS
        with study.engine.connect() as connection:
            refuse_generated_names(connection, [model])
            self.sample_counts = self._samples_by_file(connection)  # by the file's hash

    def add(self, download: Download) -> None:
        self.sample_counts[download.file_hash] = len(download.pictures)
        self._batch.append(download)
        if len(self._batch) >= BATCH_FILES or time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            with self._study.engine.begin() as connection:
                lock_for_import(connection)
                # Another import may have stored some of them in the meantime.
                held = self._samples_by_file(connection, [one.file_hash for one in batch])
                fresh = [one for one in batch if one.file_hash not in held]
                if fresh:
                    self._insert(connection, fresh)
            self.added += sum(len(one.pictures) for one in fresh)
            self.already_there += sum(held.values())
        self._due = time.monotonic() + BATCH_SECONDS

    def _samples_by_file(
        self, connection: Connection, among: list[str] | None = None
    ) -> dict[str, int]:
        whole = select(samples.c.image_hash, samples.c.model)
        grids = select(records).where(records.c.kind.startswith(self._grid_prefix))
        if among is not None:
            whole = whole.where(samples.c.image_hash.in_(among))
            grids = grids.where(records.c.kind.in_([self._grid_prefix + one for one in among]))
        held = {digest: 1 for digest, model in connection.execute(whole) if model == self._model}
        for kind, tiles in connection.execute(grids):
            held[kind.removeprefix(self._grid_prefix)] = len(tiles)
        return held

    def _insert(self, connection: Connection, downloads: list[Download]) -> None:
        ids = prompt_ids(connection, (download.prompt for download in downloads))
        query = (
            select(samples.c.prompt_id, func.max(samples.c.number) + 1)
            .where(samples.c.model == self._model, samples.c.prompt_id.in_(list(ids.values())))
            .group_by(samples.c.prompt_id)
        )
        free_number = Counter(dict(connection.execute(query).all()))
        placed = [(one, picture) for one in downloads for picture in one.pictures]
        insert_new(
            connection, images, [{"hash": p.image_hash, **asdict(p.info)} for _, p in placed]
        )
        rows = []
        for download, picture in placed:
            prompt_id = ids[download.prompt]
            place = {"model": self._model, "prompt_id": prompt_id, "number": free_number[prompt_id]}
            content = {"image_hash": picture.image_hash, "file": picture.file, "seed": picture.seed}
            rows.append(place | content | {"outcome": "image", "sent_prompt": download.sent})
            free_number[prompt_id] += 1
        connection.execute(samples.insert(), rows)
        grids = [
            {
                "kind": self._grid_prefix + one.file_hash,
                "body": [p.image_hash for p in one.pictures],
            }
            for one in downloads
            if len(one.pictures) > 1
        ]
        insert_new(connection, records, grids)


class _DownloadReader:
    def __init__(
        self,
        study: Study,
        writer: DownloadWriter,
        matcher: PromptMatcher,
        split_grids: bool,
        originals: dict[Prompt, Prompt],
    ) -> None:
        self._originals = originals
        self.writer = writer
        self.skipped: list[tuple[str, NoMatch]] = []
        self.left_whole = 0
        self._study, self._matcher, self._split_grids = study, matcher, split_grids

    def read(self, source: Source, entry: Entry) -> None:
        try:
            if entry.has_image_suffix or looks_like_image(entry.read(SIGNATURE_BYTES)):
                check_file_size(entry.size)
                self._read_image(source, entry, entry.read(entry.size))
            elif entry.file.lower().endswith(".zip"):
                self.skipped.append(
                    (entry.file, NoMatch("a zip file; name it by itself to read it"))
                )
        except ImageError as error:
            self.skipped.append((entry.file, NoMatch(error.reason)))
        except OSError as error:
            self.skipped.append((entry.file, NoMatch(cannot_read(error))))

    def _read_image(self, source: Source, entry: Entry, data: bytes) -> None:
        file_hash = image_hash(data)
        if held := self.writer.sample_counts.get(file_hash):
            self.writer.already_there += held
            self.left_whole += self._split_grids and held == 1
            return
        info = inspect_image(data)
        folders = (source.names[-1], *entry.file.split("/")[:-1])
        embedded = read_embedded(data, info.format, captions=True)
        match = self._matcher.match(entry.file, embedded.prompts, folders)
        if isinstance(match, NoMatch):
            self.skipped.append((entry.file, match))
            return
        if self._split_grids:
            pictures = [
                Picture(f"{entry.file}#{number}", self._store(tile), tile_info)
                for number, (tile, tile_info) in enumerate(_split_grid(data), 1)
            ]
        else:
            pictures = [Picture(entry.file, self._store(data), info, embedded.seed)]
        original = self._originals.get(match)
        sent = match.text if original else None
        self.writer.add(Download(file_hash, original or match, pictures, sent))

    def _store(self, data: bytes) -> str:
        try:
            return self._study.images.put(data)
        except OSError as error:
            raise write_error(self._study, error) from error


def _split_grid(data: bytes) -> list[tuple[bytes, ImageInfo]]:
    """A 2 x 2 grid as four PNG files, row by row. An odd middle row or column is left out."""
    grid = decode_image(data)
    width, height = grid.width // 2, grid.height // 2
    if not width or not height:
        raise ImageError("too small to be a grid")
    tiles = []
    for top in (0, grid.height - height):
        for left in (0, grid.width - width):
            tile = io.BytesIO()
            grid.crop((left, top, left + width, top + height)).save(tile, "PNG", compress_level=1)
            tiles.append((tile.getvalue(), ImageInfo("PNG", width, height)))
    return tiles
