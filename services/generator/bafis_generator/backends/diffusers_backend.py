"""Images from a diffusers pipeline on this computer: the presets, and what --set may change."""

import inspect
import math
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from bafis.core.download import file_digest
from bafis.core.errors import BafisError, InputError, UnavailableError
from bafis.core.extras import require_extra
from bafis.core.progress import Progress
from bafis_generator.backends import diffusers_pipeline as pipelines
from bafis_generator.backends.backend import BackendOptions, Generation, ImageRequest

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


def create(name: str, options: BackendOptions) -> "DiffusersBackend":
    if options.concurrency not in (None, 1) or options.per_minute is not None:
        raise InputError(
            f"Concurrency and rate limits are for APIs, and {name} runs on this computer.",
            "Leave them out; --batch-size draws several images at once.",
        )
    for key, value in options.settings.items():
        if expected := _expected(key, value):
            raise InputError(f"{key} can't be {value!r}.", f"Give {expected}.")
    return DiffusersBackend(name, options)


class DiffusersBackend:
    paid = False
    takes_seed = True
    concurrency = 1

    def __init__(self, name: str, options: BackendOptions) -> None:
        self.name = name if name in PRESETS else (pipelines.local_folder(name) or Path(name)).name
        self.batch_size = options.batch_size or 1
        self._options = options
        self._requested = {**PRESETS.get(name, {"source": name}), **options.settings}
        self._arguments = {
            key: value for key, value in self._requested.items() if key not in LOADING
        }
        self.portable_settings: Mapping[str, Any] = self._arguments
        self._progress = Progress()
        self._pipeline: Any = None

    @cached_property
    def settings(self) -> Mapping[str, Any]:
        """What is really used. A folder's path is left out: its revision identifies it."""
        source = self._requested["source"]
        loading = {
            "source": "folder" if pipelines.local_folder(source) else source,
            "dtype": self._dtype,
            "variant": self._variant,
            "lora": self._lora and f"sha256:{file_digest(self._lora)}",
        }
        return {**{key: value for key, value in loading.items() if value}, **self._arguments}

    def check(self) -> str:
        require_extra("diffusers", f"Generating with {self.name}")
        revision = self._source.revision
        if self._options.lora:
            pipelines.find_lora(self._options.lora)
        if self._options.settings.keys() - LOADING:  # importing the pipeline takes seconds
            check_arguments(self._source, self._arguments)
        return revision

    def load(self, progress: Progress) -> None:
        self._progress = progress
        check_arguments(self._source, self._arguments)
        if self._device == "cpu":
            progress.warn(f"No GPU was found, so {self.name} runs on the CPU, which is very slow.")
            if self._requested.get("dtype") == "float16":
                progress.warn("On a CPU, float32 is used and recorded in place of float16.")
            if self._options.offload:
                progress.warn("Without a GPU, --offload does nothing.")
        title = "Downloading (if not cached) and loading" if self._source.on_hub else "Loading"
        try:
            with progress.step(f"{title} {self.name}"), warnings.catch_warnings(action="ignore"):
                self._pipeline = self._pipeline_on_device()
        except BafisError:
            raise
        except Exception as error:  # the libraries' errors share no base class
            raise self._load_error(error) from error

    def generate(self, requests: Sequence[ImageRequest]) -> list[Generation]:
        results: list[Generation] = []
        while batch := requests[len(results) : len(results) + self.batch_size]:
            if drawn := self._draw(batch):
                results += drawn
                continue
            pipelines.release_memory()  # only here has the error let go of its tensors
            if len(batch) == 1:
                raise self._memory_error("even one image")
            self.batch_size = len(batch) // 2
            self._progress.warn(f"Out of memory: going on in batches of {self.batch_size}.")
        return results

    def close(self) -> None:
        if self._pipeline is not None:
            self._pipeline._interrupt = True  # diffusers' way to skip the remaining steps
            self._pipeline = None
            pipelines.release_memory()

    @cached_property
    def _source(self) -> pipelines.Source:
        return pipelines.find_source(self._requested["source"], self._requested.get("revision"))

    @cached_property
    def _device(self) -> str:
        require_extra("diffusers", f"Generating with {self.name}")
        return pipelines.best_device()

    @cached_property
    def _lora(self) -> Path | None:
        return pipelines.find_lora(self._options.lora) if self._options.lora else None

    @property
    def _dtype(self) -> str:
        asked: str | None = self._requested.get("dtype")
        if self._device == "cpu" and asked in (None, "float16"):
            return "float32"
        return asked or "bfloat16"

    @property
    def _variant(self) -> str | None:
        """A preset's variant is for its own repository, or a folder that has those files."""
        variant: str | None = self._requested.get("variant")
        if "variant" in self._options.settings or "source" not in self._options.settings:
            return variant
        folder = pipelines.local_folder(self._requested["source"])
        return variant if folder and any(folder.glob(f"*/*.{variant}[.-]*")) else None

    def _pipeline_on_device(self) -> Any:
        pipeline = pipelines.load_pipeline(self._source, self._dtype, self._variant)
        if self._lora:
            pipelines.add_lora(pipeline, self._lora)
        if self._options.offload and self._device != "cpu":
            pipeline.enable_model_cpu_offload(device=self._device)
            return pipeline
        return pipeline.to(self._device)

    def _draw(self, batch: Sequence[ImageRequest]) -> list[Generation] | None:
        """None if memory ran out."""
        try:
            results = pipelines.draw(self._pipeline, batch, self._arguments)
        except Exception as error:
            if pipelines.is_out_of_memory(error):
                return None
            raise BafisError(
                f"{self.name} could not draw ({pipelines.first_line(error)}).",
                "Check that it is a text-to-image model, and the values given with --set.",
            ) from error
        if self._pipeline is None:  # closed meanwhile, so the images are half drawn
            raise BafisError("The run was stopped.", "Run the same command to go on.")
        return results

    def _load_error(self, error: Exception) -> BafisError:
        if pipelines.is_out_of_memory(error):
            return self._memory_error("the weights")
        explained = self._source.on_hub and pipelines.hub_error(self._source.location, error)
        return explained or UnavailableError(
            f"Can't load {self.name} ({pipelines.first_line(error)}).",
            "Check that its files are whole; for a download, the connection and the disk space.",
        )

    def _memory_error(self, what: str) -> BafisError:
        can_offload = self._device != "cpu" and not self._options.offload
        return UnavailableError(
            f"There is not enough memory ({self._device}) for {what} of {self.name}.",
            "Add --offload." if can_offload else "Free some, or --set a smaller height and width.",
        )


def check_arguments(source: pipelines.Source, arguments: Mapping[str, Any]) -> None:
    """Pipelines that take **kwargs would swallow a misspelt setting."""
    name = source.class_name
    parameters = inspect.signature(pipelines.pipeline_class(source).__call__).parameters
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


def _expected(key: str, value: Any) -> str | None:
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
