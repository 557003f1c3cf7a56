"""Labels that were made elsewhere."""

from bafis_generator.labels.columns import ROLES
from bafis_generator.labels.findings import label_findings
from bafis_generator.labels.labels_file import LabelFile, labels_name, read_labels
from bafis_generator.labels.placing import place_labels
from bafis_generator.labels.storing import store_labels, write_labels
from bafis_generator.labels.truth import TruthFile, read_truth, store_truth, write_truth

__all__ = [
    "ROLES",
    "LabelFile",
    "TruthFile",
    "label_findings",
    "labels_name",
    "place_labels",
    "read_labels",
    "read_truth",
    "store_labels",
    "store_truth",
    "write_labels",
    "write_truth",
]
