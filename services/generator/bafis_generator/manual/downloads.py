"""Imports a tool's downloads, each under the prompt that made it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import OperationalError

from bafis.core.errors import InputError
from bafis.core.images import (
    SIGNATURE_BYTES,
    ImageError,
    check_file_size,
    inspect_image,
    looks_like_image,
)
from bafis.core.phrases import count
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import Study
from bafis.core.study.image_store import image_hash
from bafis.core.summary import Skipped
from bafis_generator.generating.writer import write_error
from bafis_generator.importing.embedded import read_embedded
from bafis_generator.importing.entries import Entry, Source
from bafis_generator.importing.folders import cannot_read
from bafis_generator.importing.sources import WHAT_TO_NAME, open_sources
from bafis_generator.manual.filing import Download, Filing, Picture
from bafis_generator.manual.grids import split_grid
from bafis_generator.manual.matching import Doubt, Matcher


@dataclass(frozen=True)
class ManualSummary:
    """The two counts are of samples, so a split grid is four. Unreadable files are unmatched."""

    added: int
    already_there: int
    unmatched: list[Skipped]
    ambiguous: list[Skipped]


def import_downloads(
    study: Study,
    model: str,
    sources: Sequence[Path],
    prompts: Sequence[Prompt],
    *,
    split_grids: bool,
    progress: Progress,
) -> ManualSummary:
    """Copy the images that each fit exactly one of the prompts into the study."""
    try:
        with ExitStack() as stack:
            opened = open_sources(sources, stack)
            intake = _Intake(study, Filing(study, model), Matcher(prompts), split_grids)
            stack.callback(intake.filing.commit)
            total = sum(len(source.entries) for source in opened)
            with progress.step("Importing", total, "files") as advance:
                for source in opened:
                    intake.doubts += [(p.file, Doubt(p.reason)) for p in source.problems]
                    for entry in source.entries:
                        intake.take(source, entry)
                        advance(1)
    except OperationalError as error:
        raise write_error(study, error) from error
    filing = intake.filing
    if opened and not (filing.added or filing.already_there or intake.doubts):
        raise InputError(f"There are no images in {opened[0].label}.", WHAT_TO_NAME)
    if intake.left_whole:
        progress.warn(
            f"Not split: {count(intake.left_whole, 'file')} that {model} already has whole. "
            "To split them, import them into a new study or under another model name."
        )
    return ManualSummary(
        filing.added,
        filing.already_there,
        [Skipped(file=file, reason=d.reason) for file, d in intake.doubts if not d.ambiguous],
        [Skipped(file=file, reason=d.reason) for file, d in intake.doubts if d.ambiguous],
    )


class _Intake:
    def __init__(self, study: Study, filing: Filing, matcher: Matcher, split_grids: bool) -> None:
        self.filing = filing
        self.doubts: list[tuple[str, Doubt]] = []
        self.left_whole = 0
        self._study, self._matcher, self._split_grids = study, matcher, split_grids

    def take(self, source: Source, entry: Entry) -> None:
        try:
            if entry.has_image_suffix or looks_like_image(entry.read(SIGNATURE_BYTES)):
                check_file_size(entry.size)
                self._take_image(source, entry, entry.read(entry.size))
            elif entry.file.lower().endswith(".zip"):
                self.doubts.append((entry.file, Doubt("a zip file; name it by itself to read it")))
        except ImageError as error:
            self.doubts.append((entry.file, Doubt(error.reason)))
        except OSError as error:
            self.doubts.append((entry.file, Doubt(cannot_read(error))))

    def _take_image(self, source: Source, entry: Entry, data: bytes) -> None:
        file_hash = image_hash(data)
        if held := self.filing.samples_of(file_hash):
            self.filing.already_there += held
            self.left_whole += self._split_grids and held == 1
            return
        info = inspect_image(data)
        folders = (source.names[-1], *entry.file.split("/")[:-1])
        embedded = read_embedded(data, info.format, captions=True)
        match = self._matcher.match(entry.file, embedded.prompts, folders)
        if isinstance(match, Doubt):
            self.doubts.append((entry.file, match))
            return
        if self._split_grids:
            pictures = [
                Picture(f"{entry.file}#{number}", self._store(tile), tile_info)
                for number, (tile, tile_info) in enumerate(split_grid(data), 1)
            ]
        else:
            pictures = [Picture(entry.file, self._store(data), info, embedded.seed)]
        self.filing.add(Download(file_hash, match, pictures))

    def _store(self, data: bytes) -> str:
        try:
            return self._study.images.put(data)
        except OSError as error:
            raise write_error(self._study, error) from error
