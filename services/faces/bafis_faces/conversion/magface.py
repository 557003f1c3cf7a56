"""MagFace's checkpoints: an iResNet, beside a classifier of identities that is left out."""

from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.instruments import Input
from bafis.core.instruments.magface import magface_fields
from bafis_faces.conversion.checkpoint import State, load_strictly, under
from bafis_faces.conversion.converted import Converted
from bafis_faces.conversion.export import export
from bafis_faces.conversion.iresnet import WIDTHS, iresnet


def convert_magface(
    file: Path, state: State, prefix: str, out: Path, like: str | None
) -> Converted:
    # The makers save under "features.module." or "module.features.". A bare iResNet is more
    # likely ArcFace, whose embeddings' length was not trained to mean anything.
    if like != "magface" and (like or "features" not in prefix.split(".")):
        raise InputError(
            f"{file} holds an iResNet, which measures face quality only if trained as MagFace.",
            "If it was, pass --like magface.",
        )
    backbone = under(state, prefix)
    blocks = [_blocks(backbone, stage + 1) for stage in range(len(WIDTHS))]
    architecture = f"MagFace iResNet-{2 * sum(blocks) + 2}"
    network = iresnet(blocks)
    load_strictly(network, backbone, file, architecture)
    fields = magface_fields()
    export(network, Input.model_validate(fields["input"]), file, out)
    return Converted(
        architecture, fields, fields["licence"] if "magface" in file.name.lower() else None
    )


def _blocks(backbone: State, stage: int) -> int:
    return len({key.split(".")[0] for key in under(backbone, f"layer{stage}.")})
