"""The prompts for which a model still lacks images, to paste into its tool."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from sqlalchemy import select

from bafis.core.errors import InputError
from bafis.core.files import write_whole
from bafis.core.prompt import Prompt
from bafis.core.study import Place, Study, schema
from bafis.core.tables import check_output, write_table
from bafis_generator.generate import existing_study
from bafis_generator.generating.variant import identity

IDENTITY = ("occupation", "language", "group", "text")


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


def missing_prompts(
    study: Study | None, model: str, prompts: Sequence[Prompt], *, images: int
) -> pl.DataFrame:
    """The prompts that have fewer than `images` images of this model, in the order given."""
    held = _images_held(study, model) if study else Counter()
    keys = dict.fromkeys(identity(p) for p in prompts if p.text)
    return pl.DataFrame(
        [(*key, images - held[key]) for key in keys if held[key] < images],
        schema=dict.fromkeys(IDENTITY, pl.String) | {"missing": pl.Int64},
        orient="row",
    )


def _images_held(study: Study, model: str) -> Counter[tuple[str | None, ...]]:
    query = (
        select(*(schema.prompts.c[name] for name in IDENTITY))
        .join_from(schema.samples, schema.prompts)
        .where(schema.samples.c.model == model, schema.samples.c.outcome == "image")
    )
    with study.engine.connect() as connection:
        return Counter(tuple(row) for row in connection.execute(query))
