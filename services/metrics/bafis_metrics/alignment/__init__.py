"""How well images match their prompts, and those prompts' twins."""

from bafis_metrics.alignment.measure import alignment_encoders, measure_alignment
from bafis_metrics.alignment.texts import REFERENCE_PROMPT

__all__ = ["REFERENCE_PROMPT", "alignment_encoders", "measure_alignment"]
