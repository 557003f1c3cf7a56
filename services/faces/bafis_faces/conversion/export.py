"""Writes a torch network as ONNX, and checks that both compute the same."""

import warnings
from pathlib import Path

import numpy as np
import torch

from bafis.core.errors import InputError
from bafis.core.instruments.card import Input
from bafis.core.progress import Progress
from bafis_faces.runtime.network import CardMismatchError, Tensor
from bafis_faces.runtime.onnx_session import OnnxSession

OPSET = 17
TRIAL_PICTURES = 2  # more than the one that is traced, which proves that the batch is free
TOLERANCE = 1e-3  # of the largest value in the same row of the output, or of 1


def export(network: torch.nn.Module, form: Input, file: Path, out: Path) -> None:
    """`file` is the checkpoint that messages name."""
    pictures = _trial_pictures(form)
    network.eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        expected = network(torch.from_numpy(pictures)).numpy()
        if not np.isfinite(expected).all():
            raise InputError(
                f"The network in {file} gives values that are not numbers.",
                "Its weights are damaged, or its training diverged: use another checkpoint.",
            )
        # The tracing exporter, because the newer one needs onnxscript as well.
        torch.onnx.export(
            network,
            (torch.from_numpy(pictures[:1]),),
            out,
            input_names=["images"],
            output_names=["output"],
            dynamic_axes={"images": {0: "batch"}, "output": {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,
        )
    if not _agrees(out, pictures, expected):
        reason = f"As ONNX, the network in {file} does not give what it gives in PyTorch."
        raise InputError(reason, "Export it to ONNX yourself, and add that file.")


def _trial_pictures(form: Input) -> Tensor:
    pixels = np.random.default_rng(0).integers(0, 256, (TRIAL_PICTURES, form.size, form.size, 3))
    scaled = (pixels - np.array(form.mean)) / np.array(form.std)
    return np.ascontiguousarray(scaled.transpose(0, 3, 1, 2), np.float32)


def _agrees(out: Path, pictures: Tensor, expected: Tensor) -> bool:
    try:
        (found,) = OnnxSession(out, threads=1, progress=Progress()).run(pictures)
    except CardMismatchError:
        return False
    allowed = TOLERANCE * np.abs(expected).max(axis=-1, keepdims=True).clip(min=1)
    return found.shape == expected.shape and bool((np.abs(found - expected) <= allowed).all())
