"""YOLOv8n with a 5-point pose head, and ResNet-34, with random weights, as checkpoints and ONNX.

Import it only in a process of its own, under `confinement`, as ultralytics patches its host.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet34
from ultralytics.nn.tasks import PoseModel

from bafis.core.download import file_digest
from bafis.core.instruments import Card, find_card
from bafis.core.instruments.card import Weights
from bafis.core.instruments.catalogue import write_card
from bafis_faces.conversion.checkpoint import Converted
from bafis_faces.conversion.fairface import LOGITS, SEVEN, convert_fairface
from bafis_faces.conversion.yolo import convert_yolo
from bafis_faces.detect.layouts import BINS

DETECTOR, CLASSIFIER = "detector.pt", "attributes.pt"
SIDE = find_card("detector", None).input.size
GRID = SIDE // 32
SURE = 30.0  # a logit


class Planted(torch.nn.Module):
    """Runs the score layer, then adds a fixed map that outweighs it."""

    def __init__(self, layer: torch.nn.Module, logits: torch.Tensor) -> None:
        super().__init__()
        self.layer = layer
        self.logits = torch.nn.Parameter(logits, requires_grad=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.layer(features) + self.logits
        return scores


def write_networks(
    folder: Path, picture: Path, cells: Sequence[tuple[int, int]], reach: int
) -> None:
    """The detector finds a face at each of these cells, `reach` cells to each side, in any image.

    Left to chance, it would find other faces after each side's own resizing.
    """
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    detector: Any = PoseModel(  # type: ignore[no-untyped-call]
        "yolov8n-pose.yaml", nc=1, data_kpt_shape=(5, 3), verbose=False
    )
    _fit_norms(detector, picture)
    _plant_faces(detector.model[-1], cells, reach)
    arguments = {"imgsz": SIDE, "task": "pose"}
    torch.save({"model": detector.eval(), "train_args": arguments}, folder / DETECTOR)
    onnx = folder / "yolov8n-pose.onnx"
    _write_card(convert_yolo(folder / DETECTOR, onnx), onnx)

    classifier = resnet34(num_classes=LOGITS)
    _fit_norms(classifier, picture)
    torch.save(state := classifier.state_dict(), folder / CLASSIFIER)
    onnx = folder / "resnet-34.onnx"
    _write_card(convert_fairface(folder / CLASSIFIER, state, "", onnx, SEVEN), onnx)


def _fit_norms(network: torch.nn.Module, picture: Path) -> None:
    """Untrained, the signal dies out, and processors are slow on numbers that small."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data.fill_(0.5)
    with Image.open(picture) as image, torch.no_grad():
        pixels = torch.from_numpy(np.array(image.resize((SIDE // 2, SIDE // 2))))
        network.train()(pixels.permute(2, 0, 1)[None] / 255)


def _plant_faces(head: Any, cells: Sequence[tuple[int, int]], reach: int) -> None:
    logits = torch.full((1, 1, GRID, GRID), -SURE)
    for x, y in cells:
        logits[..., y - 1 : y + 2, x - 1 : x + 2] = 1  # neighbours, for the suppression to remove
        logits[..., y, x] = 3
    for branch in head.cv3:
        _make_constant(branch[-1], torch.tensor(-SURE))
    _make_constant(head.cv3[-1][-1], torch.tensor(0))
    head.cv3[-1][-1] = Planted(head.cv3[-1][-1], logits)
    _make_constant(head.cv2[-1][-1], SURE * torch.eye(BINS)[reach].repeat(4))
    alignment = find_card("attributes", None).alignment
    assert alignment, "a classifier's card has an alignment"
    points = (torch.tensor(alignment.template) - 0.5) * reach + 0.25  # the head doubles them
    _make_constant(head.cv4[-1][-1], torch.cat([points, torch.full((5, 1), SURE)], 1).flatten())


def _make_constant(layer: Any, values: torch.Tensor) -> None:
    layer.weight.data.zero_()
    layer.bias.data.copy_(values)


def _write_card(converted: Converted, onnx: Path) -> None:
    card = Card(
        name=f"{onnx.stem} (random weights)",
        source="made for a benchmark",
        licence="none",
        sha256=file_digest(onnx),
        stand_in=True,
        weights=Weights(file=Path(onnx.name)),
        **converted.fields,
    )
    write_card(card, onnx.with_suffix(".toml"))
