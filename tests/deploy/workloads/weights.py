"""Stand-ins for the weights that a cluster would download, put on the volume that would hold them.

Only two variables are added: BAFIS_INSTRUMENTS, since the built-in cards accept no other weights
than their own, and OPENAI_BASE_URL, for the local image API.
"""

import shutil
from pathlib import Path

from bafis_generator.backends import PRESETS as BACKENDS
from bafis_generator.backends.diffusers_backend import PRESETS

COMMIT = "0" * 40


def served_model(container):
    words = container.command
    return words[words.index("--model") + 1] if "--model" in words else None


def is_local(model):
    return BACKENDS.get(model, model.partition(":")[0]) == "diffusers"


def supply_instruments(process, stand_ins):
    claims = [mount.get("claim") for mount in process.container.mounts]
    if "weights" in claims and process.container.image.startswith("bafis-"):
        folder = Path(process.env["BAFIS_CACHE"], "stand-ins")
        if not folder.exists():
            shutil.copytree(stand_ins, folder)
        process.env["BAFIS_INSTRUMENTS"] = str(folder)


def supply_model(process, api):
    """A local model is a tiny FLUX with random weights, in the hub's cache under its name."""
    model = served_model(process.container)
    if not is_local(model):
        process.env["OPENAI_BASE_URL"] = api.url
        return
    from tests.generator.backends.tiny_pipelines import save_pipeline

    name = PRESETS[model]["source"] if model in PRESETS else model.partition(":")[2]
    cached = Path(process.env["HF_HOME"], "hub", "models--" + name.replace("/", "--"))
    save_pipeline("flux-1-dev", cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir(exist_ok=True)
    (cached / "refs" / "main").write_text(COMMIT)
