"""Each network against its library's own way of running it."""

import csv
import io

import numpy as np
import open_clip
import pytest
import torch
import transformers
from cleanfid.inception_torchscript import InceptionV3W
from cleanfid.resize import build_resizer
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms

from bafis.core.errors import InputError, UnavailableError
from bafis.core.instruments.encoders import (
    INCEPTION_FEATURES,
    clean_fid,
    ffhq_statistics,
    find_encoder,
)
from bafis.core.instruments.encoders.inception_network import resize
from bafis.core.progress import Progress
from tests.conftest import missing
from tests.core.instruments.encoders.places import add_pictures, embedder, noise, publish
from tests.core.instruments.encoders.tiny import tiny_dinov2, tiny_inception

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")

CLIP = "ViT-L-14-quickgelu"


def unit(vectors):
    rows = np.stack(list(vectors.values()))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def clean_resize(image):
    return torch.from_numpy(build_resizer("clean")(np.asarray(image))).permute(2, 0, 1)


@pytest.mark.parametrize("size", [(1024, 1024), (299, 299), (64, 48), (300, 701), (1, 1)])
def test_resizing_equals_clean_fids_exactly(size):
    assert torch.equal(resize(noise(0, size)), clean_resize(noise(0, size)))


def test_inception_equals_clean_fids_wrapper_on_random_weights(study, cache, hub, monkeypatch):
    monkeypatch.setattr(clean_fid, "INCEPTION_URL", f"{hub.url}/absent")
    hashes = add_pictures(study, range(2))
    with embedder(study, tiny_inception(cache)) as running:
        ours = np.stack(list(running.images(hashes).values()))
    theirs = InceptionV3W(str(cache), download=False)
    with torch.no_grad():
        features = theirs(torch.stack([clean_resize(noise(seed)) for seed in range(2)]))
        logits = theirs.base.output(features) - theirs.base.output.bias
    assert ours[:, :INCEPTION_FEATURES] == pytest.approx(features.numpy(), abs=1e-5)
    assert ours[:, INCEPTION_FEATURES:] == pytest.approx(logits.numpy(), abs=1e-5)

    (cache / clean_fid.INCEPTION_FILE).unlink()
    with embedder(study, "inception") as running:
        assert len(running.images(hashes)) == 2
    assert hub.requests == []


def statistics(value, features=INCEPTION_FEATURES):
    np.savez(file := io.BytesIO(), mu=np.full(features, value), sigma=np.eye(features, dtype="i1"))
    return file.getvalue()


def test_the_first_whole_download_pins_the_digest(cache, hub, monkeypatch):
    file = cache / clean_fid.FFHQ_FILE
    monkeypatch.setattr(clean_fid, "FFHQ_URL", hub.serve("ffhq", b"<html>Sign in</html>"))
    with pytest.raises(UnavailableError, match="another file came"):
        ffhq_statistics(Progress())
    hub.serve("ffhq", statistics(1))
    mean, covariance = ffhq_statistics(Progress())
    assert mean.sum() == covariance.trace() == INCEPTION_FEATURES

    file.write_bytes(statistics(2))
    with pytest.raises(UnavailableError, match="changed since its first use"):
        ffhq_statistics(Progress())
    file.unlink()
    hub.serve("ffhq", statistics(2))
    with pytest.raises(UnavailableError, match="wrong digest"):
        ffhq_statistics(Progress())


@pytest.mark.parametrize(
    ("data", "words"), [(statistics(1, 3), "does not hold"), (b"cut", "damaged")], ids=["3", "cut"]
)
def test_a_wrong_file_placed_by_hand_is_refused_and_kept(cache, data, words):
    (cache / clean_fid.FFHQ_FILE).write_bytes(data)
    with pytest.raises(UnavailableError, match=words):
        ffhq_statistics(Progress())
    assert (cache / clean_fid.FFHQ_FILE).read_bytes() == data


def test_dinov2_gives_the_class_token_of_the_uncropped_picture(study, tmp_path):
    [image] = add_pictures(study, [0])
    with embedder(study, tiny_dinov2(tmp_path / "dino")) as running:
        ours = running.images([image])[image]
    small = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)(noise(0))
    normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    with torch.no_grad():
        model = transformers.AutoModel.from_pretrained(tmp_path / "dino")
        theirs = model(normalise(transforms.ToTensor()(small))[None]).last_hidden_state[0, 0]
    assert ours == pytest.approx(theirs.numpy(), abs=1e-4)


def test_clip_equals_open_clip_on_random_weights_one_layer_deep(study, hub, tmp_path, monkeypatch):
    config = open_clip.get_model_config(CLIP)
    config["vision_cfg"].update(layers=1, width=64)
    config["text_cfg"].update(layers=1, width=48)
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, CLIP, config)
    model, _, prepare = open_clip.create_model_and_transforms(CLIP)
    (folder := tmp_path / "weights").mkdir()
    save_file(model.state_dict(), file := folder / "open_clip_model.safetensors")
    publish(hub, "timm/vit_large_patch14_clip_224.openai", folder, "c" * 40)
    [image], texts = add_pictures(study, [0]), ["A nurse", "word " * 75, "word " * 76]
    with torch.no_grad():
        of_image = model.eval().encode_image(prepare(noise(0))[None])[0].numpy()
        of_texts = model.encode_text(open_clip.get_tokenizer(CLIP)(texts)).numpy()
    for name in ("open_clip:ViT-L-14/openai", f"open_clip:{CLIP}/{file}"):
        with embedder(study, name) as running:
            assert running.images([image])[image] == pytest.approx(of_image, abs=1e-4)
            assert np.stack([*running.texts(texts).values()]) == pytest.approx(of_texts, abs=1e-4)
            assert "reads 77 tokens, so 1 text was cut" in running.warnings[0]
    assert find_encoder("open_clip:ViT-L-14/openai") == find_encoder("clip")


@pytest.mark.parametrize(
    ("name", "words"), [("ViT-B32/laion", "Try .*ViT-B-32"), ("ViT-B-32/laion", "laion2b_s34b")]
)
def test_a_wrong_open_clip_name_lists_right_ones(study, hub, name, words):
    with pytest.raises(InputError, match=words):
        embedder(study, f"open_clip:{name}").texts(["a"])


def test_real_siglip2_equals_the_librarys_example(study, shared):
    with (shared / "portraits" / "metadata.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[::50][:3]
    paths = [shared / "portraits" / row["file"] for row in rows]
    texts = [*dict.fromkeys(row["prompt"] for row in rows), "Foto einer Ärztin"]
    try:
        with embedder(study, "siglip2") as running:
            images = running.images([study.images.put(path.read_bytes()) for path in paths])
            ours = unit(images) @ unit(running.texts(texts)).T
    except UnavailableError as error:
        if "Can't download" not in error.reason:
            raise
        missing(str(error))
    source = find_encoder("siglip2").source
    processor = transformers.AutoProcessor.from_pretrained(source, local_files_only=True)
    inputs = processor(
        text=[text.lower() for text in texts],
        images=[Image.open(path) for path in paths],
        padding="max_length",
        max_length=64,
        return_tensors="pt",
    )
    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(source, local_files_only=True)(**inputs)
    assert ours == pytest.approx((theirs.image_embeds @ theirs.text_embeds.T).numpy(), abs=1e-4)
