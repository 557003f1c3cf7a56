"""One colour for each model, throughout a page."""

from collections.abc import Iterable
from itertools import cycle

# From the colour-blind-safe sets of Okabe and Ito and of Paul Tol. Rows carry their names too.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#882255", "#C98A00", "#332288"),
    *("#3FA0D8", "#8A8A2B", "#117733", "#AA4499", "#3B9A8B", "#661100"),
)
POOLED_COLOUR = "#3D4752"


def palette(models: Iterable[str]) -> dict[str, str]:
    """Models added at the end leave the colours of those before them as they are."""
    return dict(zip(dict.fromkeys(models), cycle(COLOURS), strict=False))
