"""Numbers and lists as an English sentence has them."""

import math
from collections.abc import Iterable, Sequence


def count(number: int, noun: str) -> str:
    """As in "1 image" and "1,208 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def first_few(names: Iterable[str], shown: int) -> str:
    """As in "a, b and 7 more"."""
    every = list(names)
    more = len(every) - shown
    return ", ".join(every[:shown]) + (f" and {more:,} more" if more > 0 else "")


def shared_decimals(figures: Iterable[float | None]) -> int:
    """For figures that are read together, such as an estimate and its bounds.

    Three for shares, fewer for large figures, and more where all would look like 0 or alike.
    """
    known = [figure for figure in figures if figure is not None and math.isfinite(figure)]
    if not any(known):
        return 3
    magnitude = math.floor(math.log10(max(map(abs, known))))
    decimals = max(1, 3 - magnitude) if magnitude >= 0 else max(3, 1 - magnitude)
    if spread := max(known) - min(known):
        decimals = max(decimals, -math.floor(math.log10(spread)))
    return min(decimals, 8)
