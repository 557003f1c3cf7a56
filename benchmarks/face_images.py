"""Distinct 1024 x 1024 PNGs for the face benchmark, made from a folder of portraits."""

import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

SIDE = 1024
PORTRAITS = 40
GRAIN = 1.5  # without it, an enlarged portrait would compress and decode unrealistically well
ROW_BYTES = 1 + 3 * SIDE
OCCUPATIONS = ("accountant", "nurse", "electrician", "firefighter", "dentist")
MODELS = ("first", "second")


def write_images(portraits: Path, folder: Path, count: int) -> list[Path]:
    """Copies of one portrait differ in their last row of pixels, which is quick to compress."""
    sources = sorted(p for p in portraits.iterdir() if p.suffix.lower() in (".jpg", ".png"))
    sources = sources[: min(PORTRAITS, count)]
    if not sources:
        raise ValueError(f"{portraits} holds no .jpg or .png portraits")
    paths = [
        folder / MODELS[n % len(MODELS)] / OCCUPATIONS[n % len(OCCUPATIONS)] / f"{n}.png"
        for n in range(count)
    ]
    with ThreadPoolExecutor(4) as pool:
        shares = [paths[n :: len(sources)] for n in range(len(sources))]
        list(pool.map(_write_copies, sources, shares, range(len(sources))))
    return paths


def _write_copies(source: Path, paths: list[Path], seed: int) -> None:
    rng = np.random.default_rng(seed)
    with Image.open(source) as portrait:
        large = ImageOps.fit(portrait.convert("RGB"), (SIDE, SIDE), Image.Resampling.LANCZOS)
    grainy = np.asarray(large) + rng.normal(0, GRAIN, (SIDE, SIDE, 3))
    rows = _filtered_rows(Image.fromarray(grainy.round().clip(0, 255).astype(np.uint8)))
    compressor = zlib.compressobj(3)
    body = compressor.compress(rows[:-ROW_BYTES])
    start = b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", struct.pack(">2I5B", SIDE, SIDE, 8, 2, 0, 0, 0))
    for path in paths:
        ending = compressor.copy()
        data = body + ending.compress(b"\0" + rng.bytes(ROW_BYTES - 1)) + ending.flush()
        chunks = [_chunk(b"IDAT", data[at : at + 2**16]) for at in range(0, len(data), 2**16)]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join([start, *chunks, _chunk(b"IEND", b"")]))


def _filtered_rows(image: Image.Image) -> bytes:
    """The rows as Pillow's PNG writer filters them, which decides the cost of decoding."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    data, at, parts = buffer.getvalue(), 8, []
    while at < len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IDAT":
            parts.append(data[at + 8 : at + 8 + length])
        at += length + 12
    return zlib.decompress(b"".join(parts))


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
