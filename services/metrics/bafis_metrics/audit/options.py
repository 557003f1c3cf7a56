"""The flags of `bafis audit` that measure a study again as a request did."""

import os
from pathlib import Path

from bafis.core.tables import Naming, column_key
from bafis_metrics.audit.request import MEASURES, AuditRequest


def repeat_options(request: AuditRequest, naming: Naming, labels: str | None) -> list[str]:
    """Leaves out what the study keeps: images, labels, spot checks and the way of counting.

    `labels` names the supplied labels, if those stood in for the instruments.
    """
    suite = request.suite if request.suite in (None, "paper") else Path(request.suite or "")
    given: list[tuple[str, str | Path | None]] = [
        # With supplied labels, this flag would put the instruments in their place.
        ("--instruments", None if labels else request.instruments),
        ("--measure", None if {*request.measures} == {*MEASURES} else ",".join(request.measures)),
        ("--suite", suite),
        *(("--reference", path) for path in request.references),
        ("--real", request.real),
        *(("--alignment-encoder", name) for name in request.alignment_encoders),
        *(("--quality-encoder", name) for name in request.quality_encoders),
        ("--votes", request.votes),
        ("--leaderboards", request.leaderboards),
    ]
    if request.suite or request.references or request.votes or request.leaderboards:
        given += [("--column", f"{role}={name}") for role, name in _columns(request, naming)]
        given += [("--value", f"{old}={new}") for old, new in request.values.items()]
    return [word for flag, value in given if value for word in (flag, _text(value))]


def _columns(request: AuditRequest, naming: Naming) -> list[tuple[str, str]]:
    """A column that only the labels or the metadata have would be refused without them."""
    if not (request.images or request.labels or request.truth):
        return list(request.columns.items())
    files = [*request.references, request.votes, request.leaderboards]
    if request.suite:
        files += [Path(request.suite), *Path(request.suite).glob("*")]
    repeated = tuple(path.name for path in files if path and path.name)
    lacked = {role for role, t in naming.uses.lacking.items() if t.name.startswith(repeated)}
    return [pair for pair in request.columns.items() if column_key(pair[0]) not in lacked]


def _text(value: str | Path) -> str:
    """Paths work from any folder. Bytes that are no text can't be stored, and are marked."""
    text = str(value.expanduser().absolute()) if isinstance(value, Path) else value
    return os.fsencode(text).decode(errors="replace")
