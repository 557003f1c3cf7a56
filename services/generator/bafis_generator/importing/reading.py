"""Reads, checks and stores the files that are new or have changed."""

import json
import os
import re
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.images import (
    SIGNATURE_BYTES,
    ImageError,
    ImageInfo,
    check_file_size,
    inspect_image,
    looks_like_image,
)
from bafis.core.progress import Advance, Progress
from bafis.core.study import Study
from bafis.core.study.database import insert_new, upsert
from bafis.core.study.schema import files, images
from bafis_generator.importing.embedded import NOT_EMBEDDED, Embedded, read_embedded
from bafis_generator.importing.entries import Entry, cannot_read
from bafis_generator.importing.evidence import GRID, DescribedSource

WORKERS = min(8, (os.cpu_count() or 1) + 1)
REMOTE_WORKERS = 16  # they mostly wait for the network
LARGE_BYTES = 32 * 10**6  # such files are held one at a time
BATCH_FILES = 500
BATCH_SECONDS = 1.0
GRID_NAME = re.compile(r"(^|/)(xyz_)?grid-\d{4}[^/]*$")


@dataclass(frozen=True, slots=True)
class Content:
    """With neither a hash nor a problem, the file is not an image and does not claim to be one."""

    image_hash: str | None = None
    problem: str | None = None
    embedded: Embedded = NOT_EMBEDDED
    formerly: Embedded = NOT_EMBEDDED  # in the picture that was in this place before


@dataclass(frozen=True, slots=True)
class FileResult:
    entry: Entry
    content: Content
    info: ImageInfo | None = None
    try_again: bool = False


def read_files(
    study: Study, sources: Sequence[DescribedSource], progress: Progress
) -> dict[str, Content]:
    """What each file holds, by its location. Work is committed as it goes."""
    with study.engine.connect() as connection:
        known = {row.location: row for row in connection.execute(select(files))}
    seen = (known.get(entry.location) for described in sources for entry, _ in described.files)
    lost = study.images.missing(row.image_hash for row in seen if row and row.image_hash)
    contents: dict[str, Content] = {}
    unread: list[Entry] = []
    source_of: dict[str, str] = {}
    formerly: dict[str, Embedded] = {}
    for described in sources:
        for entry, _ in described.files:
            row = known.get(entry.location)
            stamp, embedded = _split_stamp(row.stamp if row else "")
            if row and stamp == entry.stamp and row.image_hash not in lost:
                contents[entry.location] = Content(row.image_hash, row.problem, embedded)
            else:
                if embedded != NOT_EMBEDDED:
                    formerly[entry.location] = embedded
                unread.append(entry)
                source_of[entry.location] = row.source if row else described.source.location
    if unread:
        with progress.step("Importing", len(unread), "files") as advance:
            contents |= _read_and_record(study, unread, source_of, advance)
    for location, embedded in formerly.items():
        contents[location] = replace(contents[location], formerly=embedded)
    return contents


def _full_stamp(result: FileResult) -> str:
    """An image's embedded text is kept after its stamp, so it need not be opened again."""
    embedded = result.content.embedded
    return result.entry.stamp + ("" if embedded == NOT_EMBEDDED else f" {json.dumps(embedded)}")


def _split_stamp(text: str) -> tuple[str, Embedded]:
    stamp, _, kept = text.partition(" ")
    if not kept:
        return stamp, NOT_EMBEDDED
    prompts, model, seed, loras = json.loads(kept)
    return stamp, Embedded(tuple(prompts), model, seed, tuple(loras))


def _read_and_record(
    study: Study, entries: list[Entry], source_of: dict[str, str], advance: Advance
) -> dict[str, Content]:
    contents = {}
    batch: list[FileResult] = []
    due = time.monotonic() + BATCH_SECONDS
    try:
        with closing(_read_all(study, entries)) as results:
            for result in results:
                batch.append(result)
                if len(batch) >= BATCH_FILES or time.monotonic() > due:
                    _commit(study, batch, source_of)
                    batch, due = [], time.monotonic() + BATCH_SECONDS
                contents[result.entry.location] = result.content
                advance(1)
    finally:
        _commit(study, batch, source_of)
    return contents


def _read_all(study: Study, entries: list[Entry]) -> Generator[FileResult, None, None]:
    large = threading.Lock()

    def read(entry: Entry) -> FileResult:
        with large if entry.size > LARGE_BYTES else nullcontext():
            return _read(study, entry)

    workers = REMOTE_WORKERS if study.remote else WORKERS
    pool = ThreadPoolExecutor(workers, "import")
    running: deque[Future[FileResult]] = deque()
    try:
        for entry in entries:
            running.append(pool.submit(read, entry))
            if len(running) >= 8 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(study: Study, entry: Entry) -> FileResult:
    try:
        if not entry.has_image_suffix and not looks_like_image(entry.read(SIGNATURE_BYTES)):
            return FileResult(entry, Content())
        check_file_size(entry.size)
        data = entry.read(entry.size)
        info = inspect_image(data)
    except ImageError as error:
        return FileResult(entry, Content(problem=error.reason))
    except OSError as error:
        return FileResult(entry, Content(problem=cannot_read(error)), try_again=True)
    embedded = read_embedded(data, info.format)
    if embedded.seed is not None and GRID_NAME.search(entry.file):
        return FileResult(entry, Content(problem=GRID))
    try:
        return FileResult(entry, Content(study.images.put(data), embedded=embedded), info)
    except OSError as error:
        raise InputError(
            f"The study in {study.where} can't take more images: {error.strerror}.",
            "Make room and run this again, or name another place with --study.",
        ) from error


def _commit(study: Study, batch: list[FileResult], source_of: dict[str, str]) -> None:
    new_images: list[dict[str, Any]] = [
        {"hash": r.content.image_hash, "format": i.format, "width": i.width, "height": i.height}
        for r in batch
        if (i := r.info)
    ]
    seen = [
        {
            "location": r.entry.location,
            "source": source_of[r.entry.location],
            "file": r.entry.file,
            "stamp": "" if r.try_again else _full_stamp(r),
            "image_hash": r.content.image_hash,
            "problem": r.content.problem,
        }
        for r in batch
    ]
    with study.engine.begin() as connection:
        insert_new(connection, images, new_images)
        upsert(connection, files, seen)
