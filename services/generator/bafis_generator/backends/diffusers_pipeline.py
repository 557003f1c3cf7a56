"""All that touches torch and diffusers, which are imported only when needed."""

import gc
import io
import os
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bafis.core.errors import InputError
from bafis_generator.backends.backend import Answer, Order
from bafis_generator.backends.diffusers_sources import Source


def best_device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def pipeline_class(source: Source) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with warnings.catch_warnings(action="ignore"):
        for library in ("transformers", "diffusers"):
            logging = import_module(f"{library}.utils.logging")
            logging.set_verbosity(logging.CRITICAL)
            logging.disable_progress_bar()
        found = getattr(import_module("diffusers"), source.class_name, None)
    if found is None:
        raise InputError(
            f"diffusers has no pipeline {source.class_name}, and a model's own code is never run.",
            "If it is a new one, run: pip install --upgrade diffusers",
        )
    return found


def load_pipeline(source: Source, dtype: str, variant: str | None) -> Any:
    import torch

    kind = pipeline_class(source)
    # Else the pixels would depend on whether a watermarking package happens to be installed.
    unmarked = {"add_watermarker": False} if "StableDiffusionXL" in source.class_name else {}
    pipeline = kind.from_pretrained(
        source.location,
        revision=source.revision if source.on_hub else None,
        torch_dtype=getattr(torch, dtype),
        variant=variant,
        **unmarked,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def add_lora(pipeline: Any, file: Path) -> None:
    fix = "Give a .safetensors LoRA that was trained for this model."
    try:
        pipeline.load_lora_weights(str(file.parent), weight_name=file.name, use_safetensors=True)
    except Exception as error:  # each pipeline's loader fails in its own way
        raise InputError(f"Can't apply {file.name} ({first_line(error)}).", fix) from error
    if not any(pipeline.get_list_adapters().values()):  # diffusers only logs this
        raise InputError(f"No layer of {file.name} fits this model.", fix)


def draw(pipeline: Any, orders: Sequence[Order], arguments: Mapping[str, Any]) -> list[Answer]:
    import torch

    # Some pipelines want one negative prompt for each prompt.
    texts = {
        key: [value] * len(orders)
        for key, value in arguments.items()
        if "prompt" in key and isinstance(value, str)
    }
    with warnings.catch_warnings(action="ignore"):
        output = pipeline(
            prompt=[order.text for order in orders],
            generator=[torch.Generator("cpu").manual_seed(order.seed) for order in orders],
            output_type="np",  # floats, in which NaN can still be seen
            **{**arguments, **texts},
        )
    flags = getattr(output, "nsfw_content_detected", None) or getattr(output, "nsfw_detected", None)
    pairs = zip(output.images, flags or [False] * len(orders), strict=True)
    return [_answer(pixels, flagged) for pixels, flagged in pairs]


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has an error class for it."""
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "can't allocate" in text


def release_memory() -> None:
    import torch

    gc.collect()
    if (device := best_device()) != "cpu":
        getattr(torch, device).empty_cache()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__


def _answer(pixels: Any, flagged: bool) -> Answer:
    if flagged:
        return Answer("filtered", reason="The pipeline's safety checker flagged the image.")
    if not np.isfinite(pixels).all():
        return Answer("blank", reason="The model gave NaN; try --set dtype=bfloat16 or float32.")
    file = io.BytesIO()
    levels = (pixels.clip(0, 1) * 255).round().astype(np.uint8)
    Image.fromarray(levels).save(file, "PNG", compress_level=1)
    return Answer("image", file.getvalue())
