"""What intervals support, and how a finding quotes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from bafis.core.phrases import listing
from bafis_metrics.measures.differences import SEED_PAIRS
from bafis_metrics.report.results import AuditResults, Estimate, count_range
from bafis_metrics.wording import PERCENT, Unit

NO_INTERVAL = "No figure of {} has an interval, so nothing is claimed."


@dataclass(frozen=True)
class Gap:
    """A stored difference between two models or languages, turned so that it is not negative."""

    higher: str
    lower: str
    size: Estimate
    seed_pairs: int = 0

    @property
    def clear(self) -> bool:
        return self.size.side(0) > 0


def gaps(audit: AuditResults, key: str, attribute: str, **where: str) -> list[Gap]:
    """The tested pairs of models or of languages, the clearest first."""
    rows = audit.differences.filter(measure=f"{key}_difference", attribute=attribute, **where)
    found = []
    columns = ("model", key, "value", "estimate", "low", "high", "n", "instrument")
    tested = rows.drop_nulls(list(dict.fromkeys(columns)))
    for row in tested.iter_rows(named=True):
        model, own, other, value, low, high, n, instrument = (row[name] for name in columns)
        keys = {"instrument": instrument, "model": model, key: own}
        pairs = audit.get(SEED_PAIRS, attribute, other, **keys)
        if value < 0:
            own, other, value, low, high = other, own, -value, -high, -low
        size = Estimate(value, low, high, n, instrument, None)
        found.append(Gap(own, other, size, pairs.n if pairs else 0))
    return sorted(found, key=lambda gap: -gap.size.low)


def by_seed(*tested: Gap) -> str:
    """For the end of a sentence that rests on these tests; empty if none paired by seed."""
    if not (pairs := [gap.seed_pairs for gap in tested if gap.seed_pairs]):
        return ""
    return f" (paired by seed: {count_range(pairs, 'pair')})"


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


def leading(shares: Mapping[str, Estimate]) -> str | None:
    """The first class, if its interval lies above those of all the others."""
    first, *others = shares
    return first if all(shares[first].exceeds(shares[other]) for other in others) else None


def bounded(estimates: Mapping[str, Estimate | None]) -> dict[str, Estimate]:
    return {name: found for name, found in estimates.items() if found and found.has_interval}
