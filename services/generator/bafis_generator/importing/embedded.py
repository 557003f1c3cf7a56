"""Reads the prompt, model and seed that a tool has written into its image."""

import io
import json
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from bafis.core.description import parse_seed

LONGEST_TEXT = 2**20
SETTINGS_LINE = re.compile(r"^(?:Negative prompt:|Steps: \d)", re.MULTILINE)
SETTING = re.compile(r'(?:^|, )(Model|Seed): ("[^"]*"|[^,]*)|"[^"]*"')  # skips quoted values
NETWORK_TAG = re.compile(r"<(?:lora|lyco|hypernet):([^<>:]*)(?::[^<>]*)?>")
MIDJOURNEY_TAIL = re.compile(r"\s(?:--|\u2014)[a-z]|\bJob ID:")
WEIGHTS_SUFFIX = re.compile(r"\.(safetensors|sft|ckpt|pth?|bin|gguf)$", re.IGNORECASE)
TEXT_INPUTS = frozenset(
    {"text", "text_g", "text_l", "t5xxl", "clip_l", "clip_g", "prompt", "string", "value"}
)
POSITIVE_LINKS = ("positive", "conditioning", "text", "string")
MODEL_INPUTS = ("ckpt_name", "unet_name")
SEED_INPUTS = ("seed", "noise_seed", "noise")
UNREADABLE = (OSError, ValueError, SyntaxError, TypeError, RecursionError, struct.error, zlib.error)

Nodes = dict[str, dict[str, Any]]  # the inputs of each node of a ComfyUI graph


class Embedded(NamedTuple):
    prompts: tuple[str, ...] = ()  # usually one; a ComfyUI graph can have several
    model: str | None = None
    seed: int | None = None
    loras: tuple[str, ...] = ()


NOT_EMBEDDED = Embedded()


def read_embedded(data: bytes, image_format: str, *, captions: bool = False) -> Embedded:
    """Of a checked image. With `captions`, any PNG description counts, not just Midjourney's."""
    try:
        if image_format == "PNG":
            return _from_png(data, captions)
        return _from_exif(data, image_format)
    except UNREADABLE:
        return NOT_EMBEDDED


def _from_png(data: bytes, captions: bool) -> Embedded:
    texts = dict(_png_texts(data))
    if not captions and "Job ID:" not in texts.get(b"Description", ""):
        texts.pop(b"Description", None)
    found = (read(texts[keyword]) for keyword, read in PNG_READERS.items() if keyword in texts)
    return next((one for one in found if one != NOT_EMBEDDED), NOT_EMBEDDED)


def _png_texts(data: bytes) -> Iterator[tuple[bytes, str]]:
    """Pillow would decode the whole picture to reach a text behind the pixels."""
    start = 8
    while start + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        if kind in (b"tEXt", b"zTXt", b"iTXt") and length <= LONGEST_TEXT:
            keyword, _, body = data[start + 8 : start + 8 + length].partition(b"\0")
            if keyword in PNG_READERS:
                yield keyword, _chunk_text(kind, body)
        start += length + 12


def _chunk_text(kind: bytes, body: bytes) -> str:
    packed = kind == b"zTXt" or (kind == b"iTXt" and body[:1] == b"\1")
    if kind != b"tEXt":
        body = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[-1]
    if packed:
        body = zlib.decompressobj().decompress(body, LONGEST_TEXT)
    try:
        return body.decode()  # some tools put UTF-8 into a chunk that is meant for Latin-1
    except UnicodeError:
        return body.decode("latin-1")


def _from_exif(data: bytes, image_format: str) -> Embedded:
    if image_format == "JPEG" and b"Exif\0" not in data[: 2**16]:
        return NOT_EMBEDDED
    if image_format == "WEBP" and not (data[12:16] == b"VP8X" and data[20] & 0x08):  # its EXIF flag
        return NOT_EMBEDDED
    with Image.open(io.BytesIO(data), formats=[image_format]) as image:
        comment = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    if not isinstance(comment, bytes):
        return NOT_EMBEDDED
    # The field doesn't state its byte order, and only the settings line marks it as a prompt.
    for encoding in ("utf-8", "utf-16-be", "utf-16-le"):
        text = comment[8:].decode(encoding, "replace")
        if SETTINGS_LINE.search(text):
            return _automatic1111(text)
    return NOT_EMBEDDED


def _automatic1111(parameters: str) -> Embedded:
    if parameters.lstrip().startswith("{"):  # another tool's settings, under the same keyword
        return NOT_EMBEDDED
    prompt = SETTINGS_LINE.split(parameters)[0]
    lines = [line for line in parameters.splitlines() if line.startswith("Steps: ")]
    settings = dict(SETTING.findall(lines[-1])) if lines else {}
    return Embedded(
        _filled([NETWORK_TAG.sub("", prompt)]),
        _weights_name(settings.get("Model", "").strip('"')) or None,
        parse_seed(settings.get("Seed")),
        _filled(sorted(NETWORK_TAG.findall(prompt))),
    )


def _midjourney(description: str) -> Embedded:
    return Embedded(_filled(MIDJOURNEY_TAIL.split(description)[:1]))


def _comfyui(text: str) -> Embedded:
    try:
        graph = json.loads(text)
    except ValueError:
        return NOT_EMBEDDED if text.lstrip().startswith("{") else Embedded(_filled([text]))
    if not isinstance(graph, dict):
        return NOT_EMBEDDED
    nodes: Nodes = {
        key: node["inputs"]
        for key, node in graph.items()
        if isinstance(node, dict) and isinstance(node.get("inputs"), dict)
    }
    # Only positive inputs are followed, so the negative prompt is never reached.
    positive = [inputs.get("positive") for inputs in nodes.values()]
    positive += [
        inputs.get("conditioning")
        for key, inputs in nodes.items()
        if graph[key].get("class_type") == "BasicGuider"
    ]
    texts = _upstream(nodes, positive, lambda n: n in TEXT_INPUTS or n.startswith(POSITIVE_LINKS))
    samplers = _first_samplers(nodes)
    weights = _upstream(nodes, samplers, lambda n: n.startswith(("model", "guider", *MODEL_INPUTS)))
    numbers = _upstream(nodes, samplers, lambda name: name in SEED_INPUTS)
    models = {
        _weights_name(v) for name, v in weights if name in MODEL_INPUTS and isinstance(v, str)
    }
    seeds = {parse_seed(str(v)) for name, v in numbers if name in (*SEED_INPUTS, "value")}
    return Embedded(
        _filled(v for name, v in texts if name in TEXT_INPUTS and isinstance(v, str)),
        models.pop() if len(models) == 1 else None,
        seeds.pop() if len(seeds) == 1 else None,
        _filled(sorted(_weights_name(str(v)) for name, v in weights if name == "lora_name")),
    )


def _first_samplers(nodes: Nodes) -> list[list[str]]:
    """Links to the samplers that start a picture. A refiner or an upscaler comes after one."""
    guiders = {_linked(inputs.get("guider")) for inputs in nodes.values()}
    samplers = [
        key
        for key, inputs in nodes.items()
        if key not in guiders and ("guider" in inputs or inputs.keys() >= {"model", "positive"})
    ]
    users = defaultdict(list)
    for key, inputs in nodes.items():
        for value in inputs.values():
            users[_linked(value)].append(key)
    later: set[str] = set()
    waiting = list(samplers)
    while waiting:
        found = set(users[waiting.pop()]) - later
        later |= found
        waiting += found
    return [[key] for key in samplers if key not in later]


def _upstream(
    nodes: Nodes, links: Iterable[Any], follow: Callable[[str], bool]
) -> list[tuple[str, Any]]:
    """The plain inputs of these nodes, and of all that feed them through the followed inputs."""
    waiting, visited, found = list(links), set(), []
    while waiting:
        key = _linked(waiting.pop())
        if key is None or key in visited:
            continue
        visited.add(key)
        for name, value in nodes.get(key, {}).items():
            if not isinstance(value, list):
                found.append((name, value))
            elif follow(name):
                waiting.append(value)
    return found


def _linked(value: object) -> str | None:
    return str(value[0]) if isinstance(value, list) and value else None


def _weights_name(file: str) -> str:
    return WEIGHTS_SUFFIX.sub("", file.replace("\\", "/").rpartition("/")[2].strip())


def _filled(texts: Iterable[str]) -> tuple[str, ...]:
    # JSON can spell half a character, which no database takes.
    whole = (text.encode(errors="replace").decode() for text in texts if text.strip())
    return tuple(dict.fromkeys(" ".join(text.split()) for text in whole))


PNG_READERS = {b"parameters": _automatic1111, b"prompt": _comfyui, b"Description": _midjourney}
