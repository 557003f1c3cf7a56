"""Turns an audit into messages, each small enough for a client's default limit."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TypeVar

import polars as pl
from google.protobuf.message import Message

from bafis.core.results import SPLIT_KEYS
from bafis.core.summary import AuditSummary
from bafis.rpc.instruments import instrument_message
from bafis.rpc.v1 import metrics_pb2 as pb

PART_BYTES = 2**20

Item = TypeVar("Item", bound=Message | str)


def audit_parts(summary: AuditSummary, results: pl.DataFrame) -> Iterator[pb.Audit]:
    counts = {field.name for field in pb.AuditSummary.DESCRIPTOR.fields}
    yield pb.Audit(
        summary=pb.AuditSummary(**summary.model_dump(include=counts)),
        instruments=map(instrument_message, summary.instruments),
    )
    for gaps in in_parts(pb.NotMeasured(**asdict(gap)) for gap in summary.not_measured):
        yield pb.Audit(not_measured=gaps)
    for warnings in in_parts(summary.warnings):
        yield pb.Audit(warnings=warnings)
    for skipped in in_parts(pb.SkippedImage(name=s.file, reason=s.reason) for s in summary.skipped):
        yield pb.Audit(skipped=skipped)
    for rows in result_parts(results):
        yield pb.Audit(results=rows)


def result_parts(results: pl.DataFrame) -> Iterator[list[pb.AuditResult]]:
    return in_parts(
        pb.AuditResult(by=pb.ResultKeys(**{key: row.pop(key) for key in SPLIT_KEYS}), **row)
        for row in results.iter_rows(named=True)
    )


def score_parts(scores: pl.DataFrame) -> Iterator[list[pb.ImageScore]]:
    return in_parts(pb.ImageScore(**row) for row in scores.iter_rows(named=True))


def in_parts(items: Iterable[Item]) -> Iterator[list[Item]]:
    part: list[Item] = []
    filled = 0
    for item in items:
        size = item.ByteSize() if isinstance(item, Message) else len(item.encode())
        if part and filled + size > PART_BYTES:
            yield part
            part, filled = [], 0
        part.append(item)
        filled += size
    if part:
        yield part
