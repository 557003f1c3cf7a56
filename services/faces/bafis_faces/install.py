"""Puts weights and their card into a folder of instruments, once a trial shows that they fit."""

import math
import shutil
from pathlib import Path

import numpy as np
import onnxruntime

from bafis.core.download import has_digest
from bafis.core.errors import InputError
from bafis.core.files import replacing
from bafis.core.instruments.card import Card, Weights
from bafis.core.instruments.catalogue import read_folder, write_card
from bafis.core.instruments.weights import file_name
from bafis_faces.runtime.onnx_session import CPU, FATAL_ONLY

Shape = tuple[int, ...]

# The second dimension of each output, for every form of a detector layout.
DETECTOR_CHANNELS = {"yolov8-face": ([80, 80, 80], [20]), "centerface": ([1, 2, 2, 10],)}
QUALITY_OUTPUTS = {"embedding-norm": "a vector in output 0", "score": "one value in output 0"}
FIX = "Check --like, or describe this network in a card of its own (docs/formats.md)."


def install(card: Card, weights: Path, folder: Path, *, replace: bool = False) -> Path:
    """Copy `weights` into `folder` and write a card that points at the copy; return its path."""
    check_fit(card, weights)
    path = _card_path(card, folder, replace)
    copy = folder / file_name(card)
    try:
        # The weights come first, so that no card ever lacks them.
        if not has_digest(copy, card.sha256):
            with replacing(copy) as partial:
                shutil.copyfile(weights, partial)
        write_card(card.model_copy(update={"weights": Weights(file=Path(copy.name))}), path)
    except OSError as error:
        raise InputError(
            f"Can't write to {folder}: {error.strerror}.", "Choose another --instruments folder."
        ) from error
    return path


def _card_path(card: Card, folder: Path, replace: bool) -> Path:
    present = read_folder(folder) if folder.is_dir() else {}
    for path, other in present.items():
        if other.role != card.role:
            continue
        if not replace and other.model_copy(update={"weights": card.weights}) != card:
            raise InputError(
                f"{path} already gives the role {card.role} to {other.name}.",
                "Pass --replace to overwrite that card, or choose another --instruments folder.",
            )
        return path
    path = folder / f"{card.role}.toml"
    if path.exists():
        raise InputError(f"{path} is the card of another role.", "Rename it.")
    return path


def check_fit(card: Card, weights: Path) -> None:
    """Runs the weights on a blank picture."""
    shapes = _output_shapes(weights, card.input.size)
    if not _fits(card, shapes):
        found = ", ".join(" x ".join(map(str, shape)) for shape in shapes)
        wanted = ", ".join(
            f"{len(part.labels)} {part.attribute} values in output {part.output} from {part.offset}"
            for part in card.outputs
        )
        wanted = wanted or QUALITY_OUTPUTS.get(card.layout, f"{card.layout} maps")
        raise InputError(f"{weights} gives {found}, but its card expects {wanted}.", FIX)


def _fits(card: Card, shapes: list[Shape]) -> bool:
    if card.layout == "score":
        return len(shapes[0]) > 0 and math.prod(shapes[0][1:]) == 1
    if card.layout == "embedding-norm":
        return len(shapes[0]) == 2 and shapes[0][1] > 1
    if any(len(shape) < 2 for shape in shapes):
        return False
    widths = [shape[1] for shape in shapes]
    if card.role == "detector":
        return widths in DETECTOR_CHANNELS[card.layout]
    for part in card.outputs:
        if part.output >= len(shapes) or len(shapes[part.output]) != 2:
            return False
        spare = widths[part.output] - part.offset - len(part.labels)
        # Spare values in an output of its own mean other classes than the card names.
        alone = len(shapes) > 1 and sum(other.output == part.output for other in card.outputs) == 1
        if spare < 0 or (spare > 0 and alone):
            return False
    return True


def _output_shapes(weights: Path, size: int) -> list[Shape]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    try:
        # From bytes, so that a network whose tensors lie in other files is refused.
        session = onnxruntime.InferenceSession(weights.read_bytes(), options, providers=[CPU])
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise InputError(
            f"{weights} is no ONNX network that onnxruntime can load.",
            "Give a whole, self-contained .onnx file; export PyTorch weights to ONNX first.",
        ) from error
    inputs = session.get_inputs()
    try:
        batch = inputs[0].shape[0] if isinstance(inputs[0].shape[0], int) else 1
        blank = np.zeros((batch, 3, size, size), np.float32)
        return [np.shape(output) for output in session.run(None, {inputs[0].name: blank})]
    except Exception as error:
        takes = ", ".join(f"{given.type} {given.shape}" for given in inputs)
        reason = f"{weights} does not run on {size} x {size} float pictures; it takes {takes}."
        raise InputError(reason, FIX) from error
