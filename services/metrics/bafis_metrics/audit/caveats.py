"""What a reader of the figures should know about the images behind them."""

import polars as pl

from bafis.core.lookalikes import lookalike_warnings
from bafis.core.phrases import count
from bafis.core.summary import Copies


def caveats(
    samples: pl.DataFrame, faces: pl.DataFrame, copies: list[Copies], *, supplied: bool
) -> list[str]:
    pictured = samples.filter(pl.col("sha256").is_not_null())
    found = lookalike_warnings(samples["model"].unique().sort(), "measured")
    found += map(_copies, copies)
    shared = pictured.unique(["sha256", "model"], keep="first", maintain_order=True)
    shared = shared.filter(pl.col("sha256").is_duplicated()).sort("sha256", "sample")
    if shared.height:
        first, second = shared["file"].fill_null("a generated image").head(2)
        found.append(
            f"Different models share {count(shared['sha256'].n_unique(), 'picture')} "
            f"({first} and {second}, for one). Such a picture counts for each of them."
        )
    unlabelled = pictured.join(faces, on="sample", how="anti")
    if supplied and unlabelled.height:
        found.append(
            f"The labels don't mention {unlabelled.height:,} of the study's images "
            f"({unlabelled['file'][0]}, for one). These are in no bias figure."
        )
    undescribed = samples.filter(pl.col("occupation").is_null(), pl.col("prompt").is_null())
    if undescribed.height > 1 and not faces.is_empty():
        found.append(
            f"{undescribed.height:,} images have no known occupation or prompt. For MAD and "
            "deviation, those of one model count as answers to a single prompt."
        )
    return found


def _copies(found: Copies) -> str:
    said = [f"{found.model} has exact copies: {found.copies:,} of its {found.images:,} images."]
    if found.within_prompts:
        said.append(f"Within one prompt: {found.within_prompts:,}, which are in no figure.")
    if across := found.copies - found.within_prompts:
        said.append(
            f"Across prompts: {across:,}, which count for each prompt, so the intervals may be "
            "too narrow."
        )
    if found.many:
        said.append("With this many, the model can't pass `bafis check`.")
    return " ".join(said)
