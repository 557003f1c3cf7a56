"""Whom a model depicts: shares, their distance from even, and their distance from reality."""

from bafis_metrics.measures.bias.fair import PAPER_BASELINE_MAD
from bafis_metrics.measures.bias.measure import MEASURES, measure_asked, measure_bias

__all__ = ["MEASURES", "PAPER_BASELINE_MAD", "measure_asked", "measure_bias"]
