"""An instrument's weights: found or downloaded, and always checked against the card."""

import re
from pathlib import Path

from bafis.core.download import download, file_digest, hub_url
from bafis.core.errors import UnavailableError
from bafis.core.instruments.card import Card
from bafis.core.progress import Progress
from bafis.core.settings import read_settings
from bafis.core.shell import command_line


def weights_path(card: Card, progress: Progress) -> Path:
    path = location(card)
    if card.weights.file is None:
        return download(addresses(card), card.sha256, path, progress)
    check_weights(card)
    return path


def location(card: Card) -> Path:
    """Where the weights are, or will be once downloaded."""
    return card.weights.file or read_settings().cache.expanduser() / "instruments" / file_name(card)


def file_name(card: Card) -> str:
    """A name that is safe on every file system, and differs when the weights do."""
    stem = "-".join(re.findall(r"[a-z0-9]+", card.name.lower()))[:60] or card.role
    return f"{stem}-{card.sha256[:12]}.onnx"


def addresses(card: Card) -> list[str]:
    weights = card.weights
    if weights.hub_repo and weights.hub_file:
        return [hub_url(weights.hub_repo, weights.hub_file), *weights.urls]
    return list(weights.urls)


def check_weights(card: Card) -> None:
    """Raise unless the weights are here and right. Never touches the network."""
    path = location(card)
    if card.weights.file:
        fix = "Put the right file there, or correct the card's file and sha256."
    else:
        fix = f"Run `bafis instruments pull {command_line(card.name)}`, or let an audit fetch them."
        if not path.exists():
            raise UnavailableError(f"The weights of {card.name} are not downloaded yet.", fix)
    try:
        found = file_digest(path)
    except OSError as error:
        reason = f"Can't read the weights of {card.name} at {path}: {error.strerror}."
        raise UnavailableError(reason, fix) from error
    if found != card.sha256:
        raise UnavailableError(
            f"{path} does not match the card of {card.name}:"
            f" its digest is {found}, not {card.sha256}.",
            fix,
        )
