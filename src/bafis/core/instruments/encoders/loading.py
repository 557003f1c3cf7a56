"""Loads an encoder's network, quietly, and turns the libraries' failures into one line."""

import gc
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import torch

from bafis.core.errors import BafisError, UnavailableError
from bafis.core.instruments.encoders.catalogue import Encoder
from bafis.core.instruments.encoders.network import CPU_FIX, Network
from bafis.core.progress import Progress

REASON_LENGTH = 200


def load_network(encoder: Encoder, progress: Progress, device: str | None = None) -> Network:
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    with _quiet():
        try:
            # Each library takes seconds to import, so only the one in use is.
            loader = import_module(f"{__package__}.{encoder.library}_network")
            network: Network = loader.load(encoder, device, progress)
        except BafisError:
            raise
        except torch.cuda.OutOfMemoryError as error:
            raise UnavailableError(f"{encoder.name} does not fit the GPU.", CPU_FIX) from error
        except Exception as error:  # a damaged file can raise anything
            cause = " ".join(str(error).split())[:REASON_LENGTH].rstrip(".")
            raise UnavailableError(
                f"{encoder.name} can't be loaded ({cause or type(error).__name__}).",
                f"Check that {encoder.path or encoder.source} is whole and of this architecture.",
            ) from error
    return network


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


@contextmanager
def _quiet() -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    hub_tools = import_module("huggingface_hub.utils")
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            hub_tools.disable_progress_bars()
            yield
    finally:
        logging.disable(level)
