"""Tools with no API: the prompts to paste into them, and their downloads."""

from bafis_generator.manual.downloads import ManualSummary, import_downloads
from bafis_generator.manual.missing import missing_prompts

__all__ = ["ManualSummary", "import_downloads", "missing_prompts"]
