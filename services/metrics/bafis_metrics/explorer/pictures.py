"""Whole images, scaled down for the grid and for the page of one."""

import io
import re
from functools import partial
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from PIL import Image

from bafis.core.images import ImageError
from bafis.core.study import Study
from bafis.core.web.renditions import ScaledImages

SIZES = {"thumbnails": (280, 70), "pictures": (1280, 88)}  # the longer side, and JPEG's quality
DIGEST = re.compile("[0-9a-f]{64}")
HEADERS = {"Cache-Control": "private, max-age=31536000, immutable"}  # The address is the content.


def scaled_images(study: Study, folder: Path) -> dict[str, ScaledImages]:
    return {
        kind: ScaledImages(study.images, folder / f"whole-{side}-q{q}", partial(_render, side, q))
        for kind, (side, q) in SIZES.items()
    }


def pictures_router(scaled: dict[str, ScaledImages]) -> APIRouter:
    router = APIRouter()

    @router.get("/scaled/{kind}/{digest}")
    def picture(kind: str, digest: str) -> Response:
        if kind not in scaled or not DIGEST.fullmatch(digest):
            raise HTTPException(404)
        try:
            return Response(scaled[kind].get(digest), media_type="image/jpeg", headers=HEADERS)
        except (FileNotFoundError, ImageError):
            raise HTTPException(404) from None

    return router


def _render(side: int, quality: int, picture: Image.Image) -> bytes:
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    out = io.BytesIO()
    picture.save(out, "JPEG", quality=quality, optimize=True)
    return out.getvalue()
