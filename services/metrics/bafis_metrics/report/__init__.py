"""The report: stored results drawn as one offline page, with its figures as files."""

from bafis_metrics.report.page import (
    FIGURES,
    REPORT_PAGE,
    report_changes,
    write_ranking_report,
    write_report,
)
from bafis_metrics.report.sections.opening import findings

__all__ = [
    "FIGURES",
    "REPORT_PAGE",
    "findings",
    "report_changes",
    "write_ranking_report",
    "write_report",
]
