"""PyTorch checkpoints, turned into ONNX networks with the fields of their cards."""

from bafis_faces.conversion.checkpoint import is_checkpoint
from bafis_faces.conversion.convert import convert
from bafis_faces.conversion.converted import Converted

__all__ = ["Converted", "convert", "is_checkpoint"]
