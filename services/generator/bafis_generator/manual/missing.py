"""What a model still lacks."""

from collections import Counter
from collections.abc import Sequence

import polars as pl
from sqlalchemy import select

from bafis.core.prompt import Prompt
from bafis.core.study import Study, schema

IDENTITY = ("occupation", "language", "group", "text")


def missing_prompts(
    study: Study | None, model: str, prompts: Sequence[Prompt], *, images: int
) -> pl.DataFrame:
    """The prompts that have fewer than `images` images of this model, in the order given."""
    held = _images_held(study, model) if study else Counter()
    keys = dict.fromkeys(tuple(getattr(p, name) for name in IDENTITY) for p in prompts if p.text)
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
