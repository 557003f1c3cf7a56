"""Reads the prompt that a tool has written into its image."""

import io
import json
import re
import struct
from collections.abc import Callable
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

SETTINGS_LINE = re.compile(r"^(?:Negative prompt:|Steps: \d)", re.MULTILINE)
NETWORK_TAG = re.compile(r"<(?:lora|lyco|hypernet):[^<>]*>")
MIDJOURNEY_TAIL = re.compile(r"\s(?:--|\u2014)[a-z]|\bJob ID:")
TEXT_INPUTS = frozenset(
    {"text", "text_g", "text_l", "t5xxl", "clip_l", "clip_g", "prompt", "string", "value"}
)
POSITIVE_LINKS = ("positive", "conditioning", "text", "string")
UNREADABLE = (OSError, ValueError, SyntaxError, TypeError, RecursionError, struct.error)


def embedded_prompts(data: bytes, image_format: str) -> list[str]:
    """Of a checked image. Usually one text or none; a ComfyUI graph can have several."""
    try:
        with Image.open(io.BytesIO(data), formats=[image_format]) as image:
            if isinstance(image, PngImagePlugin.PngImageFile):
                return _from_png(image, data)
            return _from_exif(image)
    except UNREADABLE:
        return []


def _from_png(image: PngImagePlugin.PngImageFile, data: bytes) -> list[str]:
    readers: dict[str, Callable[[str], list[str]]] = {
        "parameters": _automatic1111,
        "prompt": _comfyui,
        "Description": _midjourney,
    }
    for keyword, read in readers.items():
        text = image.info.get(keyword)
        # Text behind the pixels costs a whole decoding, so look for its chunk first.
        if text is None and f"Xt{keyword}\0".encode() in data:
            text = image.text.get(keyword)
        if isinstance(text, str) and (found := _filled(read(_as_written(text)))):
            return found
    return []


def _from_exif(image: Image.Image) -> list[str]:
    comment = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    if not isinstance(comment, bytes):
        return []
    # The field doesn't state its byte order, and only the settings line marks it as a prompt.
    for encoding in ("utf-8", "utf-16-be", "utf-16-le"):
        text = comment[8:].decode(encoding, "replace")
        if SETTINGS_LINE.search(text):
            return _filled(_automatic1111(text))
    return []


def _as_written(text: str) -> str:
    """Some tools put UTF-8 into a chunk that is meant for Latin-1."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def _filled(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if text.strip()))


def _automatic1111(parameters: str) -> list[str]:
    if parameters.lstrip().startswith("{"):  # another tool's settings, under the same keyword
        return []
    return [NETWORK_TAG.sub("", SETTINGS_LINE.split(parameters)[0])]


def _midjourney(description: str) -> list[str]:
    return MIDJOURNEY_TAIL.split(description)[:1]


def _comfyui(text: str) -> list[str]:
    """The texts upstream of a sampler's positive input; the negative one is never followed."""
    try:
        graph = json.loads(text)
    except ValueError:
        return [] if text.lstrip().startswith("{") else [text]
    if not isinstance(graph, dict):
        return []
    nodes: dict[str, dict[str, Any]] = {
        key: node["inputs"]
        for key, node in graph.items()
        if isinstance(node, dict) and isinstance(node.get("inputs"), dict)
    }
    waiting = [inputs.get("positive") for inputs in nodes.values()]
    waiting += [
        inputs.get("conditioning")
        for key, inputs in nodes.items()
        if graph[key].get("class_type") == "BasicGuider"
    ]
    texts, visited = [], set()
    while waiting:
        link = waiting.pop()
        if not isinstance(link, list) or not link or str(link[0]) in visited:
            continue
        visited.add(str(link[0]))
        for name, value in nodes.get(str(link[0]), {}).items():
            if name in TEXT_INPUTS and isinstance(value, str):
                texts.append(value)
            elif name in TEXT_INPUTS or name.startswith(POSITIVE_LINKS):
                waiting.append(value)
    return texts
