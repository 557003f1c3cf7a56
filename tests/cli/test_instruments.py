import hashlib
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.instruments import find_card, weights_path
from bafis.core.progress import Progress
from tests.core.instruments.builders import network, write_card
from tests.file_server import serving

MINE = Path("mine")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAFIS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def instruments(*arguments, status=0):
    done = CliRunner().invoke(main, ["instruments", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def add(*arguments, status=0):
    return instruments("add", *arguments, "--instruments", MINE, status=status)


def listed(*arguments, status=0):
    document = json.loads(instruments(*arguments, "--json", status=status).stdout)
    return {one["name"]: one for one in document["instruments"]}


def onnx_file(name="tuned.onnx", **shapes):
    Path(name).write_bytes(network(**shapes))
    return Path(name)


@pytest.mark.slow
def test_a_fresh_machine_lists_the_built_in_instruments_and_the_fix(bafis):
    done = bafis("instruments")
    assert done.stdout.splitlines()[2].split()[:2] == ["detector", "yolov8n-face"]
    assert "GPL-3.0" in done.stdout
    assert "bafis instruments pull fairface" in done.stderr


def test_stand_ins_are_ready_and_flagged(stand_ins, monkeypatch):
    monkeypatch.setenv("BAFIS_INSTRUMENTS", str(stand_ins))
    flags = [(one["ready"], one["stand_in"]) for one in listed().values()]
    assert flags[:2] == [(True, True)] * 2
    assert "meant for tests" in instruments().stderr


def test_face_quality_is_listed_as_absent_until_it_is_added():
    absent = listed()["(none)"]
    assert (absent["role"], absent["ready"], absent["weights"]) == ("face_quality", False, None)
    for done in (instruments(), instruments("pull", "magface", status=1)):
        assert "bafis instruments add magface_epoch_00025.pth" in done.stderr

    add(onnx_file(size=112, widths=[512]), "--like", "magface")
    now = listed("--instruments", MINE)
    assert now["tuned"]["role"] == "face_quality" and "(none)" not in now


def test_changed_weights_are_not_ready():
    write_card(MINE / "card.toml").with_suffix(".onnx").write_bytes(b"changed")
    mine = listed("--instruments", MINE)["mine"]
    assert not mine["ready"] and "does not match" in mine["reason"]


def test_pull_goes_on_after_a_failure_and_fetches_nothing_twice(monkeypatch):
    with serving(monkeypatch) as hub:
        cut = hub.serve("cut", b"weights", cut_at=3)
        write_card(MINE / "a.toml", role="detector", name="finder", weights={"urls": [cut]})
        write_card(MINE / "b.toml", weights={"hub_repo": "lab/net", "hub_file": "net.onnx"})
        hub.serve("lab/net/resolve/main/net.onnx", b"weights")

        pulled = listed("pull", "--instruments", MINE, status=1)
        assert "the transfer was cut" in pulled["finder"]["reason"]
        assert Path(pulled["mine"]["weights"]).read_bytes() == b"weights"

        assert list(listed("pull", "MINE", "attributes", "--instruments", MINE)) == ["mine"]
        assert len(hub.requests) == 2
    assert listed("--instruments", MINE)["mine"]["ready"]


def test_pull_offline_says_where_to_put_the_file():
    fairface = listed("pull", "fairface", status=1)["fairface"]
    assert "HF_HUB_OFFLINE" in fairface["reason"]
    assert fairface["weights"] in fairface["fix"]


def test_pull_of_an_unknown_name_lists_the_known():
    assert "'yolov8n-face', 'fairface'" in instruments("pull", "fareface", status=2).stderr


def test_options_before_the_subcommand_count(monkeypatch):
    write_card(MINE / "card.toml")
    monkeypatch.setenv("BAFIS_INSTRUMENTS", "elsewhere")
    done = instruments("--instruments", MINE, "--json", "pull", "attributes")
    assert json.loads(done.stdout)["instruments"][0]["name"] == "mine"


def test_added_weights_are_copied_and_described():
    file = onnx_file()
    done = add(file, "--like", "fairface", "--licence", "MIT")
    assert "bafis audit IMAGES --instruments mine" in done.stdout
    file.unlink()
    moved = MINE.rename("moved")

    card = find_card("attributes", moved)
    assert (card.name, card.licence) == ("tuned", "MIT")
    assert card.sha256 == hashlib.sha256(network()).hexdigest()
    assert card.outputs == find_card("attributes", None).outputs
    assert weights_path(card, Progress()).read_bytes() == network()


def test_other_weights_never_pass_for_the_built_in_ones():
    add(onnx_file("fairface.onnx"), "--like", "fairface")
    card = find_card("attributes", MINE)
    assert card.name.startswith("fairface-") and card.licence == "not stated"


def test_known_weights_need_no_like_and_keep_their_card():
    write_card(MINE / "card.toml", network(), weights={"hub_repo": "lab/net", "hub_file": "n"})
    add(onnx_file())
    mine = listed("--instruments", MINE)["mine"]
    assert mine["ready"] and mine["licence"] == "CC BY 4.0"


def test_a_card_is_overwritten_only_when_asked():
    for _ in range(2):
        add(onnx_file(), "--like", "fairface")
    other = onnx_file("other.onnx", value=2.0)
    assert "--replace" in add(other, "--like", "fairface", status=2).stderr
    assert find_card("attributes", MINE).name == "tuned"
    add(other, "--like", "fairface", "--replace")
    assert find_card("attributes", MINE).name == "other"


def test_a_card_file_gets_its_digest_and_is_left_as_it_was():
    path = write_card(Path("lab/card.toml"), network(), sha256=None)
    before = path.read_bytes()
    add(path)
    assert listed("--instruments", MINE)["mine"]["ready"]
    assert path.read_bytes() == before


def test_a_card_inside_the_folder_is_told_its_digest():
    path = write_card(MINE / "card.toml", network(), sha256=None)
    assert hashlib.sha256(network()).hexdigest() in add(path, status=2).stderr


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (network(), [], "--like fairface or --like yolov8n-face"),
        (network(), ["--like", "resnet"], "no instrument 'resnet'"),
        (network(), ["--like", "fairface", "--name", " "], "name"),
        (network()[:100], ["--like", "fairface"], "no ONNX network"),
        (b"", ["--like", "fairface"], "no ONNX network"),
        (network(widths=[18]), ["--like", "fairface"], "gives 1 x 18"),
        (network(widths=[8, 2, 9]), ["--like", "fairface"], "gives 1 x 8"),
        (network(size=112), ["--like", "fairface"], "does not run on 224 x 224"),
        (network(size=640), ["--like", "yolov8n-face"], "expects yolov8-face maps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_weights_that_do_not_fit_are_refused_and_nothing_is_written(data, options, cause):
    Path("net.onnx").write_bytes(data)
    message = add("net.onnx", *options, status=2).stderr
    assert cause in message and len(message.splitlines()) == 1
    assert not MINE.exists()


def test_add_needs_a_folder():
    done = instruments("add", onnx_file(), "--like", "fairface", status=2)
    assert "--instruments DIR" in done.stderr
