"""MagFace's checkpoints: an iResNet, beside a classifier of identities that is left out."""

from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from bafis.core.errors import InputError
from bafis.core.instruments.card import Input
from bafis.core.instruments.catalogue import magface_fields
from bafis_faces.conversion.checkpoint import Converted, State, load_strictly, under
from bafis_faces.conversion.export import export

WIDTHS = (64, 128, 256, 512)
LAST_GRID = 7 * 7  # four stages each halve a side of 112
EMBEDDING = 512
EPSILON = 2e-5  # MagFace's, and not saved with the weights


def convert_magface(
    file: Path, state: State, prefix: str, out: Path, like: str | None
) -> Converted:
    # The makers save under "features.module." or "module.features.". A bare iResNet is more
    # likely ArcFace, whose embeddings' length was not trained to mean anything.
    if like != "magface" and (like or "features" not in prefix.split(".")):
        raise InputError(
            f"{file} holds an iResNet, which measures face quality only if trained as MagFace.",
            "If it was, pass --like magface.",
        )
    backbone = under(state, prefix)
    blocks = [_blocks(backbone, stage + 1) for stage in range(len(WIDTHS))]
    architecture = f"MagFace iResNet-{2 * sum(blocks) + 2}"
    network = iresnet(blocks)
    load_strictly(network, backbone, file, architecture)
    fields = magface_fields()
    export(network, Input.model_validate(fields["input"]), file, out)
    return Converted(
        architecture, fields, fields["licence"] if "magface" in file.name.lower() else None
    )


def _blocks(backbone: State, stage: int) -> int:
    return len({key.split(".")[0] for key in under(backbone, f"layer{stage}.")})


class Block(nn.Module):
    def __init__(self, before: int, width: int, stride: int) -> None:
        super().__init__()
        self.bn1 = _norm(before)
        self.conv1 = _convolution(before, width)
        self.bn2 = _norm(width)
        self.prelu = nn.PReLU(width)
        self.conv2 = _convolution(width, width, stride)
        self.bn3 = _norm(width)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            projection = nn.Conv2d(before, width, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, _norm(width))

    def forward(self, maps: Tensor) -> Tensor:
        inner = self.prelu(self.bn2(self.conv1(self.bn1(maps))))
        summed: Tensor = self.bn3(self.conv2(inner)) + self.downsample(maps)
        return summed


def iresnet(blocks: Sequence[int]) -> nn.Module:
    """The improved residual network of Duta et al., for inference, with MagFace's tensor names.

    `blocks` is the number of blocks in each of the four stages.
    """
    before = WIDTHS[0]
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=_convolution(3, before), bn1=_norm(before), prelu=nn.PReLU(before)
    )
    for stage, (width, count) in enumerate(zip(WIDTHS, blocks, strict=True), start=1):
        rest = (Block(width, width, 1) for _ in range(count - 1))
        layers[f"layer{stage}"] = nn.Sequential(Block(before, width, 2), *rest)
        before = width
    layers["bn2"] = _norm(before)
    layers["flatten"] = nn.Flatten()
    layers["fc"] = nn.Linear(before * LAST_GRID, EMBEDDING)
    layers["features"] = nn.BatchNorm1d(EMBEDDING, eps=EPSILON)
    return nn.Sequential(layers)


def _convolution(before: int, width: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, width, 3, stride, padding=1, bias=False)


def _norm(width: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(width, eps=EPSILON)
