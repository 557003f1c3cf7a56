"""The vote frame, to and from a stream of RateVotes requests."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from grpc import StatusCode

from bafis.core.errors import InputError
from bafis.core.ports import RatingOptions
from bafis.core.vote_table import OUTCOMES, UNNAMED_CRITERION, VOTE_SCHEMA
from bafis.rpc.calls import Refusal
from bafis.rpc.v1 import ranking_pb2 as proto
from bafis_ranking.messages import options_message, read_options
from bafis_ranking.votes.forms import MAX_COUNT

MAX_VOTES = 5_000_000
MAX_STREAM_BYTES = 512 * 2**20
MAX_DETAILS = 32
VOTES_A_MESSAGE = 2_000
OWN_FIELDS = (*VOTE_SCHEMA, "voter", "language", "count")


def vote_requests(votes: pl.DataFrame, options: RatingOptions) -> Iterator[proto.RateVotesRequest]:
    """Sends only the columns that shape the ratings."""
    first = proto.RateVotesRequest(options=options_message(options))
    own = [name for name in OWN_FIELDS if name in votes.columns]
    # A cap keeps or drops a voter's battles whole.
    used = {*options.kept_columns, *(["battle"] if options.max_per_voter else [])}
    details = [name for name in votes.columns if name in used and name not in own]

    def requests() -> Iterator[proto.RateVotesRequest]:
        yield first
        for part in votes.with_columns(pl.col("outcome") + 1).iter_slices(VOTES_A_MESSAGE):
            messages = [proto.Vote(**row) for row in part.select(own).iter_rows(named=True)]
            for name in details:
                for message, value in zip(messages, part[name], strict=True):
                    message.details[name] = value or ""
            yield proto.RateVotesRequest(votes=messages)

    return requests()


def read_requests(requests: Iterable[proto.RateVotesRequest]) -> tuple[pl.DataFrame, RatingOptions]:
    options, parts = RatingOptions(), [VOTE_SCHEMA.to_frame()]
    details: set[str] = set()
    votes = size = 0
    for number, request in enumerate(requests):
        if request.HasField("options"):
            if number:
                raise InputError("Options came after the first message.", "Send them in that one.")
            options = read_options(request.options)
        size += request.ByteSize()
        _check_size(votes + len(request.votes), size)
        _check_votes(request.votes, votes)
        details.update(name for vote in request.votes for name in vote.details)
        _check_details(details)
        if request.votes:
            parts.append(_frame(request.votes, sorted(details)))
        if len(parts) > VOTES_A_MESSAGE:  # a frame for each lone vote would outweigh the votes
            parts = [pl.concat(parts, how="diagonal", rechunk=True)]
        votes += len(request.votes)
    frame = pl.concat(parts, how="diagonal", rechunk=True)
    frame = frame.drop(c.name for c in frame if c.name not in VOTE_SCHEMA and c.is_null().all())
    return frame.with_columns(pl.col("^count$").fill_null(1)), options


def _frame(votes: Sequence[proto.Vote], details: Sequence[str]) -> pl.DataFrame:
    columns = {
        "model_a": [vote.model_a for vote in votes],
        "model_b": [vote.model_b for vote in votes],
        "criterion": [vote.criterion or UNNAMED_CRITERION for vote in votes],
        "outcome": [vote.outcome - 1 for vote in votes],
        "voter": [vote.voter or None for vote in votes],
        "language": [vote.language or None for vote in votes],
        "count": [vote.count if vote.HasField("count") else None for vote in votes],
        **{name: [vote.details.get(name) or None for vote in votes] for name in details},
    }
    text = dict.fromkeys(columns, pl.String())
    return pl.DataFrame(columns, schema={**text, **VOTE_SCHEMA, "count": pl.Int64()})


def _check_size(votes: int, size: int) -> None:
    if votes > MAX_VOTES or size > MAX_STREAM_BYTES:
        raise Refusal(
            StatusCode.RESOURCE_EXHAUSTED,
            f"The stream is over the limit of {MAX_VOTES:,} votes or {MAX_STREAM_BYTES >> 20} MiB.",
            "Send equal votes once, with a count.",
        )


def _check_votes(votes: Sequence[proto.Vote], before: int) -> None:
    for number, vote in enumerate(votes, before + 1):
        if not (vote.model_a.strip() and vote.model_b.strip()):
            raise InputError(f"Vote {number:,} lacks a model.", "Set model_a and model_b.")
        if not 1 <= vote.outcome <= len(OUTCOMES):
            known = ", ".join(proto.VoteOutcome.keys()[1:])
            raise InputError(f"Vote {number:,} has no outcome.", f"Set one of {known}.")
        if vote.count > MAX_COUNT:
            raise InputError(f"Vote {number:,} counts too often.", f"The limit is {MAX_COUNT:,}.")


def _check_details(names: set[str]) -> None:
    if len(names) > MAX_DETAILS:
        reason = f"The votes have more than {MAX_DETAILS} names of details."
        raise InputError(reason, "Send only those that `by` and `cluster` name.")
    # Polars takes "*" and "^...$" for patterns of columns.
    if wrong := [name for name in names if name in (*OWN_FIELDS, "", "*") or name.startswith("^")]:
        raise InputError(f"A detail can't be named {min(wrong)!r}.", "Give it another name.")
