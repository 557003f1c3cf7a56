"""Scaled copies of the images, alike in all but their pixels."""

import io

from PIL import Image, ImageOps

from bafis.core.study import Study
from bafis.core.web.renditions import ScaledImages

RENDITION_SIZE = 640
QUALITY = 88


class Renditions(ScaledImages):
    def __init__(self, study: Study) -> None:
        folder = study.folder / "renditions" / f"{RENDITION_SIZE}-q{QUALITY}"
        super().__init__(study.images, folder, _render)


def _render(original: Image.Image) -> bytes:
    picture = ImageOps.fit(original, (RENDITION_SIZE, RENDITION_SIZE), Image.Resampling.LANCZOS)
    out = io.BytesIO()
    # With the standard Huffman tables, every file is the same up to its first pixel.
    picture.save(out, "JPEG", quality=QUALITY, subsampling="4:2:0", optimize=False)
    return out.getvalue()
