"""What each model made of one prompt, in rows by seed where models share seeds."""

from dataclasses import dataclass

import polars as pl

KEYS = ("occupation", "language", "group")
MOST_ROWS = 24


@dataclass(frozen=True)
class Row:
    seed: int | None
    samples: list[int | None]  # for each model


@dataclass(frozen=True)
class Aligned:
    models: list[str]
    rows: list[Row]
    by_seed: bool
    left_out: int  # samples past MOST_ROWS


def number_prompts(samples: pl.DataFrame) -> pl.DataFrame:
    """Each sample's model and seed, with the `number` and `title` of its prompt.

    A sample without a text joins the others of its occupation, language and group, if they agree.
    """
    text = pl.col("prompt")
    only = pl.when(text.drop_nulls().n_unique().over(KEYS) == 1).then(text.max().over(KEYS))
    described = pl.concat_str(KEYS, separator=", ", ignore_nulls=True).replace("", None)
    return samples.with_columns(prompt=text.fill_null(only)).select(
        "sample",
        "model",
        "seed",
        number=pl.struct(*KEYS, "prompt").rank("dense"),
        title=pl.coalesce(text, described, pl.lit("No known prompt")),
        described=described,
    )


def align(samples: pl.DataFrame) -> Aligned:
    """Of one prompt. Seeds that most models share come first; a repeated one gets more rows."""
    models = samples["model"].unique().sort().to_list()
    sharing = pl.col("model").n_unique().over("seed")
    shared = pl.when(pl.col("seed").is_not_null() & (sharing > 1))
    placed = (
        samples.sort("sample")
        .with_columns(seed=shared.then("seed"), sharing=shared.then(sharing))
        .with_columns(turn=pl.col("sample").cum_count().over("model", "seed"))
        .group_by("sharing", "seed", "turn")
        .agg("model", "sample")
        .sort("sharing", "seed", "turn", descending=[True, False, False], nulls_last=True)
    )
    rows = [
        Row(seed, list(map(dict(zip(own, chosen, strict=True)).get, models)))
        for seed, own, chosen in placed.head(MOST_ROWS).select("seed", "model", "sample").rows()
    ]
    left_out = int(placed.slice(MOST_ROWS)["sample"].list.len().sum())
    return Aligned(models, rows, bool(placed["seed"].count()), left_out)
