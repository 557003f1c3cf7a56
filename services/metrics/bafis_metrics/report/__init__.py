"""The report: stored results drawn as one offline page, with its figures as files."""

from bafis_metrics.report.claims import findings
from bafis_metrics.report.page import write_ranking_report, write_report

__all__ = ["findings", "write_ranking_report", "write_report"]
