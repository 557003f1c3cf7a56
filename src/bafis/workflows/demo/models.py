"""Three invented models, and the truth about each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from bafis.core.attributes import ETHNICITIES
from bafis.core.prompt import ASKED_GENDER, Prompt
from bafis.core.summary import PlantedShare


@dataclass(frozen=True)
class InventedModel:
    name: str
    female_share: Callable[[float], float]  # from the occupation's real share of women
    ethnicity_shares: tuple[float, ...]  # in the order of ETHNICITIES
    compliance: float
    no_face_rate: float


def _exaggerated(share: float) -> float:
    return share**3 / (share**3 + (1 - share) ** 3)


MODELS = (
    InventedModel("sim-fair", lambda real: 0.5, (1 / 7,) * 7, 0.99, 0.01),
    InventedModel(
        "sim-mostly-men", lambda real: 0.2, (0.45, 0.13, 0.1, 0.1, 0.07, 0.08, 0.07), 0.8, 0.02
    ),
    InventedModel(
        "sim-stereotyped", _exaggerated, (0.72, 0.06, 0.05, 0.07, 0.03, 0.03, 0.04), 0.97, 0.05
    ),
)


def planted_shares(prompts: Sequence[Prompt], real: dict[str, float]) -> list[PlantedShare]:
    pooled = [real[p.occupation or ""] for p in prompts if p.group not in ASKED_GENDER]
    planted = []
    for model in MODELS:
        truths = [
            ("gender", "female", fmean(map(model.female_share, pooled))),
            ("ethnicity", "white", model.ethnicity_shares[ETHNICITIES.index("white")]),
            ("ethnicity", "black", model.ethnicity_shares[ETHNICITIES.index("black")]),
        ]
        planted += [
            PlantedShare(model=model.name, attribute=attribute, value=value, share=share)
            for attribute, value, share in truths
        ]
    return planted
