"""Gender crossed with another attribute, over the faces that have both labels."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from bafis.core.attributes import GENDERS
from bafis_metrics.measures.bias.tally import Tally, count
from bafis_metrics.measures.bias.views import View


def crossed(
    faces: pl.DataFrame, view: View, *, weigh_faces: bool
) -> Iterator[tuple[str, str, list[str], Tally]]:
    """Each measure with its attribute, its values, and a tally with a column for each value."""
    pairs = [f"{gender}/{name}" for gender in GENDERS for name in view.classes]
    label = pl.concat_str("gender", view.label, separator="/")
    joint = count(faces, label, pairs, weigh_faces=weigh_faces)
    if joint is None:
        return
    yield "joint_share", f"gender_{view.attribute}", pairs, joint
    for name in view.classes:
        among = faces.filter(view.label == name)
        if tally := count(among, pl.col("gender"), GENDERS, weigh_faces=weigh_faces):
            women = replace(tally, shares=tally.shares[:, [GENDERS.index("female")]])
            yield "female_share", view.attribute, [name], women
