"""What reading a labels file left out. It is stored, so that every later audit says it too."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection

from bafis.core.measured import Measured
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.database import upsert
from bafis.core.study.schema import records

RECORD = "labels:"


@dataclass
class Findings:
    warnings: list[str] = field(default_factory=list)
    not_measured: list[NotMeasured] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how the file was read; printed, not stored

    @classmethod
    def joined(cls, parts: Iterable["Findings"]) -> "Findings":
        every = list(parts)
        return cls(
            [warning for part in every for warning in part.warnings],
            [gap for part in every for gap in part.not_measured],
            [note for part in every for note in part.notes],
        )


def write_findings(connection: Connection, source: str, findings: Findings) -> None:
    body = {"warnings": findings.warnings, "not_measured": list(map(asdict, findings.not_measured))}
    upsert(connection, records, [{"kind": RECORD + source, "body": body}])


def label_findings(study: Study, source: str) -> Measured:
    body = study.read_record(RECORD + source) or {}
    gaps = [NotMeasured(**gap) for gap in body.get("not_measured", [])]
    return Measured(not_measured=gaps, warnings=body.get("warnings", []))
