"""FairFace and MagFace, on random weights that are saved as their makers save them."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bafis.core import extras
from tests.faces.conversion.commands import add, added, refusal

SEVEN = "res34_fair_align_multi_7_20190809.pt"
FOUR = "fairface_alldata_4race_20191111.pt"
BLOCKS = (1, 1, 2, 1)


def pictures(size):
    pixels = np.random.default_rng(1).integers(0, 256, (3, size, size, 3), dtype=np.uint8)
    return [Image.fromarray(picture // np.uint8([1, 2, 4])) for picture in pixels]


def save_as_in_2019(torch, saved, name):
    torch.save(saved, name, _use_new_zipfile_serialization=False)
    return name


@pytest.fixture(scope="module")
def fairface(torch):
    from torchvision.models import resnet34

    torch.manual_seed(0)
    return resnet34(num_classes=18).eval()


@pytest.fixture(scope="module")
def backbone(torch):
    from bafis_faces.conversion.magface import iresnet

    torch.manual_seed(0)
    state = iresnet(BLOCKS).state_dict()
    for tensor in state.values():
        if tensor.ndim == 1:
            tensor.uniform_(0.2, 1)
    state["features.running_var"].fill_(1e-5)  # so that a wrong epsilon shows
    return state


def embed(torch, state, maps):
    """iResNet, written out a second time without the converter's modules."""
    f = torch.nn.functional

    def norm(x, at):
        parts = (state[f"{at}.{p}"] for p in ("running_mean", "running_var", "weight", "bias"))
        return f.batch_norm(x, *parts, eps=2e-5)

    def conv(x, at, stride=1):
        weight = state[f"{at}.weight"]
        return f.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)

    maps = f.prelu(norm(conv(maps, "conv1"), "bn1"), state["prelu.weight"])
    for stage, count in enumerate(BLOCKS, start=1):
        for block in range(count):
            at = f"layer{stage}.{block}"
            inner = norm(conv(norm(maps, f"{at}.bn1"), f"{at}.conv1"), f"{at}.bn2")
            inner = f.prelu(inner, state[f"{at}.prelu.weight"])
            if block == 0:
                maps = norm(conv(maps, f"{at}.downsample.0", 2), f"{at}.downsample.1")
            maps = maps + norm(conv(inner, f"{at}.conv2", 1 if block else 2), f"{at}.bn3")
    flat = norm(maps, "bn2").flatten(1)
    return norm(f.linear(flat, state["fc.weight"], state["fc.bias"]), "features")


@pytest.mark.parametrize(
    ("arguments", "slices", "third"),
    [
        ([SEVEN], {"ethnicity": (0, 7), "gender": (7, 9), "age": (9, 18)}, "latino_hispanic"),
        (["renamed.bin", "--like", "fairface-4"], {"ethnicity": (0, 4)}, "asian"),
    ],
)
def test_fairface_gives_torchs_logits(torch, fairface, arguments, slices, third):
    from torchvision.transforms.functional import normalize, to_tensor

    save_as_in_2019(torch, fairface.state_dict(), arguments[0])
    done = add(*arguments)
    assert ("ethnicity only" in done.stderr) == (len(slices) == 1)
    assert {path.name for path in Path().iterdir()} == {arguments[0], "mine"}

    network, chips = added("attributes"), pictures(224)
    batch = torch.stack([to_tensor(chip) for chip in chips])
    logits = fairface(normalize(batch, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])).detach()
    parts = {part.attribute: part for part in network.card.outputs}
    assert parts.keys() == slices.keys() and parts["ethnicity"].labels[2] == third
    for outputs, row in zip(network.run(chips), logits, strict=True):
        for attribute, (start, end) in slices.items():
            part = parts[attribute]
            found = outputs[part.output][part.offset :][: len(part.labels)]
            np.testing.assert_allclose(found, row[start:end], atol=1e-4 * float(row.abs().max()))


def test_the_number_of_races_is_never_guessed(torch, fairface):
    file = Path(save_as_in_2019(torch, fairface.state_dict(), "fairface.pt"))
    assert "--like fairface for 7 races, or --like fairface-4" in refusal(file)
    assert "--like fairface for 7 races" in refusal(file, "--like", "magface")
    assert "makers' name for fairface-4" in refusal(file.rename(FOUR), "--like", "fairface")


def test_magface_gives_torchs_embeddings(torch, backbone):
    state = {f"features.module.{key}": tensor for key, tensor in backbone.items()}
    state["fc.weight"] = torch.ones(512, 9)
    saved = {"epoch": 25, "arch": "iresnet", "state_dict": state, "optimizer": {"state": {}}}
    add(save_as_in_2019(torch, saved, "magface_epoch_00025.pth"))

    network, chips = added("face_quality"), pictures(112)
    assert network.card.layout == "embedding-norm" and "iResNet-12" in network.card.source
    bgr = torch.from_numpy(np.stack(chips)).flip(-1).permute(0, 3, 1, 2) / 255
    expected = embed(torch, backbone, bgr).numpy()
    found = [outputs[0] for outputs in network.run(chips)]
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_a_bare_iresnet_is_magface_only_on_the_users_word(torch, backbone):
    torch.save(backbone, "backbone.pth")
    assert "--like magface" in refusal("backbone.pth")
    add("backbone.pth", "--like", "magface")
    assert added("face_quality").card.licence == "not stated"


@pytest.mark.parametrize(
    ("key", "values", "cause"),
    [
        ("layer3.1.bn2.running_var", None, "layer3.1.bn2.running_var is missing"),
        ("layer1.0.se.weight", [1.0], "'layer1.0.se.weight' is not part of it"),
        ("fc.bias", [0.0] * 256, "fc.bias is [256], not [512]"),
        ("fc.bias", [np.nan] * 512, "not numbers"),
    ],
)
def test_every_weight_must_fit(torch, backbone, key, values, cause):
    state = {name: tensor for name, tensor in backbone.items() if name != key}
    state |= {key: torch.tensor(values)} if values else {}
    torch.save({f"module.features.{name}": tensor for name, tensor in state.items()}, "odd.pth")
    assert cause in refusal("odd.pth")


def test_an_export_that_differs_from_torch_is_refused(torch, tmp_path):
    from bafis.core.errors import InputError
    from bafis.core.instruments.card import Input
    from bafis_faces.conversion.export import export

    class Branching(torch.nn.Module):
        def forward(self, batch):
            return batch.flatten(1) * (1.01 if len(batch) == 1 else 1)

    with pytest.raises(InputError, match="does not give what it gives in PyTorch"):
        export(Branching(), Input(size=8), Path("net.pt"), tmp_path / "net.onnx")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("options", [[], ["--trust-pickle"]])
def test_code_in_a_pickle_is_not_run(torch, zipped, options):
    torch.save({"state_dict": MakesFolder()}, "bad.pth", _use_new_zipfile_serialization=zipped)
    assert "mkdir, so it was not loaded" in refusal("bad.pth", *options)
    assert not Path("ran").exists()
    torch.load("bad.pth", weights_only=False)
    assert Path("ran").exists()


def test_naming_ultralytics_gets_no_pickle_run(torch):
    torch.save({"ultralytics.nn.tasks": MakesFolder()}, "bad.pt")
    assert "--trust-pickle" in refusal("bad.pt")
    assert not Path("ran").exists()


def test_files_that_hold_no_known_network_are_refused(torch):
    torch.save({"weight": torch.ones(99)}, "other.pt")
    assert "holds neither" in refusal("other.pt")
    cut = Path("other.pt").read_bytes()[:500]
    for data in (b"", b"<!DOCTYPE html><title>Quota exceeded", cut, pickle.dumps([1])):
        Path("net.pt").write_bytes(data)
        assert "no whole PyTorch checkpoint" in refusal("net.pt")


@pytest.mark.parametrize(("key", "extra"), [("fc", "torch"), ("ultralytics.nn.", "ultralytics")])
def test_a_missing_extra_is_named(torch, monkeypatch, key, extra):
    torch.save({key: 1}, "net.pt")
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert f"pip install '.[{extra}]'" in refusal("net.pt", status=1)
