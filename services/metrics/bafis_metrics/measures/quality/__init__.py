"""How close each model's images are to real ones, and how varied. See docs/quality.md."""

from bafis_metrics.measures.quality.measure import MEASURES, measure_quality
from bafis_metrics.measures.quality.real_images import check_real_images, list_real_images

__all__ = ["MEASURES", "check_real_images", "list_real_images", "measure_quality"]
