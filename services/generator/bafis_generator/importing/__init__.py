"""Brings images that were made elsewhere into a study."""

from bafis.core.description import Description, Facts, describe_row
from bafis_generator.importing.evidence import describe_paths
from bafis_generator.importing.importer import import_images
from bafis_generator.importing.layout import check_layout
from bafis_generator.importing.metadata import ROLES
from bafis_generator.importing.storing import skipped_files

__all__ = [
    "ROLES",
    "Description",
    "Facts",
    "check_layout",
    "describe_paths",
    "describe_row",
    "import_images",
    "skipped_files",
]
