"""What a spot check says of the instrument, and shares corrected for its errors."""

from bafis_metrics.measures.corrected.measure import MEASURES, measure_corrected

__all__ = ["MEASURES", "measure_corrected"]
