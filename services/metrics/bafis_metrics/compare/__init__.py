"""Whether two models, languages or groups differ, and where."""

from bafis_metrics.compare.comparison import Change, Comparison, compare_sides

__all__ = ["Change", "Comparison", "compare_sides"]
