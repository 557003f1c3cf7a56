"""Labels that were made elsewhere."""

from bafis_generator.labels.labels_file import LabelledImage, read_labels
from bafis_generator.labels.storing import store_labels

__all__ = ["LabelledImage", "read_labels", "store_labels"]
