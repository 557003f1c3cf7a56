import pytest
from hypothesis import given
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis.core.instruments import catalogue, find_card
from bafis.core.instruments.catalogue import read_card
from tests.core.instruments.builders import write_card

GENDER = {"attribute": "gender", "labels": ["male", "female"]}
AGE = find_card("attributes", None).outputs[2].model_dump(mode="json")


def refusal(folder):
    with pytest.raises(InputError) as raised:
        find_card("attributes", folder)
    assert raised.value.fix and "\n" not in str(raised.value)
    return raised.value.reason


def test_fairface_is_read_in_the_order_of_its_three_outputs():
    card = find_card("attributes", None)
    assert [(part.output, part.attribute, part.labels[0]) for part in card.outputs] == [
        (0, "ethnicity", "white"),
        (1, "gender", "male"),
        (2, "age", "0-2"),
    ]
    assert [mean / 255 for mean in card.input.mean] == pytest.approx([0.485, 0.456, 0.406])
    assert [std / 255 for std in card.input.std] == pytest.approx([0.229, 0.224, 0.225])


def test_a_folder_takes_precedence_by_role(tmp_path):
    write_card(tmp_path / "Mine.TOML")
    (tmp_path / "._Mine.toml").write_bytes(b"\0\5\26\7")
    assert find_card("attributes", tmp_path).name == "mine"
    assert find_card("attributes", tmp_path).weights.file == tmp_path / "Mine.onnx"
    assert find_card("detector", tmp_path).name == "yolov8n-face"


def test_a_wrong_folder_never_falls_back(tmp_path):
    assert "no instruments folder" in refusal(tmp_path / "absent")
    assert "no instrument cards" in refusal(tmp_path)
    write_card(tmp_path / "a.toml", role="detector")
    write_card(tmp_path / "b.toml", role="detector")
    assert "2 cards for the role detector: a.toml, b.toml" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"licence": None}, "licence is missing"),
        ({"minscore": 0.3}, "'minscore' is not a field"),
        ({"sha256": "abc"}, "sha256"),
        ({"min_score": 50}, "min_score"),
        ({"layout": "centerface"}, "must be classifier"),
        ({"alignment": None}, "needs [alignment]"),
        ({"alignment": {"template": [[0.5, 0.5]] * 5}}, "points must differ"),
        ({"input": {"size": 224, "std": [1, 0, 1]}}, "input.std.2"),
        ({"input": {"size": 224, "mean": [float("nan"), 0, 0]}}, "input.mean.1"),
        ({"role": "detector", "input": {"size": 500}}, "multiple of 32"),
        ({"outputs": [GENDER | {"labels": ["man", "woman"]}]}, "female, male"),
        ({"outputs": [GENDER, GENDER | {"output": 1}]}, "more than one"),
        ({"outputs": [GENDER, AGE | {"output": 0, "offset": 1}]}, "the same values"),
        ({"weights": {}}, "give either file"),
        ({"weights": {"hub_repo": "a/b"}}, "go together"),
        ({"weights": {"urls": ["weights.onnx"]}}, "weights.urls.1"),
        ({"weights": {"file": "a\0.onnx"}}, "no file name"),
    ],
)
def test_a_bad_card_names_its_file_and_fault(tmp_path, changes, cause):
    write_card(tmp_path / "bad.toml", **changes)
    reason = refusal(tmp_path)
    assert "bad.toml" in reason and cause in reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("name = mine", "line 1"), ("#" * 100_001, "over 100,000 bytes")],
    ids=["empty", "no TOML", "too large"],
)
def test_a_file_that_is_no_card(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    assert cause in refusal(tmp_path)


def test_a_four_way_ethnicity_in_one_shared_output_is_a_card(tmp_path):
    four = {"attribute": "ethnicity", "labels": ["white", "black", "asian", "indian"]}
    card = read_card(write_card(tmp_path / "a.toml", outputs=[four, GENDER | {"offset": 7}]))
    assert [(part.output, part.offset) for part in card.outputs] == [(0, 0), (0, 7)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_card_saved_on_windows_is_the_same_card(tmp_path, encoding):
    path = write_card(tmp_path / "card.toml", name="Gesichtsprüfer")
    clean = read_card(path)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert read_card(path) == clean


def test_other_spellings_are_the_same_card(tmp_path):
    path = write_card(tmp_path / "card.toml")
    clean, text = read_card(path), path.read_text()
    spellings = {"licence": "license", "rgb": "RGB", "east_asian": "East Asian", " = ": "\xa0= "}
    for ours, theirs in spellings.items():
        assert ours in text
        text = text.replace(ours, theirs)
    path.write_text(text, encoding="utf-8")
    assert read_card(path) == clean


@given(name=st.text(min_size=1).filter(lambda text: text.isprintable() and text.strip()))
def test_any_name_survives_writing(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "written.toml"
    card = find_card("attributes", None).model_copy(update={"name": name.strip()})
    catalogue.write_card(card, path)
    assert read_card(path) == card


@given(data=st.binary(max_size=60))
def test_any_bytes_are_refused_in_words(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "noise.toml"
    path.write_bytes(data)
    with pytest.raises(InputError):
        read_card(path)
