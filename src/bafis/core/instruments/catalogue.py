"""Cards as TOML files, and which one serves each role: the user's, else the built-in one."""

from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError

from bafis.core.errors import InputError, UnavailableError
from bafis.core.files import write_whole
from bafis.core.instruments.card import ROLES, Card
from bafis.core.toml_file import read_toml

BUILT_IN = Path(__file__).with_name("cards")
FOLDER_FIX = (
    "Point --instruments (or BAFIS_INSTRUMENTS) at a folder of cards, as made by"
    " `bafis instruments add`, or leave it out to use the built-in instruments."
)

MAX_CARD_BYTES = 100_000
PROBLEMS_SHOWN = 4
SEE_FORMAT = "Correct the card; docs/formats.md lists its fields."

MAGFACE_SIZE = 112
MAGFACE_TEMPLATE = (
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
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
        visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Can't read {folder}: {error.strerror}.", FOLDER_FIX) from error
    cards = {path: read_card(path) for path in visible if path.suffix.lower() == ".toml"}
    for role in ROLES:
        rivals = [path.name for path, card in cards.items() if card.role == role]
        if len(rivals) > 1:
            raise InputError(
                f"{folder} holds {len(rivals)} cards for the role {role}: {', '.join(rivals)}.",
                "Keep one, and move the others to another folder.",
            )
    return cards


def card_named(name: str, cards: list[Card]) -> Card:
    """The first card with this name, or else this role."""
    wanted = name.strip().casefold()
    named = [card for card in cards if card.name.casefold() == wanted]
    if matches := named or [card for card in cards if card.role == wanted]:
        return matches[0]
    names = ", ".join(dict.fromkeys(repr(card.name) for card in cards))
    raise InputError(f"There is no instrument {name!r}.", f"Choose from {names}.")


def read_card(path: Path) -> Card:
    return parse_card(read_fields(path), path)


def read_fields(path: Path) -> dict[str, Any]:
    fields = read_toml(path, most_bytes=MAX_CARD_BYTES)
    if not fields:
        raise InputError(f"{path} is empty.", SEE_FORMAT)
    if "license" in fields and "licence" not in fields:
        fields["licence"] = fields.pop("license")
    return fields


def parse_card(fields: dict[str, Any], path: Path) -> Card:
    """The card that `fields` describe, with its weights file looked for beside `path`."""
    try:
        card = Card.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{path} is no valid card: {_problems(error)}.", SEE_FORMAT) from error
    if card.weights.file is None:
        return card
    file = path.absolute().parent / card.weights.file
    return card.model_copy(update={"weights": card.weights.model_copy(update={"file": file})})


def write_card(card: Card, path: Path) -> None:
    unused = {"outputs"} if card.role == "detector" else {"min_score", "nms_iou"}
    fields = card.model_dump(mode="json", exclude_none=True, exclude=unused)
    fields["weights"] = card.weights.model_dump(mode="json", exclude_defaults=True)
    write_whole(path, tomlkit.dumps(fields).encode())


def _problems(error: ValidationError) -> str:
    problems = []
    for problem in error.errors():
        place = ".".join(str(key + 1) if isinstance(key, int) else key for key in problem["loc"])
        if problem["type"] == "missing":
            problems.append(f"{place} is missing")
        elif problem["type"] == "extra_forbidden":
            problems.append(f"{place!r} is not a field")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{place}: {message}" if place else message)
    more = len(problems) - PROBLEMS_SHOWN
    return "; ".join(problems[:PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def magface_fields() -> dict[str, Any]:
    """MagFace has no ONNX build to download, so its card lacks `sha256` and `weights`."""
    template = [[round(n / MAGFACE_SIZE, 6) for n in point] for point in MAGFACE_TEMPLATE]
    return {
        "name": "magface",
        "role": "face_quality",
        "source": "MagFace (Meng et al., 2021), https://github.com/IrvingMeng/MagFace",
        "licence": "Apache-2.0 (its code); trained on MS1MV2, which is for research only",
        "layout": "embedding-norm",
        "input": {"size": MAGFACE_SIZE, "channels": "bgr", "mean": [0.0] * 3, "std": [255.0] * 3},
        "alignment": {"template": template, "padding": 0.0},
    }
