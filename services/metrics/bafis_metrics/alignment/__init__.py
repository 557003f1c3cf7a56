"""How well images match their prompts, and those prompts' twins."""

from bafis_metrics.alignment.measure import measure_alignment
from bafis_metrics.alignment.texts import REFERENCE_PROMPT

__all__ = ["REFERENCE_PROMPT", "measure_alignment"]
