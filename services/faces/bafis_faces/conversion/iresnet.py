"""The improved residual network of Duta et al., with the tensor names of MagFace's checkpoints."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn

WIDTHS = (64, 128, 256, 512)
LAST_GRID = 7 * 7  # four stages each halve a side of 112
EMBEDDING = 512
EPSILON = 2e-5  # MagFace's, and not saved with the weights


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
    """For inference only. `blocks` is the number of blocks in each of the four stages."""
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
