"""The one decoder that every image goes through."""

from bafis.core.images.decoder import ImageInfo, decode_image, inspect_image
from bafis.core.images.formats import SIGNATURE_BYTES, looks_like_image
from bafis.core.images.limits import ImageError, check_file_size

__all__ = [
    "SIGNATURE_BYTES",
    "ImageError",
    "ImageInfo",
    "check_file_size",
    "decode_image",
    "inspect_image",
    "looks_like_image",
]
