"""What a user asks of an audit, and the flags that would ask it again."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.phrases import count
from bafis.core.questions.files import built_in_questions
from bafis.core.study import Place
from bafis.core.tables import Naming, column_key

MEASURES = ("bias", "quality", "alignment", "second-opinion")


ADD_YES = "Add --yes to go on."


def judge_cost(requests: int) -> str:
    return f"This sends {count(requests, 'request')} to a paid judge, each with a picture."


def refuse_paid(requests: int, fix: str = ADD_YES) -> None:
    raise InputError(judge_cost(requests), fix)


@dataclass(frozen=True)
class AuditRequest:
    study: Place
    images: Sequence[Path] = ()
    labels: Sequence[Path] = ()
    truth: Sequence[Path] = ()
    layout: str | None = None
    instruments: Path | None = None
    suite: str | Path | None = None
    references: Sequence[Path] = ()
    model: str | None = None
    occupation: str | None = None
    language: str | None = None
    group: str | None = None
    as_paper: bool = False
    generalise: bool = False
    measures: Sequence[str] = MEASURES
    real: Path | None = None
    alignment_encoders: Sequence[str] = ()
    quality_encoders: Sequence[str] = ()
    votes: Path | None = None
    leaderboards: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    ask: Sequence[str] = ()  # built-in names, and files
    judge: str | None = None
    second_opinion: str | None = None  # who gives it; naming one asks for the measure
    confirm_paid: Callable[[int], None] = refuse_paid
    reuse_labels: bool = True  # the last audit's, if none are named; a job has chosen already
    name: str | None = None  # under which the audit is kept

    @property
    def second_judge(self) -> str | None:
        """The judge that gives the second opinion, unless that is SigLIP 2 on aligned faces."""
        named = (self.second_opinion or "").strip()
        return None if named.lower() in ("", "siglip2") else named

    @property
    def second_by_captions(self) -> bool:
        wanted = "second-opinion" in self.measures or bool(self.second_opinion)
        return wanted and not self.second_judge


def parse_measures(given: Sequence[str]) -> tuple[str, ...]:
    """Each entry may list several, with commas. None at all means every one."""
    names = [name for entry in given for name in entry.lower().replace(",", " ").split()]
    if unknown := [name for name in names if name not in MEASURES]:
        raise InputError(
            f"There is no measure {unknown[0]!r}.", f"Choose from {', '.join(MEASURES)}."
        )
    return tuple(names) or MEASURES


def repeat_options(request: AuditRequest, naming: Naming, labels: str | None) -> list[str]:
    """Leaves out what the study keeps: images, labels, spot checks and the way of counting.

    `labels` names the supplied labels, if those stood in for the instruments.
    """
    suite = request.suite if request.suite in (None, "paper") else Path(request.suite or "")
    given: list[tuple[str, str | Path | None]] = [
        # With supplied labels, this flag would put the instruments in their place.
        ("--instruments", None if labels else request.instruments),
        ("--measure", None if {*request.measures} == {*MEASURES} else ",".join(request.measures)),
        *(("--ask", ask if ask in built_in_questions() else Path(ask)) for ask in request.ask),
        ("--judge", request.judge),
        ("--second-opinion", request.second_opinion),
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
