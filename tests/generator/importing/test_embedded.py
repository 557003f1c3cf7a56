"""What an image and its name say of themselves fills the gaps, and no more."""

import json
import struct
import zlib

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from bafis_generator.importing import sources
from tests.generator.importing.scene import picture

BAKER, ROOFER = (f"A photo of the face of a {name}." for name in ("baker", "roofer"))
JOB = "0f8fad5b-d9cb-469f-a165-70867728950e"


def png(keyword, text, add="add_text", **options):
    info = PngInfo()
    getattr(info, add)(keyword, text, **options)
    return picture(text, pnginfo=info)


def parameters(prompt=BAKER, model="dream", seed=5):
    return (
        f"{prompt}\nNegative prompt: a welder\nSteps: 9, Seed: {seed}, Variation seed: 1, "
        f'Model hash: ab12, Model: {model}, ControlNet 0: "Module: none, Model: canny, Seed: 2"'
    )


def webui(**settings):
    return png("parameters", parameters(**settings))


def comfy(**nodes):
    graph = {key: {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in nodes.items()}
    return png("prompt", json.dumps(graph))


def link(key):
    return [key, 0]


def text(words):
    return ("CLIPTextEncode", {"text": words, "clip": link("load")})


def sampler(**more):
    links = {"model": link("lora"), "positive": link("yes"), "negative": link("no")}
    return ("KSampler", links | {"seed": 5} | more)


GRAPH = {
    "no": text("a welder"),
    "yes": text(BAKER),
    "spare": ("CheckpointLoaderSimple", {"ckpt_name": "other.ckpt"}),
    "load": ("CheckpointLoaderSimple", {"ckpt_name": "XL\\dream.safetensors"}),
    "lora": ("LoraLoader", {"lora_name": "skin.safetensors", "model": link("load")}),
    "run": sampler(),
}
FLUX = {
    "load": ("UNETLoader", {"unet_name": "dream.sft"}),
    "words": ("PrimitiveString", {"value": BAKER}),
    "yes": text(link("words")),
    "guidance": ("FluxGuidance", {"conditioning": link("yes")}),
    "guider": ("BasicGuider", {"model": link("load"), "conditioning": link("guidance")}),
    "number": ("PrimitiveInt", {"value": 5}),
    "noise": ("RandomNoise", {"noise_seed": link("number")}),
    "run": ("SamplerCustomAdvanced", {"noise": link("noise"), "guider": link("guider")}),
}


def behind_the_pixels():
    chunk = b"tEXtparameters\0" + parameters().encode()
    whole = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return picture(1)[:-12] + whole + picture(1)[-12:]


def in_exif(kind):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9286] = b"UNICODE\0" + parameters().encode("utf-16-be")
    return picture(1, kind, exif=exif.tobytes())


IMAGES = {
    "webui": webui(),
    "webui with a LoRA": webui(prompt=f"{BAKER} <lora:skin:0.5>"),
    "zTXt": png("parameters", parameters(), zip=True),
    "iTXt": png("parameters", parameters(), "add_itxt", zip=True, lang="en"),
    "behind the pixels": behind_the_pixels(),
    "JPEG": in_exif("JPEG"),
    "WebP": in_exif("WEBP"),
    "ComfyUI": comfy(**GRAPH),
    "ComfyUI with a refiner": comfy(
        **GRAPH, last=sampler(seed=6, model=link("spare"), latent_image=link("run"))
    ),
    "ComfyUI with FLUX": comfy(**FLUX),
}


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_gives_its_prompt_model_and_seed(scene, name):
    scene.put("out/1.png", IMAGES[name])
    scene.run("out")
    assert scene.described() == [("dream", "baker", "en", "direct")]
    assert scene.rows("text", "seed", "run") == [(BAKER, 5, None)]
    assert "dream (from the text that the image holds)" in scene.told.notes


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (comfy(**GRAPH | {"lora": ("Loop", {"model": link("lora")})}), ("out", "baker", 5)),
        (comfy(**GRAPH, two=text(ROOFER), b=sampler(positive=link("two"), seed=6)),
         ("dream", None, None)),
        (comfy(**GRAPH | {"run": sampler(seed=2**64 - 3)}), ("dream", "baker", -3)),
        (comfy(**GRAPH | {"run": sampler(seed=2**64)}), ("dream", "baker", None)),
        (comfy(**GRAPH | {"yes": text("a roofer \ud800")}), ("dream", "roofer", 5)),
        (webui(prompt="4k, a tired school bus driver, by an artist", seed=-1),
         ("dream", "school bus driver", None)),
        (webui(prompt="a nurse greets a doctor"), ("dream", None, 5)),
        (png("prompt", "[" * 100_000), ("out", None, None)),
        (png("Description", "Drawn for a teacher"), ("out", None, None)),
    ],
    ids=range(9),
)  # fmt: skip
def test_only_what_is_clear_is_taken(scene, image, expected):
    scene.put("out/1.png", image)
    scene.run("out")
    assert scene.rows("model", "occupation", "seed") == [expected]


def test_paths_flags_and_earlier_imports_come_first(scene):
    scene.put("out/welder/1.png", webui())
    scene.run("out", model="mine")
    assert "baker (counted as welder)" in scene.told.warnings
    scene.put("out/welder/2.png", webui(seed=6))
    scene.run("out")
    assert scene.described() == [("mine", "welder", "en", None)] * 2


def test_what_one_image_said_does_not_pass_to_the_next(scene, monkeypatch):
    scene.put("out/1.png", webui())
    scene.run("out")
    scene.put("out/2.png", webui(prompt=ROOFER, model="real", seed=6))
    scene.run("out")
    monkeypatch.setattr(sources, "_read", lambda *_: pytest.fail("an image was opened"))
    assert scene.run("out") == (0, 2)
    assert scene.rows("model", "occupation", "seed") == [
        ("dream", "baker", 5),
        ("real", "roofer", 6),
    ]


def test_another_prompts_picture_under_an_old_name_is_added(scene):
    for image in (webui(), webui(prompt=ROOFER), webui(prompt=ROOFER, seed=7)):
        scene.put("out/1.png", image)
        scene.run("out")
    assert scene.rows("occupation", "seed") == [("baker", 5), ("roofer", 7)]


def test_grids_are_left_out_and_named(scene):
    scene.put("out/img2img-images/2031-05-06/00004-5.png", webui())
    scene.put("out/img2img-grids/2031-05-06/grid-0007.png")
    scene.put("out/grid-0002.png", webui(seed=6))
    for _ in range(2):
        scene.run("out")
        assert scene.rows("seed") == [5]
        assert [reason[:6] for reason in scene.skipped.values()] == ["a grid"] * 2


def test_pooled_loras_are_named(scene):
    scene.put("out/1.png", webui())
    scene.put("out/2.png", webui(prompt=f"{BAKER} <lora:skin:1>"))
    scene.run("out")
    assert "different LoRAs: none, skin" in scene.told.warnings


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (f"kim.7_portrait_of_a_taxi_driver_at_night_{JOB}_2.png", ("taxi driver", None, None)),
        (f"the_kim_A_photo_of_the_face_of_a_baker._--ar_23_{JOB}.png", ("baker", "direct", BAKER)),
        ("Zahnärztin03.png", ("dentist", None, None)),
        ("a nurse and a doctor.png", (None, None, None)),
        ("9cook7f.png", (None, None, None)),
        ("welder/roofer_1.png", ("welder", None, None)),
    ],
)
def test_a_files_name_gives_its_occupation(scene, name, expected):
    scene.fill("src", name)
    scene.run("src")
    assert scene.rows("occupation", "group", "text") == [expected]
