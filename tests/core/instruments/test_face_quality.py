import pytest

from bafis.core.errors import InputError
from bafis.core.instruments import find_card
from bafis.core.instruments.catalogue import cards_in_use, magface_fields, parse_card, write_card
from bafis_faces.install import check_fit
from tests.core.instruments.builders import network


def card_in(folder, **changes):
    own = {"sha256": "0" * 64, "weights": {"file": "magface.onnx"}}
    return parse_card(magface_fields() | own | changes, folder / "magface.toml")


def test_the_role_is_in_use_only_with_a_card(tmp_path):
    assert [card.role for card in cards_in_use(None)] == ["detector", "attributes"]
    write_card(card_in(tmp_path), tmp_path / "magface.toml")
    assert cards_in_use(tmp_path) == [*cards_in_use(None), card_in(tmp_path)]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"alignment": None}, r"needs \[alignment\]"),
        ({"outputs": find_card("attributes", None).outputs}, r"no \[\[outputs\]\]"),
        ({"layout": "classifier"}, "must be embedding-norm or score"),
    ],
)
def test_a_card_must_suit_the_role(changes, why, tmp_path):
    with pytest.raises(InputError, match=why):
        card_in(tmp_path, **changes)


@pytest.mark.parametrize(
    ("width", "fits", "other", "why"),
    [(512, "embedding-norm", "score", "one value"), (1, "score", "embedding-norm", "a vector")],
)
def test_the_trial_tells_the_layouts_apart(width, fits, other, why, tmp_path):
    weights = tmp_path / "magface.onnx"
    weights.write_bytes(network([width], size=112))
    check_fit(card_in(tmp_path, layout=fits), weights)
    with pytest.raises(InputError, match=f"gives 1 x {width}, but its card expects {why}"):
        check_fit(card_in(tmp_path, layout=other), weights)
