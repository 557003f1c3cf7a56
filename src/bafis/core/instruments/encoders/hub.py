"""Files from the Hugging Face hub, with refusals turned into one line and not retried."""

import json
from collections.abc import Sequence
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, RemoteEntryNotFoundError

from bafis.core.download import hub_mirror, is_offline
from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress

BY_HAND = "or fetch the model yourself and name it as hf:FOLDER or open_clip:ARCH/FILE."
SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]


def hub_file(
    repo: str,
    names: Sequence[str],
    revision: str | None,
    progress: Progress,
    by_hand: str = BY_HAND,
) -> Path:
    """The first of `names` that the repository has. A cached file costs no request."""
    for name in names:
        if isinstance(cached := hub.try_to_load_from_cache(repo, name, revision=revision), str):
            return Path(cached)
    if is_offline():
        raise UnavailableError(
            f"Can't download {repo} (HF_HUB_OFFLINE is set).", f"Unset it, {by_hand}"
        )
    endpoint = hub_mirror()
    for name in names:
        try:
            # The download itself retries for long, and hides why it was refused.
            address = hub.hf_hub_url(repo, name, revision=revision, endpoint=endpoint)
            hub.get_hf_file_metadata(address, endpoint=endpoint)
            with progress.step(f"Downloading {name} of {repo}"):
                return Path(hub.hf_hub_download(repo, name, revision=revision, endpoint=endpoint))
        except RemoteEntryNotFoundError:
            continue
        except Exception as error:  # the client's errors share no base class
            raise _refusal(repo, error, by_hand) from error
    raise UnavailableError(f"{repo} has no {' or '.join(names)}.", f"Check its name, {by_hand}")


def hub_model(repo: str, revision: str, progress: Progress, by_hand: str) -> Path:
    """The folder of a transformers model with its processor. A cached one costs no request."""
    config = hub_file(repo, ["config.json"], revision, progress, by_hand)
    if _has_weights(config.parent):
        return config.parent
    if is_offline():
        raise UnavailableError(
            f"Can't download {repo} (HF_HUB_OFFLINE is set).", f"Unset it, {by_hand}"
        )
    try:
        with progress.step(f"Downloading {repo}"):
            # The weights come last, so a folder that has them is whole.
            for patterns in (SMALL_FILES, ["*.safetensors"]):
                hub.snapshot_download(
                    repo,
                    revision=revision,
                    endpoint=hub_mirror(),
                    allow_patterns=patterns,
                    ignore_patterns=["*/*", "consolidated*"],
                )
    except Exception as error:  # the client's errors share no base class
        raise _refusal(repo, error, by_hand) from error
    return config.parent


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ()
    return all((folder / name).is_file() for name in set(shards) or ["model.safetensors"])


def revision_of(file: Path) -> str:
    """The hub's cache keeps a repository's files in a folder named after the commit."""
    return file.parent.name


def _refusal(repo: str, error: Exception, by_hand: str) -> UnavailableError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, GatedRepoError):
        cause, remedy = "it is gated", "Accept its terms on the hub and set HF_TOKEN"
    elif status in (401, 403, 404):
        cause, remedy = f"HTTP {status}", "Check its name and your access to the hub"
    elif status:
        cause, remedy = f"HTTP {status}", "Try again later"
    elif isinstance(error, OSError) and error.strerror:
        cause, remedy = error.strerror, "Check the connection and the folder HF_HOME"
    else:
        cause, remedy = f"no connection, {type(error).__name__}", "Check the connection"
    return UnavailableError(f"Can't download {repo} ({cause}).", f"{remedy}, {by_hand}")
