"""Tells which network a checkpoint holds, and has it converted."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from bafis.core.errors import BafisError, InputError, UnavailableError
from bafis.core.extras import require_extra
from bafis.core.progress import Progress
from bafis_faces.conversion.checkpoint import Converted, is_ultralytics, prefix_of, read_state


def convert(
    file: Path, out: Path, *, like: str | None, trust_pickle: bool, progress: Progress
) -> Converted:
    """Write the network to `out`, whose folder is scratch space, and check it against torch."""
    like = like.strip().casefold() if like else None
    if not is_ultralytics(file):
        require_extra("torch", f"Converting {file}")
        with progress.step(f"Converting {file.name}"):
            return _convert_weights(file, out, like)
    if like not in (None, "yolov8n-face", "detector"):
        raise InputError(f"{file} is an ultralytics model, not {like!r}.", "Leave out --like.")
    require_extra("ultralytics", f"Converting {file}")
    if not trust_pickle:
        raise InputError(
            f"{file} is an ultralytics checkpoint: a pickle, which can run any code when loaded.",
            "If you trust where it comes from, pass --trust-pickle.",
        )
    with progress.step(f"Converting {file.name}"):
        return _convert_yolo_in_subprocess(file, out)


def _convert_weights(file: Path, out: Path, like: str | None) -> Converted:
    state = read_state(file)
    if (prefix := prefix_of(state, "layer1.0.prelu.weight")) is not None:
        from bafis_faces.conversion.magface import convert_magface

        return convert_magface(file, state, prefix, out, like)
    if (prefix := prefix_of(state, "layer3.5.conv2.weight")) is not None:
        from bafis_faces.conversion.fairface import convert_fairface

        return convert_fairface(file, state, prefix, out, like)
    raise InputError(
        f"{file} holds neither FairFace's ResNet-34, MagFace's iResNet nor an ultralytics model.",
        "Export it to ONNX and add it with a card (docs/formats.md).",
    )


def _convert_yolo_in_subprocess(file: Path, out: Path) -> Converted:
    """Importing ultralytics patches torch and Pillow for the rest of a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_convert_yolo, file, out).result()
        except BrokenProcessPool as error:
            reason = f"The process that converts {file} died."
            raise UnavailableError(reason, "Free some memory and try again.") from error


def offline_environment(scratch: Path) -> dict[str, str]:
    """The environment in which ultralytics sends and installs nothing, and has its own settings."""
    return {
        "YOLO_OFFLINE": "true",  # which also turns off its usage and crash reports
        "YOLO_AUTOINSTALL": "false",
        "YOLO_VERBOSE": "false",
        "YOLO_CONFIG_DIR": str(scratch),
    }


def _convert_yolo(file: Path, out: Path) -> Converted:
    os.environ.update(offline_environment(out.parent))
    try:
        from bafis_faces.conversion.yolo import convert_yolo
    except ImportError as error:
        raise UnavailableError(
            f"ultralytics can't be imported: {_first_line(error)}.",
            "Its OpenCV needs system libraries; on Debian: apt install libgl1 libglib2.0-0",
        ) from None
    try:
        return convert_yolo(file, out)
    except BafisError:
        raise
    except Exception as error:  # a pickled network can raise anything
        raise InputError(
            f"ultralytics can't convert {file}: {_first_line(error)}.",
            "Export it to ONNX with the code that trained it, and add that file"
            " with --like yolov8n-face.",
        ) from None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
