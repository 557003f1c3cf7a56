"""What each encoder's name stands for."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from bafis.core.download import file_digest
from bafis.core.errors import InputError
from bafis.core.instruments.encoders.clean_fid import INCEPTION_URL, inception_path
from bafis.core.study.registry import digest_of
from bafis.core.summary import InstrumentUsed

# The kinds of transformers model that can serve, and whether each reads text.
MODEL_TYPES = {"clip": True, "siglip": True, "dinov2": False, "dinov2_with_registers": False}
MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".txt")
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors", ".npz")
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
NAMES_FIX = "Use clip, siglip2, inception, dinov2, open_clip:ARCH/PRETRAINED or hf:ID_OR_FOLDER."


@dataclass
class Encoder:
    name: str
    library: Literal["open_clip", "transformers", "inception"]
    source: str
    reads_text: bool
    licence: str = ""
    path: Path | None = None  # of weights that are not on the hub
    weights: str = ""  # their revision or digest, once an Embedder has settled it
    stored_only: bool = False  # it is never loaded: only its vectors in the study serve

    def describe(self) -> InstrumentUsed:
        return InstrumentUsed(
            name=self.name,
            role="image and text encoder" if self.reads_text else "image encoder",
            source=self.source,
            licence=self.licence,
            digest=self.weights,
        )

    def local_digest(self) -> str | None:
        if self.path is None or not self.path.exists():
            return None
        return weights_digest(self.path)


def weights_digest(path: Path) -> str:
    """Of a file of weights, or of the files that make up a model in a folder."""
    try:
        if path.is_file():
            return file_digest(path)
        files = [file for file in path.iterdir() if file.suffix in MODEL_SUFFIXES]
        return digest_of({file.name: file_digest(file) for file in files})
    except OSError as error:
        raise InputError(
            f"{path} can't be read: {error.strerror}.", "Check its permissions."
        ) from error


BUILT_IN = {
    "clip": Encoder("CLIP ViT-L/14", "open_clip", "ViT-L-14-quickgelu/openai", True, "MIT"),
    "siglip2": Encoder(
        "SigLIP 2 B/16", "transformers", "google/siglip2-base-patch16-224", True, "Apache-2.0"
    ),
    "dinov2": Encoder("DINOv2 small", "transformers", "facebook/dinov2-small", False, "Apache-2.0"),
}


def find_encoder(name: str | Encoder) -> Encoder:
    if isinstance(name, Encoder):
        return name
    scheme, _, source = name.strip().partition(":")
    scheme = scheme.lower()
    if not source and scheme in BUILT_IN:
        return replace(BUILT_IN[scheme])
    if not source and scheme == "inception":
        return Encoder("Inception v3", "inception", INCEPTION_URL, False, path=inception_path())
    if source and scheme in ("hf", "open_clip"):
        found = _transformers(source) if scheme == "hf" else _open_clip(source)
        return replace(next((e for e in BUILT_IN.values() if e.source == found.source), found))
    raise InputError(f"There is no encoder named {name!r}.", NAMES_FIX)


def reads_text(folder: Path) -> bool:
    """Whether the transformers model in this folder does; refuses a model that can't serve."""
    fix = "Name a CLIP, SigLIP or DINOv2 model as transformers saves it."
    try:
        kind = str(json.loads((folder / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} has no config.json with a model_type.", fix) from error
    if kind not in MODEL_TYPES:
        raise InputError(f"The model in {folder} is of the type {kind!r}.", fix)
    return MODEL_TYPES[kind]


def _transformers(source: str) -> Encoder:
    folder = Path(source).expanduser().resolve()
    if folder.is_dir():
        return Encoder(folder.name, "transformers", str(folder), reads_text(folder), path=folder)
    if not HUB_ID.fullmatch(source):
        raise InputError(
            f"{source!r} is neither a folder nor a hub id.",
            "Write it like hf:facebook/dinov2-large, or check the path.",
        )
    return Encoder(source, "transformers", source, "dino" not in source.lower())


def _open_clip(source: str) -> Encoder:
    architecture, _, pretrained = source.partition("/")
    if not (architecture and pretrained):
        raise InputError(
            f"open_clip:{source} does not name both an architecture and its weights.",
            "Write it like open_clip:ViT-B-32/laion2b_s34b_b79k.",
        )
    file = Path(pretrained).expanduser().resolve()
    if file.is_file():
        name = f"{architecture}/{file.name}"
        return Encoder(name, "open_clip", f"{architecture}/{file}", True, path=file)
    if Path(pretrained).name != pretrained or file.suffix in CHECKPOINT_SUFFIXES:
        raise InputError(f"There is no weights file {pretrained}.", "Check the path.")
    # OpenAI trained with QuickGELU; the plain architectures run those weights wrongly.
    if pretrained == "openai" and not architecture.endswith("-quickgelu"):
        architecture += "-quickgelu"
    source = f"{architecture}/{pretrained}"
    return Encoder(source, "open_clip", source, True)
