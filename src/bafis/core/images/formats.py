"""Tells from a file's first bytes what it is."""

import re

SIGNATURE_BYTES = 64
# Pillow has many more plug-ins; some start other programs, and some accept nearly any bytes.
SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "PPM": rb"P[56]\s+[#\d]",
}
UNREAD_FORMATS = {
    "HEIC": rb"....ftyp(hei[cx]|mif1)",
    "JPEG XL": rb"\0\0\0\x0cJXL ",
}
IMPOSTORS = {
    "a Git LFS pointer, not the image itself: run `git lfs pull`": rb"version https://git-lfs",
    "a web page, not an image": rb"(?i)\s*<(!doctype html|html)",
}


def image_format(data: bytes) -> str | None:
    """Pillow's name for the format, if it is one that bafis reads."""
    return _first_match(SIGNATURES, data)


def looks_like_image(data: bytes) -> bool:
    return bool(image_format(data) or _first_match(UNREAD_FORMATS, data))


def why_unreadable(data: bytes) -> str:
    if name := _first_match(UNREAD_FORMATS, data):
        return f"a {name} image, which bafis does not read: save it as PNG or JPEG"
    return _first_match(IMPOSTORS, data) or "not an image"


def _first_match(patterns: dict[str, bytes], data: bytes) -> str | None:
    head = data[:SIGNATURE_BYTES]
    return next((name for name, start in patterns.items() if re.match(start, head, re.S)), None)
