"""The networks that turn images and texts into vectors. Importing this loads no torch."""

from bafis.core.instruments.encoders.catalogue import Encoder, find_encoder
from bafis.core.instruments.encoders.clean_fid import INCEPTION_FEATURES, ffhq_statistics
from bafis.core.instruments.encoders.embedder import Embedder

__all__ = ["INCEPTION_FEATURES", "Embedder", "Encoder", "ffhq_statistics", "find_encoder"]
