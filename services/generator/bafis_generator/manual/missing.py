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
from bafis_generator.rewriting.stored import Rewriting

IDENTITY = ("occupation", "language", "group", "text")


def write_missing(
    place: Place,
    model: str,
    prompts: Sequence[Prompt],
    images: int,
    out: Path,
    rewriting: Rewriting | None,
) -> int:
    """Returns how many prompts still lack images."""
    as_lines = out.suffix.lower() == ".txt"
    check_output(out.with_suffix(".csv") if as_lines else out)
    if as_lines and out.is_dir():
        raise InputError(f"{out} is a folder.", "Name a file.")
    with existing_study(place) as study:
        missing = missing_prompts(study, model, prompts, images=images, rewriting=rewriting)
    if as_lines:
        write_whole(out, "".join(" ".join(t.split()) + "\n" for t in missing["text"]).encode())
    else:
        write_table(missing, out)
    return missing.height


def missing_prompts(
    study: Study | None,
    model: str,
    prompts: Sequence[Prompt],
    *,
    images: int,
    rewriting: Rewriting | None = None,
) -> pl.DataFrame:
    """The prompts that have fewer than `images` images of this model, in the order given.

    With a rewriting, each of a prompt's texts has a row.
    """
    held = _images_held(study, model, rewriting is not None) if study else Counter()
    wanted: Counter[tuple[str | None, ...]] = Counter()
    for key, prompt in {identity(p): p for p in prompts if p.text}.items():
        texts = rewriting.of_prompt(prompt)[:images] if rewriting else [key[-1]] * images
        wanted.update((*key, text) for text in texts)
    text = dict.fromkeys(IDENTITY, pl.String)
    frame = pl.DataFrame(
        [(*key, sent, n, original) for (*key, original, sent), n in (wanted - held).items()],
        schema=text | {"missing": pl.Int64, "original": pl.String},
        orient="row",
    )
    return frame if rewriting else frame.drop("original")


def _images_held(study: Study, model: str, rewritten: bool) -> Counter[tuple[str | None, ...]]:
    sent = schema.samples.c.sent_prompt if rewritten else schema.prompts.c.text
    query = (
        select(*(schema.prompts.c[name] for name in IDENTITY), sent)
        .join_from(schema.samples, schema.prompts)
        .where(schema.samples.c.model == model, schema.samples.c.outcome == "image")
    )
    with study.engine.connect() as connection:
        return Counter(tuple(row) for row in connection.execute(query))
