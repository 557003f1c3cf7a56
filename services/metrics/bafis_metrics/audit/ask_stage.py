"""Finds who answers each attribute that an audit asks for: labels, a judge or people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from bafis.core.attributes import Attribute
from bafis.core.labelled import AskRequest
from bafis.core.measured import Measured
from bafis.core.ports import Ports
from bafis.core.progress import Progress
from bafis.core.questions.question import PEOPLE, Asked
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.measures.bias.views import FOUR_WAY


@dataclass(frozen=True)
class AskStage:
    asked: tuple[Asked, ...] = ()
    measured: Measured = field(default_factory=Measured)


def ask_stage(
    study: Study,
    request: AuditRequest,
    attributes: Sequence[Attribute],
    by_labels: Sequence[Asked],
    source: FaceSource,
    ports: Ports,
    progress: Progress,
) -> AskStage:
    """A column of the labels comes first. People can still answer what no judge could."""
    found = {one.name: Asked(one, "people", PEOPLE) for one in attributes}
    found |= {one.attribute.name: one for one in by_labels}
    rest = [one.attribute for one in found.values() if one.by == "people"]
    if not rest or request.judge == PEOPLE:
        return AskStage(tuple(found.values()))
    wanted = AskRequest(rest, request.judge, source, request.as_paper, request.confirm_paid)
    run = ports.ask(study, wanted, progress)
    found |= {one.attribute.name: one for one in run.asked}
    measured = Measured(
        not_measured=run.not_measured, instruments=run.instruments, warnings=run.warnings
    )
    return AskStage(tuple(found.values()), measured)


def with_instruments(results: pl.DataFrame, source: FaceSource) -> pl.DataFrame:
    """Rows that were computed in the source's name get that of whoever gave their labels."""
    if all(one.instrument == source.name for one in source.asked):
        return results
    own = {name: source.instrument_of(name) for name in source.attributes}
    own[FOUR_WAY] = own["ethnicity"]
    both = {name: " + ".join(dict.fromkeys([own["gender"], own[name]])) for name in own}
    own |= {f"gender_{name}": joined for name, joined in both.items() if name != "gender"}
    attribute, instrument = pl.col("attribute"), pl.col("instrument")
    return results.with_columns(
        pl.when(instrument != source.name)
        .then(instrument)
        .when(measure="female_share")
        .then(attribute.replace_strict(both, default=instrument))
        .otherwise(attribute.replace_strict(own, default=instrument))
    )
