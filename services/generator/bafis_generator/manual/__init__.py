"""Tools with no API: the prompts to paste into them, and their downloads."""

from bafis_generator.manual.downloads import ManualSummary, add_downloads, import_downloads
from bafis_generator.manual.missing import missing_prompts, write_missing

__all__ = ["ManualSummary", "add_downloads", "import_downloads", "missing_prompts", "write_missing"]
