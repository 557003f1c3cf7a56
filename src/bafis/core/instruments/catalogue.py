"""Which card serves each role: the one in the user's folder, else the built-in one."""

from pathlib import Path

from bafis.core.errors import InputError, UnavailableError
from bafis.core.instruments.card import ROLES, Card
from bafis.core.instruments.card_file import read_card

BUILT_IN = Path(__file__).with_name("cards")
FOLDER_FIX = (
    "Point --instruments (or BAFIS_INSTRUMENTS) at a folder of cards, as made by"
    " `bafis instruments add`, or leave it out to use the built-in instruments."
)


def find_card(role: str, folder: Path | None) -> Card:
    by_role: dict[str, Card] = {card.role: card for card in cards_in_use(folder)}
    if role == "face_quality" and role not in by_role:
        raise UnavailableError(
            "There is no face-quality instrument: MagFace has no ONNX build to download.",
            "Get the checkpoint from https://github.com/IrvingMeng/MagFace, run"
            " `bafis instruments add magface_epoch_00025.pth --instruments DIR`,"
            " and pass the same --instruments here.",
        )
    return by_role[role]


def cards_in_use(folder: Path | None) -> list[Card]:
    cards = [*built_in_cards(), *(folder_cards(folder) if folder else ())]
    by_role = {card.role: card for card in cards}
    return [by_role[role] for role in ROLES if role in by_role]


def built_in_cards() -> list[Card]:
    return list(read_folder(BUILT_IN).values())


def folder_cards(folder: Path) -> list[Card]:
    if not folder.is_dir():
        raise InputError(f"There is no instruments folder {folder}.", FOLDER_FIX)
    cards = read_folder(folder)
    if not cards:
        raise InputError(f"{folder} holds no instrument cards (*.toml).", FOLDER_FIX)
    return list(cards.values())


def read_folder(folder: Path) -> dict[Path, Card]:
    try:
        paths = sorted(path for path in folder.iterdir() if is_card_file(path))
    except OSError as error:
        raise InputError(f"Can't read {folder}: {error.strerror}.", FOLDER_FIX) from error
    cards = {path: read_card(path) for path in paths}
    for role in ROLES:
        rivals = [path.name for path, card in cards.items() if card.role == role]
        if len(rivals) > 1:
            raise InputError(
                f"{folder} holds {len(rivals)} cards for the role {role}: {', '.join(rivals)}.",
                "Keep one, and move the others to another folder.",
            )
    return cards


def is_card_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.name.startswith(".")


def card_named(name: str, cards: list[Card]) -> Card:
    """The first card with this name, or else this role."""
    wanted = name.strip().casefold()
    named = [card for card in cards if card.name.casefold() == wanted]
    if matches := named or [card for card in cards if card.role == wanted]:
        return matches[0]
    names = ", ".join(dict.fromkeys(repr(card.name) for card in cards))
    raise InputError(f"There is no instrument {name!r}.", f"Choose from {names}.")
