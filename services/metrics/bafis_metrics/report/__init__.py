"""The report: stored results drawn as one offline page, with its figures as files."""

from bafis_metrics.report.claims import findings
from bafis_metrics.report.page import (
    FIGURES,
    REPORT_PAGE,
    report_changes,
    write_ranking_report,
    write_report,
)

__all__ = [
    "FIGURES",
    "REPORT_PAGE",
    "findings",
    "report_changes",
    "write_ranking_report",
    "write_report",
]
