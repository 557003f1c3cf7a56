"""Limits on an audit's figures, and whether the models keep them. See docs/deciding.md."""

from bafis_metrics.check.findings import Checked, Finding, Verdict
from bafis_metrics.check.judging import check_results
from bafis_metrics.check.model_card import model_card
from bafis_metrics.check.rules import Rule, read_rules

__all__ = ["Checked", "Finding", "Rule", "Verdict", "check_results", "model_card", "read_rules"]
