"""Samples that a user has left out of later audits, each with a reason."""

from collections.abc import Collection
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import and_, exists, select

from bafis.core.errors import InputError
from bafis.core.study.database import lookup_batches, upsert
from bafis.core.study.query import query_frame
from bafis.core.study.schema import exclusions, samples
from bafis.core.study.study import Study
from bafis.core.summary import Excluded

MOST_REASON_CHARACTERS = 200
# An exclusion lapses when another picture takes the place of the sample's file.
IN_FORCE = and_(
    exclusions.c.sample_id == samples.c.id,
    exclusions.c.image_hash.is_not_distinct_from(samples.c.image_hash),
)
INCLUDED = ~exists().where(IN_FORCE).correlate_except(exclusions)  # for a query of `samples`


def exclude_samples(study: Study, chosen: Collection[int], reason: str) -> None:
    """A sample that is excluded already gets the new reason."""
    row = {"reason": _checked(reason), "created": datetime.now(UTC).isoformat(timespec="seconds")}
    with study.engine.begin() as connection:
        for batch in lookup_batches(sorted(chosen)):
            found = select(samples.c.id, samples.c.image_hash).where(samples.c.id.in_(batch))
            rows = [
                row | {"sample_id": sample, "image_hash": image}
                for sample, image in connection.execute(found)
            ]
            upsert(connection, exclusions, rows)


def restore_samples(study: Study, chosen: Collection[int]) -> None:
    with study.engine.begin() as connection:
        for batch in lookup_batches(sorted(chosen)):
            connection.execute(exclusions.delete().where(exclusions.c.sample_id.in_(batch)))


def exclusion_frame(study: Study) -> pl.DataFrame:
    query = (
        select(*samples.c["id", "file", "model", "image_hash"], exclusions.c.reason)
        .join_from(samples, exclusions, IN_FORCE)
        .order_by(samples.c.id)
    )
    texts = dict.fromkeys(("file", "model", "sha256", "reason"), pl.String)
    return query_frame(study, query, {"sample": pl.Int64, **texts})


def count_exclusions(study: Study) -> list[Excluded]:
    counts = exclusion_frame(study).group_by("model", "reason").len("images")
    return [Excluded(**row) for row in counts.sort("model", "reason").iter_rows(named=True)]


def _checked(reason: str) -> str:
    """On one line, so that reasons which look alike are counted together."""
    text = " ".join(reason.encode(errors="replace").decode().replace("\0", " ").split())
    if not text:
        raise InputError("An exclusion needs a reason.", "Give one, such as 'shows no person'.")
    if len(text) > MOST_REASON_CHARACTERS:
        raise InputError(
            f"The reason has {len(text):,} characters; the limit is {MOST_REASON_CHARACTERS}.",
            "Shorten it: the report counts images by their reason.",
        )
    return text
