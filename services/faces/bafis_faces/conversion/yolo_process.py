"""Gives ultralytics a process of its own: importing it patches torch and Pillow for good."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from bafis.core.errors import BafisError, InputError, UnavailableError
from bafis_faces.conversion.converted import Converted


def convert_yolo_apart(file: Path, out: Path) -> Converted:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_convert, file, out).result()
        except BrokenProcessPool as error:
            reason = f"The process that converts {file} died."
            raise UnavailableError(reason, "Free some memory and try again.") from error


def confinement(scratch: Path) -> dict[str, str]:
    """The environment in which ultralytics sends and installs nothing, and has its own settings."""
    return {
        "YOLO_OFFLINE": "true",  # which also turns off its usage and crash reports
        "YOLO_AUTOINSTALL": "false",
        "YOLO_VERBOSE": "false",
        "YOLO_CONFIG_DIR": str(scratch),
    }


def _convert(file: Path, out: Path) -> Converted:
    os.environ.update(confinement(out.parent))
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
