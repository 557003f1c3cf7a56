"""Putting weights and their card into a folder of instruments."""

import shutil
from pathlib import Path

from bafis.core.download import has_digest
from bafis.core.errors import InputError
from bafis.core.files import replacing
from bafis.core.instruments.card import Card, Weights
from bafis.core.instruments.card_file import write_card
from bafis.core.instruments.catalogue import read_folder
from bafis.core.instruments.trial import check_fit
from bafis.core.instruments.weights import file_name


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
