import pytest

from bafis.core.errors import UnavailableError
from bafis.core.instruments import find_card, weights_path
from bafis.core.instruments.card import BUILT_IN_ROLES
from bafis.core.instruments.catalogue import read_card
from bafis.core.instruments.weights import addresses
from bafis.core.progress import Progress
from tests.core.instruments.builders import write_card
from tests.file_server import serving


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.setenv("BAFIS_CACHE", str(tmp_path / "cache"))
    with serving(monkeypatch) as server:
        yield server


def test_weights_beside_a_card_are_checked_every_time(tmp_path):
    card = read_card(write_card(tmp_path / "card.toml"))
    path = weights_path(card, Progress())
    path.write_bytes(b"other weights")
    with pytest.raises(UnavailableError, match="does not match the card of mine"):
        weights_path(card, Progress())
    path.unlink()
    with pytest.raises(UnavailableError, match="Can't read the weights of mine"):
        weights_path(card, Progress())


@pytest.mark.parametrize("role", BUILT_IN_ROLES)
def test_a_built_in_card_asks_the_hub_and_then_its_other_address(hub, tmp_path, role):
    built_in = find_card(role, None).weights
    on_hub = f"{built_in.hub_repo}/resolve/main/{built_in.hub_file}"
    hub.serve(on_hub, b"not the weights")
    weights = built_in.model_dump(exclude_none=True) | {"urls": [hub.serve("release", b"weights")]}
    card = read_card(write_card(tmp_path / "card.toml", role=role, weights=weights))

    path = weights_path(card, Progress())

    assert path.read_bytes() == b"weights" and path.is_relative_to(tmp_path / "cache")
    assert hub.requests == [f"/{on_hub}", "/release"]


def test_weights_that_an_earlier_release_downloaded_stay_in_use(hub, tmp_path):
    weights = {"hub_repo": "maker/net", "hub_file": "net.onnx"}
    card = read_card(write_card(tmp_path / "card.toml", weights=weights))
    cached = tmp_path / "cache" / "instruments" / f"mine-{card.sha256[:12]}.onnx"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"weights")
    assert weights_path(card, Progress()) == cached
    assert hub.requests == []


def test_a_name_cannot_lead_out_of_the_cache(hub, tmp_path):
    weights = {"urls": [hub.serve("file", b"weights")]}
    card = read_card(write_card(tmp_path / "card.toml", name="../../a:b", weights=weights))
    assert weights_path(card, Progress()).parent == tmp_path / "cache" / "instruments"


def test_the_public_hub_is_the_default(monkeypatch):
    monkeypatch.delenv("HF_ENDPOINT", raising=False)
    assert addresses(find_card("attributes", None))[0] == (
        "https://huggingface.co/yakhyo/uniface-weights/resolve/main/fairface.onnx"
    )
