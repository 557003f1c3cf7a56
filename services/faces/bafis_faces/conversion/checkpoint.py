"""Looks into a PyTorch checkpoint without running any of it."""

import re
import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bafis.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor, nn

SUFFIXES = (".pt", ".pth")
ZIP_START = b"PK\x03\x04"
OLD_FORMAT_START = b"\x80\x02\x8a\nl\xfc\x9c"  # before PyTorch 1.6; the makers' files are that old
PICKLE_BYTES_SEARCHED = 1_000_000
NAMES_SHOWN = 3
DOWNLOAD_AGAIN = "Download it again; a web page or a Git LFS pointer may have been saved instead."

State = Mapping[str, "Tensor"]


def is_checkpoint(file: Path) -> bool:
    with file.open("rb") as stream:
        start = stream.read(len(OLD_FORMAT_START))
    return file.suffix.lower() in SUFFIXES or start.startswith((ZIP_START, OLD_FORMAT_START))


def is_ultralytics(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as pickled:
                return b"ultralytics.nn." in pickled.read(PICKLE_BYTES_SEARCHED)
    except Exception:  # whatever else it is, `read_state` will say what is wrong with it
        return False


def read_state(file: Path) -> State:
    """The network's tensors by name, from a bare state dict or a training checkpoint."""
    import torch

    try:
        # From a stream, or torch would choose its reader by the file's name.
        with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            saved = torch.load(stream, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise anything
        if wanted := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(
                f"{file} holds more than weights: loading it would call {wanted[1]},"
                " so it was not loaded.",
                "If you trust it, save its weights alone: torch.save(model.state_dict(), FILE).",
            ) from error
        reason = f"{file} is no whole PyTorch checkpoint of weights."
        raise InputError(reason, DOWNLOAD_AGAIN) from error
    if not isinstance(saved, dict):
        return {}
    nested = (saved.get(key) for key in ("state_dict", "model_state_dict", "model"))
    state = next((part for part in nested if isinstance(part, dict)), saved)
    return {str(key): value for key, value in state.items() if isinstance(value, torch.Tensor)}


def prefix_of(state: State, name: str) -> str | None:
    """What wrappers such as DataParallel have put before the tensor `name`, if it is there."""
    return next((key.removesuffix(name) for key in state if f".{key}".endswith(f".{name}")), None)


def under(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def load_strictly(network: "nn.Module", state: State, file: Path, architecture: str) -> None:
    wanted = network.state_dict()
    # The count of batches matters only in training, and early PyTorch did not save it.
    needed = [key for key in wanted if not key.endswith("num_batches_tracked")]
    problems = [
        *(f"{key} is missing" for key in needed if key not in state),
        *(f"{key!r} is not part of it" for key in state if key not in wanted),
        *(
            f"{key} is {list(state[key].shape)}, not {list(wanted[key].shape)}"
            for key in needed
            if key in state and state[key].shape != wanted[key].shape
        ),
    ]
    if problems:
        more = len(problems) - NAMES_SHOWN
        listed = "; ".join(problems[:NAMES_SHOWN]) + (f"; and {more} more" if more > 0 else "")
        raise InputError(
            f"{file} does not fit {architecture}: {listed}.",
            "Use the makers' checkpoint, or export this network to ONNX and add it with a card.",
        )
    network.load_state_dict(wanted | {key: state[key] for key in needed})


@dataclass(frozen=True)
class Converted:
    architecture: str
    fields: dict[str, Any]  # of a card: the role, and how to feed and read the network
    licence: str | None = None
    caveat: str | None = None
