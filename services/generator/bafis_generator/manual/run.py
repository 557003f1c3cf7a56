"""Generating with a tool that has no API: prompts out, downloads in."""

from collections.abc import Sequence
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.files import write_whole
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import Place, open_study
from bafis.core.tables import check_output, write_table
from bafis_generator.generate import existing_study
from bafis_generator.manual import ManualSummary, import_downloads, missing_prompts


def write_missing(
    place: Place, model: str, prompts: Sequence[Prompt], images: int, out: Path
) -> int:
    """Returns how many prompts still lack images."""
    as_lines = out.suffix.lower() == ".txt"
    check_output(out.with_suffix(".csv") if as_lines else out)
    if as_lines and out.is_dir():
        raise InputError(f"{out} is a folder.", "Name a file.")
    with existing_study(place) as study:
        missing = missing_prompts(study, model, prompts, images=images)
    if as_lines:
        write_whole(out, "".join(" ".join(t.split()) + "\n" for t in missing["text"]).encode())
    else:
        write_table(missing, out)
    return missing.height


def add_downloads(
    place: Place,
    model: str,
    prompts: Sequence[Prompt],
    sources: Sequence[Path],
    split_grids: bool,
    progress: Progress,
) -> ManualSummary:
    with open_study(place, create=True) as study:
        study.refuse_if_simulated()
        return import_downloads(
            study, model, sources, prompts, split_grids=split_grids, progress=progress
        )
