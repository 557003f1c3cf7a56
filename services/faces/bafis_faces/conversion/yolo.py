"""An ultralytics pose model with five keypoints. Imported only in the process made for it."""

import logging
import math
import shutil
from pathlib import Path
from typing import Any

import torch
from ultralytics.models import YOLO
from ultralytics.utils import LOGGER

from bafis.core.errors import InputError
from bafis.core.instruments import find_card
from bafis_faces.conversion.checkpoint import Converted
from bafis_faces.conversion.export import export

KEYPOINTS = 5
BOX_AND_SCORE = 5


class DecodedRows(torch.nn.Module):
    """Always three rows for a keypoint, also where the model predicts no visibility."""

    def __init__(self, network: torch.nn.Module, has_visibility: bool) -> None:
        super().__init__()
        self.network = network
        self.has_visibility = has_visibility

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        rows: torch.Tensor = self.network(pictures)
        if self.has_visibility:
            return rows
        parts = [rows[:, :BOX_AND_SCORE]]
        for start in range(BOX_AND_SCORE, BOX_AND_SCORE + 2 * KEYPOINTS, 2):
            parts += [rows[:, start : start + 2], torch.ones_like(rows[:, :1])]
        return torch.cat(parts, dim=1)


def convert_yolo(file: Path, out: Path) -> Converted:
    LOGGER.setLevel(logging.CRITICAL)
    # ultralytics reads meaning into a file's name, up to downloading another in its place.
    model: Any = YOLO(shutil.copyfile(file, out.with_name("checkpoint.pt")))
    network = model.model
    head = network.model[-1]
    _check_head(head, file)
    if getattr(head, "end2end", False):
        head.end2end = False  # the other head, whose boxes bafis thins out itself
    head.export, head.format, head.shape = True, "onnx", None

    pattern = find_card("detector", None)
    form = pattern.input.model_copy(update={"size": _side(network)})
    export(DecodedRows(network, has_visibility=head.kpt_shape[1] == 3), form, file, out)
    fields = pattern.model_dump(include={"role", "layout", "min_score", "nms_iou"})
    licence = model.ckpt.get("license")
    return Converted(
        "ultralytics pose model",
        fields | {"input": form},
        licence if isinstance(licence, str) else None,
    )


def _check_head(head: Any, file: Path) -> None:
    keypoints = getattr(head, "kpt_shape", [0])[0]
    classes = getattr(head, "nc", 0)
    if (classes, keypoints) != (1, KEYPOINTS):
        raise InputError(
            f"{file} is no face model with landmarks (classes: {classes}, keypoints: {keypoints}).",
            "Use a pose model with one class and five keypoints: eyes, nose tip, mouth corners.",
        )
    if head.cv2 is None:
        raise InputError(f"{file} has only its end-to-end head left.", "Use an unfused checkpoint.")


def _side(network: Any) -> int:
    """The size that it was trained at, as ultralytics takes for predicting."""
    trained = network.args["imgsz"]
    stride = max(32, int(network.stride.max()))
    side: int = math.ceil((trained if isinstance(trained, int) else max(trained)) / stride) * stride
    return side
