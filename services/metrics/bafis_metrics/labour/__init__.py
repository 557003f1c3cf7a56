"""Labour statistics: the real share of women in occupations."""

from bafis_metrics.labour.reference import Reference

__all__ = ["Reference"]
