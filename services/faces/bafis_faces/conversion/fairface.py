"""FairFace's two ResNet-34 checkpoints, which have the same shapes and differ in meaning."""

from pathlib import Path

from torchvision.models import resnet34

from bafis.core.errors import InputError
from bafis.core.instruments import find_card
from bafis.core.instruments.card import Output
from bafis_faces.conversion.checkpoint import Converted, State, load_strictly, under
from bafis_faces.conversion.export import export

LOGITS = 18
SEVEN, FOUR = "fairface", "fairface-4"
MAKERS_NAMES = {
    "res34_fair_align_multi_7_20190809": SEVEN,
    "res34_fair_align_multi_4_20190809": FOUR,
    "fairface_alldata_20191111": SEVEN,
    "fairface_alldata_4race_20191111": FOUR,
}
OFFSETS = {"ethnicity": 0, "gender": 7, "age": 9}
FOUR_CLASSES = Output(attribute="ethnicity", labels=("white", "black", "asian", "indian"))
FOUR_CAVEAT = (
    "The 4-race checkpoint gives ethnicity only: its makers take gender and age from the"
    " 7-race one, and so should you."
)


def convert_fairface(
    file: Path, state: State, prefix: str, out: Path, like: str | None
) -> Converted:
    network = resnet34(num_classes=LOGITS)
    load_strictly(network, under(state, prefix), file, "FairFace's ResNet-34")
    named = next((kind for name, kind in MAKERS_NAMES.items() if name in file.name.lower()), None)
    kind = _kind(file, named, like)
    pattern = find_card("attributes", None)
    export(network, pattern.input, file, out)
    fields = pattern.model_dump(include={"role", "layout", "input", "alignment"})
    licence = pattern.licence if named else None
    if kind == FOUR:
        fields["outputs"] = [FOUR_CLASSES]
        return Converted("FairFace ResNet-34, 4 races", fields, licence, FOUR_CAVEAT)
    fields["outputs"] = [
        Output(attribute=part.attribute, labels=part.labels, offset=OFFSETS[part.attribute])
        for part in pattern.outputs
    ]
    return Converted("FairFace ResNet-34, 7 races", fields, licence)


def _kind(file: Path, named: str | None, like: str | None) -> str:
    kind = like or named
    if kind is None or kind not in (SEVEN, FOUR):
        raise InputError(
            f"{file} is a FairFace ResNet-34, whose weights don't show how many races it knows.",
            f"Pass --like {SEVEN} for 7 races, or --like {FOUR} for 4.",
        )
    if named not in (None, kind):
        raise InputError(
            f"{file} has the makers' name for {named}, not for {kind}.",
            "Leave out --like, or rename the file if its name is wrong.",
        )
    return kind
