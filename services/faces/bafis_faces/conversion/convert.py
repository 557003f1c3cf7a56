"""Tells which network a checkpoint holds, and has it converted."""

from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.progress import Progress
from bafis_faces.conversion.checkpoint import is_ultralytics, prefix_of, read_state
from bafis_faces.conversion.converted import Converted
from bafis_faces.conversion.yolo_process import convert_yolo_apart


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
        return convert_yolo_apart(file, out)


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
        "Export it to ONNX and add it with a card (docs/instruments.md).",
    )
