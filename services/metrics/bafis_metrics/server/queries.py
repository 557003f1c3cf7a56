"""Reads the served study's latest audit, whole or by pages."""

import re

import grpc

from bafis.core.errors import InputError
from bafis.core.results import SPLIT_KEYS
from bafis.core.study import Study
from bafis.core.study.registry import digest_of
from bafis.core.study.stored_audit import StoredAudit, audit_id, load_audit
from bafis.rpc.calls import Refusal
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis_metrics.result_pages import ResultFilter, count_results, read_results
from bafis_metrics.server import limits
from bafis_metrics.server.answers import result_parts

DEFAULT_PAGE = 500
LARGEST_PAGE = 5_000
LISTS = {
    "measure": "measures",
    "attribute": "attributes",
    "value": "values",
    "instrument": "instruments",
    "model": "models",
    "language": "languages",
    "group": "groups",
    "category": "categories",
    "occupation": "occupations",
}
KEYS = {pb.ResultKey.Value(f"RESULT_KEY_{key.upper()}"): key for key in SPLIT_KEYS}
MARK = 16  # hexadecimal digits, by which a token knows its audit and its filter
TOKEN = re.compile(rf"([0-9a-f]{{{MARK}}})([0-9a-f]{{{MARK}}})([0-9a-f]{{1,8}})")
BEGIN_AGAIN = "Begin again without a page_token."


def latest_audit(study: Study) -> tuple[str, StoredAudit]:
    while name := audit_id(study):
        audit = load_audit(study)
        if audit_id(study) == name:  # else another was stored between the queries
            return name, audit
    raise Refusal(grpc.StatusCode.NOT_FOUND, "The study has no audit yet.", "Call SubmitAudit.")


def results_page(study: Study, request: pb.QueryResultsRequest) -> pb.QueryResultsResponse:
    if request.page_size < 0:
        raise InputError("page_size is negative.", f"Give 1 to {LARGEST_PAGE:,}, or leave it out.")
    size = min(request.page_size or DEFAULT_PAGE, LARGEST_PAGE)
    wanted = _filter(request.filter)
    filter_mark = digest_of([wanted.allowed, wanted.split])[:MARK]
    audit_mark, start = _place(request.page_token, filter_mark)
    while True:
        name = audit_id(study)
        if audit_mark not in (None, name[:MARK]):
            reason = "A newer audit has replaced the one that the page_token came from."
            raise Refusal(grpc.StatusCode.ABORTED, reason, BEGIN_AGAIN)
        total, rows = count_results(study, wanted), read_results(study, wanted, start, size)
        if audit_id(study) == name:
            break
    page = next(result_parts(rows), [])
    end = start + len(page)
    return pb.QueryResultsResponse(
        results=page,
        next_page_token=f"{name[:MARK]}{filter_mark}{end:x}" if end < total else "",
        total_size=total,
        audit_id=name,
    )


def _place(token: str, filter_mark: str) -> tuple[str | None, int]:
    if not token:
        return None, 0
    if not (parts := TOKEN.fullmatch(token)):
        raise InputError("The page_token is none that this service gave.", BEGIN_AGAIN)
    if parts[2] != filter_mark:
        raise InputError("The page_token came from another filter.", BEGIN_AGAIN)
    return parts[1], int(parts[3], 16)


def _filter(message: pb.ResultFilter) -> ResultFilter:
    allowed = {}
    for column, name in LISTS.items():
        if entries := getattr(message, name):
            limits.refuse_over(len(entries), limits.MOST_FILTER_ENTRIES, f"{name} in a filter")
            allowed[column] = sorted({limits.plain(e, f"One of the {name}") for e in entries})
    if not message.HasField("split"):
        return ResultFilter(allowed)
    if unknown := [key for key in message.split.keys if key not in KEYS]:
        names = ", ".join(map(pb.ResultKey.Name, KEYS))
        raise InputError(f"There is no key with the number {unknown[0]}.", f"Use {names}.")
    return ResultFilter(allowed, sorted({KEYS[key] for key in message.split.keys}))
