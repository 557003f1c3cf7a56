"""Images from a user's Python function of prompt and seed."""

import asyncio
import inspect
import io
import json
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from bafis.core.errors import BafisError, InputError
from bafis.core.images import SIGNATURE_BYTES, looks_like_image
from bafis.core.progress import Progress
from bafis_generator.backends.backend import BackendOptions, Generation, ImageRequest

RETURN = (
    "Return a PIL image, the bytes of an image file, or an array of height x width x 3 (0 to 255,"
    " or floats from 0 to 1); None for a refusal."
)


@dataclass(frozen=True)
class ModelFunction:
    function: Callable[..., object]
    name: str | None
    refusal: tuple[type[BaseException], ...] = ()


def function_name(function: Callable[..., object]) -> str:
    return getattr(getattr(function, "func", function), "__name__", type(function).__name__)


class FunctionBackend:
    """Its name is all that identifies it, since the weights behind a function can't be seen."""

    paid = False
    takes_seed = True
    batch_size = 1

    def __init__(self, model: ModelFunction, options: BackendOptions) -> None:
        self._function, self._refusal = model.function, model.refusal
        self._label = function_name(model.function)
        self.name = (model.name or self._label).strip()
        self.concurrency = options.concurrency or 1
        self.settings = self.portable_settings = dict(options.settings)
        self._loop: asyncio.AbstractEventLoop | None = None
        if self.name == "<lambda>":
            raise InputError("A lambda has no name for its images to go by.", "Pass name=.")
        for option in ("lora", "batch_size", "offload", "per_minute"):
            if getattr(options, option):
                raise InputError(f"{option} does not apply to a function.", "Leave it out.")
        try:
            json.dumps(self.settings)
        except TypeError as error:
            raise InputError(
                f"The settings can't be stored: {error}.", "Use plain values."
            ) from None
        self._seed_by_name = self._check_signature()

    def _check_signature(self) -> bool:
        try:
            signature = inspect.signature(self._function)
        except ValueError:  # a built-in
            return False
        seed = signature.parameters.get("seed")
        by_name = seed is not None and seed.kind != seed.POSITIONAL_ONLY
        try:
            self._call(signature.bind, ImageRequest("", 0), by_name)
        except TypeError as error:
            raise InputError(
                f"{self._label}{signature} can't be called with a prompt and a seed: {error}.",
                "Write it as `def draw(prompt, seed)`, with any settings as keywords.",
            ) from None
        return by_name

    def _call(
        self, function: Callable[..., object], request: ImageRequest, by_name: bool
    ) -> object:
        if by_name:
            return function(request.text, seed=request.seed, **self.settings)
        return function(request.text, request.seed, **self.settings)

    def check(self) -> str | None:
        return None

    def load(self, progress: Progress) -> None:
        """One loop serves all calls of an async function, as its clients expect."""
        self._loop = loop = asyncio.new_event_loop()

        def serve() -> None:
            loop.run_forever()
            for task in (pending := asyncio.all_tasks(loop)):
                task.cancel()
            if pending:
                loop.run_until_complete(asyncio.wait(pending))
            loop.close()

        threading.Thread(target=serve, daemon=True).start()

    def generate(self, requests: Sequence[ImageRequest]) -> list[Generation]:
        return [self._generate(request) for request in requests]

    def close(self) -> None:
        loop, self._loop = self._loop, None
        if loop:
            loop.call_soon_threadsafe(loop.stop)

    def _generate(self, request: ImageRequest) -> Generation:
        try:
            result = self._call(self._function, request, self._seed_by_name)
            if inspect.isawaitable(result) and (loop := self._loop):
                result = asyncio.run_coroutine_threadsafe(_awaited(result), loop).result()
        except self._refusal as error:
            return Generation("refused", reason=str(error) or type(error).__name__)
        except Exception as error:
            raise BafisError(
                f"{self._label} raised {error!r} for {request.text!r}.",
                "Fix that and call again: the images so far are kept. If the error is a refusal,"
                " pass its class as refusal=.",
            ) from error
        if result is None:
            return Generation("refused", reason=f"{self._label} returned None.")
        if (image := _encoded(result)) is None:
            shape = f" of shape {tuple(result.shape)}" if hasattr(result, "shape") else ""
            kind = type(result).__name__ + shape
            raise InputError(f"{self._label} returned {kind}, which is not an image.", RETURN)
        return Generation("image", image)


async def _awaited(result: Awaitable[object]) -> object:
    return await result


def _encoded(result: Any) -> bytes | None:
    if isinstance(result, io.BytesIO):
        result = result.getvalue()
    if isinstance(result, bytes | bytearray | memoryview):
        return bytes(result) if looks_like_image(bytes(result[:SIGNATURE_BYTES])) else None
    if not isinstance(result, Image.Image) and (result := _from_array(result)) is None:
        return None
    if result.mode not in ("RGB", "RGBA", "L", "LA", "P", "I;16"):
        result = result.convert("RGB")
    result.save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _from_array(result: Any) -> Image.Image | None:
    if hasattr(result, "detach"):  # a torch tensor, which has its channels first
        result = result.detach().cpu()
        result = result.float().numpy() if result.is_floating_point() else result.numpy()
    if not hasattr(result, "__array__"):
        return None
    pixels = np.asarray(result)
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 3 and pixels.shape[2] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.nan_to_num(pixels) * 255)  # all NaN is a blank image
    is_picture = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,), (4,)) and pixels.size > 0
    if not is_picture or pixels.dtype.kind not in "fiu" or pixels.min() < 0 or pixels.max() > 255:
        return None
    return Image.fromarray(pixels.astype(np.uint8))
