"""Runs a graph in this process, on onnxruntime: on CUDA where there is one, else on the CPU."""

from pathlib import Path

import numpy as np
import onnxruntime

from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from bafis_faces.runtime.network import CardMismatchError, Tensor

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
# Past this a CPU gains nothing from a batch, and its memory grows with it.
CPU_BATCH_PIXELS = 640 * 640
CUDA_BATCH_PIXELS = 8 * 640 * 640
FATAL_ONLY = 4  # errors arrive as exceptions, so its log would say everything twice


class OnnxSession:
    def __init__(self, path: Path, *, threads: int, progress: Progress) -> None:
        self._session = _load(path, threads, progress)
        inputs = self._session.get_inputs()
        if len(inputs) != 1:
            raise CardMismatchError(f"the graph takes {len(inputs)} inputs, not one image")
        if inputs[0].type not in INPUT_TYPES:
            raise CardMismatchError(f"the graph takes {inputs[0].type}, not floats")
        self._input = inputs[0].name
        self._type = INPUT_TYPES[inputs[0].type]
        self.input_shape = tuple(
            n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape
        )
        on_cuda = CUDA in self._session.get_providers()
        self.batch_pixels = CUDA_BATCH_PIXELS if on_cuda else CPU_BATCH_PIXELS

    def check(self) -> None:
        """A graph that has loaded stays available."""

    def run(self, batch: Tensor) -> list[Tensor]:
        try:
            outputs = self._session.run(None, {self._input: batch.astype(self._type, copy=False)})
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise CardMismatchError(
                f"the graph failed on an input of shape {batch.shape} ({_one_line(error)})"
            ) from error
        if not all(isinstance(out, np.ndarray) and out.dtype.kind in "fiub" for out in outputs):
            raise CardMismatchError("the graph has an output that is no array of numbers")
        return [output.astype(np.float32, copy=False) for output in outputs]


def _load(path: Path, threads: int, progress: Progress) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    # A spinning thread would take a core from one that decodes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    has_cuda = CUDA in onnxruntime.get_available_providers()
    try:
        # Left to fall back by itself, onnxruntime prints to standard output, where JSON may go.
        session = onnxruntime.InferenceSession(
            path, options, providers=[CUDA, CPU] if has_cuda else [CPU], enable_fallback=False
        )
    except Exception as error:
        hint = " If CUDA is the cause, install onnxruntime in place of onnxruntime-gpu."
        raise UnavailableError(
            f"onnxruntime can't load {path}: {_one_line(error)}.",
            "The card must name a whole ONNX file." + (hint if has_cuda else ""),
        ) from error
    if has_cuda and CUDA not in session.get_providers():
        progress.warn(f"CUDA did not start, so {path.name} runs on the CPU.")
    return session


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")
