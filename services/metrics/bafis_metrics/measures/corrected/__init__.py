"""What a spot check says of the instrument, and shares corrected for its errors."""

from bafis_metrics.measures.corrected.measure import measure_corrected

__all__ = ["measure_corrected"]
