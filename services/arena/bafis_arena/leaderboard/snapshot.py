"""What the arena publishes, ready to send and free of anything that names a voter."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from bafis.core.ranking import Ranking
from bafis.core.ranking_document import Ratings
from bafis.core.tables import table_bytes


@dataclass(frozen=True)
class Snapshot:
    ranking: Ranking
    votes: int
    voters: int
    updated: datetime
    documents: dict[bool, bytes]  # the JSON, by whether it is stale


def take_snapshot(ranking: Ranking, votes: int, voters: int) -> Snapshot:
    updated = datetime.now(UTC).replace(microsecond=0)
    fields = {**Ratings(ranking), "updated": updated.isoformat(), "votes": votes, "voters": voters}
    del fields["warnings"]  # They are for the researcher, and can hold a voter's id.
    documents = {stale: json.dumps(fields | {"stale": stale}).encode() for stale in (False, True)}
    return Snapshot(ranking, votes, voters, updated, documents)


def public_votes(battles: pl.DataFrame) -> bytes:
    """The votes as CSV, with battles and voters numbered in the order of their first vote."""
    numbered = battles.drop("images_a", "images_b").with_columns(battle=pl.int_range(pl.len()) + 1)
    first_vote = pl.col("battle").min().over("voter")
    return table_bytes(numbered.with_columns(voter=first_vote.rank("dense")), "csv")
