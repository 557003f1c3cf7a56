"""Brings images that were made elsewhere into a study."""

from bafis_generator.importing.description import Description, describe_row
from bafis_generator.importing.importer import ImportSummary, import_images
from bafis_generator.importing.ledger import skipped_files

__all__ = ["Description", "ImportSummary", "describe_row", "import_images", "skipped_files"]
