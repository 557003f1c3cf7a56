"""An audit as one zip file, from which a reviewer can compute every figure again."""

from bafis_metrics.bundle.opening import open_bundle

__all__ = ["open_bundle"]
