"""An audit as the JSON document that the command prints and the Python API returns."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from bafis.core.results import SPLIT_KEYS
from bafis.core.study.stored_audit import StoredAudit

OPTIONAL_FIELDS = ("reference", "target")


class Audit(dict[str, Any]):
    """What `bafis audit --json` prints."""

    def __init__(self, audit: StoredAudit, report: Path) -> None:
        summary = audit.summary
        super().__init__(
            schema=1,
            images={
                "read": summary.images_read,
                "with_face": summary.images_with_face,
                "skipped": [skipped.model_dump() for skipped in summary.skipped],
            },
            results=[_result(row) for row in audit.results.iter_rows(named=True)],
            not_measured=[asdict(missing) for missing in summary.not_measured],
            warnings=summary.warnings,
            instruments=[instrument.model_dump() for instrument in summary.instruments],
            as_paper=summary.as_paper,
            generalise=summary.generalise,
            simulated=summary.simulated,
            planted=[share.model_dump() for share in summary.planted],
            report=str(report),
        )
        self._results = audit.results

    def to_frame(self) -> pl.DataFrame:
        """The results, a row each; a key that a row is not split by is null."""
        return self._results.clone()


def _result(row: dict[str, Any]) -> dict[str, Any]:
    by = {key: value for key in SPLIT_KEYS if (value := row.pop(key)) is not None}
    kept = {k: value for k, value in row.items() if value is not None or k not in OPTIONAL_FIELDS}
    return kept | {"by": by}
