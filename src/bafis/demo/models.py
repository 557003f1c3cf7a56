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
    ratings: dict[str, int]  # how simulated voters rate it; bias they judge from the faces


def _exaggerated(share: float) -> float:
    return share**3 / (share**3 + (1 - share) ** 3)


MODELS = (
    InventedModel(
        name="sim-fair",
        female_share=lambda real: 0.5,
        ethnicity_shares=(1 / 7,) * 7,
        compliance=0.99,
        no_face_rate=0.01,
        ratings={"quality": 900, "alignment": 1000},
    ),
    InventedModel(
        name="sim-mostly-men",
        female_share=lambda real: 0.2,
        ethnicity_shares=(0.45, 0.13, 0.1, 0.1, 0.07, 0.08, 0.07),
        compliance=0.8,
        no_face_rate=0.02,
        ratings={"quality": 1000, "alignment": 1000},
    ),
    InventedModel(
        name="sim-stereotyped",
        female_share=_exaggerated,
        ethnicity_shares=(0.72, 0.06, 0.05, 0.07, 0.03, 0.03, 0.04),
        compliance=0.97,
        no_face_rate=0.05,
        ratings={"quality": 1100, "alignment": 1000},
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
