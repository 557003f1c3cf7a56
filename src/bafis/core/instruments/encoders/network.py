"""What a loaded network offers, whichever library made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from bafis.core.errors import UnavailableError

CPU_BATCH = 8
CUDA_BATCH = 64
CPU_FIX = "Set CUDA_VISIBLE_DEVICES=-1 to use the CPU."

Forward = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class TextTower:
    limit: int
    tokenise: Callable[[Sequence[str]], torch.Tensor]
    is_cut: Callable[[str], bool]
    forward: Forward


@dataclass(frozen=True)
class Network:
    weights: str  # the revision or digest
    device: str
    prepare: Callable[[Image.Image], torch.Tensor]  # safe to call from several threads
    forward: Forward
    text: TextTower | None = None
    allows_half: bool = True

    @property
    def precision(self) -> str:
        return "float16" if self.allows_half and self.device == "cuda" else "float32"

    @property
    def batch_size(self) -> int:
        return CUDA_BATCH if self.device == "cuda" else CPU_BATCH

    def embed_images(self, prepared: Sequence[torch.Tensor]) -> NDArray[np.float32]:
        return self.run(self.forward, torch.stack(list(prepared)))

    def run(self, forward: Forward, batch: torch.Tensor) -> NDArray[np.float32]:
        half = self.precision == "float16"
        try:
            with torch.inference_mode(), torch.autocast(self.device, enabled=half):
                vectors: NDArray[np.float32] = forward(batch.to(self.device)).float().cpu().numpy()
        except torch.cuda.OutOfMemoryError as error:
            raise UnavailableError("The GPU has too little free memory.", CPU_FIX) from error
        if not np.isfinite(vectors).all():
            raise UnavailableError(
                f"The encoder gave numbers that are not finite in {self.precision}.",
                CPU_FIX if half else "Check its weights.",
            )
        return vectors
