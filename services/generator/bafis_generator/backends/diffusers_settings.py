"""The presets, and the checks on what --set may change."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from bafis.core.errors import InputError

_PAPER = {"height": 1024, "width": 1024, "num_inference_steps": 50}
PRESETS: dict[str, dict[str, Any]] = {
    "flux-1-dev": {
        "source": "black-forest-labs/FLUX.1-dev",
        "dtype": "bfloat16",  # float16 gives black images
        "guidance_scale": 3.5,
        **_PAPER,
    },
    "stable-diffusion-3": {
        "source": "stabilityai/stable-diffusion-3-medium-diffusers",
        "dtype": "float16",
        "guidance_scale": 7.0,
        **_PAPER,
    },
    "playground-v2-5": {
        "source": "playgroundai/playground-v2.5-1024px-aesthetic",
        "dtype": "float16",
        "variant": "fp16",
        "guidance_scale": 3.0,
        **_PAPER,
    },
}
LOADING = ("source", "revision", "variant", "dtype")
DTYPES = ("float32", "float16", "bfloat16")
# The run decides these, or they take Python objects.
RESERVED = ("self", "prompt", "generator", "num_images_per_prompt", "output_type", "return_dict")
OBJECT_WORDS = ("embeds", "latents", "callback", "ip_adapter", "attention_mask")


def check_values(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if wanted := _wanted(key, value):
            raise InputError(f"{key} can't be {value!r}.", f"Give {wanted}.")


def check_arguments(call: Callable[..., Any], name: str, arguments: Mapping[str, Any]) -> None:
    """Pipelines that take **kwargs would swallow a misspelt setting."""
    parameters = inspect.signature(call).parameters
    if not {"prompt", "generator", "output_type"} <= parameters.keys():
        raise InputError(f"{name} doesn't draw from a prompt.", "Name a text-to-image pipeline.")
    known = [
        key
        for key, parameter in parameters.items()
        if key not in RESERVED
        and parameter.kind is not parameter.VAR_KEYWORD
        and not any(word in key for word in OBJECT_WORDS)
    ]
    if unknown := sorted(arguments.keys() - known):
        raise InputError(
            f"{name} has no setting {unknown[0]!r}.", f"Use {', '.join([*known, *LOADING])}."
        )
    if "negative_prompt" in arguments and "true_cfg_scale" in known:
        scale = arguments.get("true_cfg_scale", parameters["true_cfg_scale"].default)
        if scale <= 1:
            raise InputError(
                f"{name} ignores negative_prompt unless true_cfg_scale is above 1.",
                "Add, for example, --set true_cfg_scale=4.",
            )


def _wanted(key: str, value: Any) -> str | None:
    if key in _PAPER and not (type(value) is int and value > 0):
        return "a whole number above 0"
    is_number = type(value) in (int, float) and math.isfinite(value)
    if key in ("guidance_scale", "true_cfg_scale") and not is_number:
        return "a number"
    if key == "dtype" and value not in DTYPES:
        return " or ".join(DTYPES)
    if key in (*LOADING, "negative_prompt") and not isinstance(value, str):
        return f"text, in quotes if it reads as a number: --set '{key}=\"...\"'"
    return None
