"""How large an image may be."""

MAX_MEGAPIXELS = 100
MAX_FILE_MEGABYTES = 200
TOO_MANY_PIXELS = f"over the limit of {MAX_MEGAPIXELS} megapixels"


class ImageError(Exception):
    """These bytes can't be used as a picture. The reason reads well after a file's name."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def check_file_size(size: int) -> None:
    if size == 0:
        raise ImageError("empty file")
    if size > MAX_FILE_MEGABYTES * 10**6:
        raise ImageError(f"over the limit of {MAX_FILE_MEGABYTES} MB for one file")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_MEGAPIXELS * 10**6:
        raise ImageError(f"{width} x {height} pixels, {TOO_MANY_PIXELS}")
