"""What intervals support, and how a finding quotes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from bafis_metrics.report.audit import Estimate
from bafis_metrics.report.wording import PERCENT, Unit, listing


def bracketed(estimate: Estimate, unit: Unit) -> str:
    return f"[{unit.interval(estimate.low, estimate.high)}]"


def figure(estimate: Estimate, unit: Unit = PERCENT) -> str:
    return f"{unit.number(estimate.value)} {bracketed(estimate, unit)}"


def named(name: str, estimate: Estimate, unit: Unit = PERCENT) -> str:
    return f"{name} ({figure(estimate, unit)})"


def sentences(verdicts: Iterable[tuple[int, str]], openings: Mapping[int, str]) -> Iterator[str]:
    """One sentence for each verdict, naming all that it holds for."""
    names = defaultdict(list)
    for verdict, name in verdicts:
        names[verdict].append(name)
    for verdict, opening in openings.items():
        if names[verdict]:
            yield f"{opening} {listing(names[verdict])}."


def bounded(estimates: Mapping[str, Estimate | None]) -> dict[str, Estimate]:
    return {name: found for name, found in estimates.items() if found and found.has_interval}


def apart(estimates: Mapping[str, Estimate]) -> tuple[str, str] | None:
    """The two whose intervals are furthest apart, the higher first, if they don't overlap."""
    if not (known := bounded(estimates)):
        return None
    higher = max(known, key=lambda name: known[name].low)
    lower = min(known, key=lambda name: known[name].high)
    return (higher, lower) if known[higher].exceeds(known[lower]) else None
