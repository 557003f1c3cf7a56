"""Cuts a 2 x 2 grid into its pictures."""

import io

from bafis.core.images import ImageError, ImageInfo, decode_image


def split_grid(data: bytes) -> list[tuple[bytes, ImageInfo]]:
    """Four PNG files of one size, row by row. An odd middle row or column is left out."""
    grid = decode_image(data)
    width, height = grid.width // 2, grid.height // 2
    if not width or not height:
        raise ImageError("too small to be a grid")
    tiles = []
    for top in (0, grid.height - height):
        for left in (0, grid.width - width):
            tile = io.BytesIO()
            grid.crop((left, top, left + width, top + height)).save(tile, "PNG", compress_level=1)
            tiles.append((tile.getvalue(), ImageInfo("PNG", width, height)))
    return tiles
