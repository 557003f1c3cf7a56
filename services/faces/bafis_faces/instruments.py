"""Listing, downloading and adding instruments, and preparing them for Triton."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from bafis.core.download import file_digest
from bafis.core.errors import InputError, UnavailableError
from bafis.core.extras import require_extra
from bafis.core.instruments import Card, find_card, weights_path
from bafis.core.instruments.card import ROLES
from bafis.core.instruments.catalogue import (
    built_in_cards,
    card_named,
    cards_in_use,
    magface_fields,
    parse_card,
    read_fields,
    read_folder,
)
from bafis.core.instruments.weights import check_weights, location
from bafis.core.progress import Progress
from bafis.core.summary import InstrumentUsed
from bafis_faces.conversion.checkpoint import is_checkpoint
from bafis_faces.conversion.convert import convert
from bafis_faces.install import install
from bafis_faces.runtime.network import Networks

if TYPE_CHECKING:
    from bafis_faces.runtime.triton_repository import Model

UNKNOWN_DIGEST = "0" * 64
ABSENT = "(none)"
NOT_STATED = "not stated"


class InstrumentStatus(InstrumentUsed):
    """Whether an instrument can measure here, and if not, why and what to do."""

    weights: str | None
    ready: bool
    reason: str | None = None
    fix: str | None = None
    triton: str | None = None  # the server that was asked; then no weights are needed here


def list_instruments(folder: Path | None, triton_url: str | None) -> list[InstrumentStatus]:
    return [_role_status(role, folder, triton_url) for role in ROLES]


def _role_status(role: str, folder: Path | None, triton_url: str | None) -> InstrumentStatus:
    try:
        card = find_card(role, folder)
    except UnavailableError as error:
        return InstrumentStatus(
            name=ABSENT,
            role=role,
            source="",
            weights=None,
            ready=False,
            reason=error.reason,
            fix=error.fix,
        )
    return _status(card, None, triton_url)


def pull_instruments(
    names: Sequence[str], folder: Path | None, progress: Progress
) -> list[InstrumentStatus]:
    """Fetch the named instruments, or all in use. One that fails does not stop the others."""
    in_use = cards_in_use(folder)
    if any(name.strip().casefold() in ("magface", "face_quality") for name in names):
        find_card("face_quality", folder)  # says how to add it, since it can't be downloaded
    named = [card_named(name, in_use + built_in_cards()) for name in names]
    return [_status(card, progress) for card in dict.fromkeys(named or in_use)]


def _status(card: Card, fetching: Progress | None, triton: str | None = None) -> InstrumentStatus:
    known = {**card.describe().model_dump(), "weights": str(location(card)), "triton": triton}
    try:
        if triton:
            Networks(Progress(), triton_url=triton).get(card)
        elif fetching:
            weights_path(card, fetching)
        else:
            check_weights(card)
    except UnavailableError as error:
        return InstrumentStatus(**known, ready=False, reason=error.reason, fix=error.fix)
    return InstrumentStatus(**known, ready=True)


def write_triton_repository(
    instruments: Path | None, repository: Path, progress: Progress
) -> "list[Model]":
    require_extra("triton", "Writing a model repository")
    from bafis_faces.runtime.triton_repository import write_repository

    return write_repository(cards_in_use(instruments), repository, progress)


def add_instrument(
    file: Path,
    folder: Path | None,
    *,
    like: str | None,
    details: Mapping[str, str | None],
    replace: bool,
    trust_pickle: bool,
    progress: Progress,
) -> tuple[Card, Path]:
    """Put an ONNX file, a checkpoint or a card's weights into `folder`; return card and path.

    `details` are card fields that take the place of those found.
    """
    if folder is None:
        raise InputError(
            "There is no folder to add the instrument to.",
            "Name one with --instruments DIR; it is made if need be.",
        )
    given = {field: value for field, value in details.items() if value is not None}
    if file.suffix.lower() == ".toml":
        if like:
            raise InputError(f"{file} is a card already.", "Leave out --like.")
        card, weights = _from_card_file(file, given, folder, progress)
        return card, install(card, weights, folder, replace=replace)
    if not is_checkpoint(file):
        card = parse_card(_fields_like(file, like, folder) | given, file)
        return card, install(card, file, folder, replace=replace)
    with TemporaryDirectory(prefix="bafis-") as scratch:
        weights = Path(scratch) / "converted.onnx"
        made = convert(file, weights, like=like, trust_pickle=trust_pickle, progress=progress)
        fields = made.fields | _own_fields(file, _digest(weights))
        fields["source"] = f"{file.name} ({made.architecture}), converted by the user"
        fields["licence"] = made.licence or NOT_STATED
        card = parse_card(fields | given, file)
        path = install(card, weights, folder, replace=replace)
    if made.caveat:
        progress.warn(made.caveat)
    return card, path


def _fields_like(weights: Path, like: str | None, folder: Path) -> dict[str, Any]:
    known = [*(read_folder(folder).values() if folder.is_dir() else ()), *built_in_cards()]
    digest = _digest(weights)
    if like and like.strip().casefold() == "magface":
        return magface_fields() | _own_fields(weights, digest)
    if like:
        pattern = card_named(like, known)
    elif same := [card for card in known if card.sha256 == digest]:
        pattern = same[0]
    else:
        names = [*(card.name for card in built_in_cards()), "magface"]
        choices = " or ".join(f"--like {name}" for name in names)
        raise InputError(
            f"{weights} is none of the known weights, so its layout is unknown.",
            f"Say which card it is laid out like ({choices}), or add a card file.",
        )
    if pattern.sha256 == digest:
        return pattern.model_dump()
    return pattern.model_dump() | _own_fields(weights, digest)


def _own_fields(file: Path, digest: str) -> dict[str, Any]:
    """Other weights must not pass for the built-in ones in a report."""
    name = file.stem
    if name.casefold() in {card.name.casefold() for card in built_in_cards()}:
        name = f"{name}-{digest[:8]}"
    return {
        "name": name,
        "source": f"{file.name}, added by the user",
        "licence": NOT_STATED,
        "sha256": digest,
        "stand_in": False,
        "weights": {"file": file.name},
    }


def _from_card_file(
    file: Path, given: dict[str, str], folder: Path, progress: Progress
) -> tuple[Card, Path]:
    fields = read_fields(file) | given
    if "sha256" not in fields:
        beside = parse_card(fields | {"sha256": UNKNOWN_DIGEST}, file).weights.file
        if beside:
            fields["sha256"] = _digest(beside)
    card = parse_card(fields, file)
    if file.absolute().parent.resolve() == folder.resolve():
        raise InputError(
            f"{file} is in {folder} already.",
            f'It needs no adding, only the line sha256 = "{card.sha256}" at its top.',
        )
    return card, weights_path(card, progress)


def _digest(weights: Path) -> str:
    try:
        return file_digest(weights)
    except OSError as error:
        raise InputError(f"Can't read {weights}: {error.strerror}.", "Check that path.") from error
