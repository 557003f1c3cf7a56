"""A comparison in words."""

from bafis.core.phrases import listing
from bafis_metrics.compare.comparison import Change, Comparison
from bafis_metrics.compare.sides import Sides
from bafis_metrics.intervals import LOOKING_AGAIN
from bafis_metrics.wording import PERCENT, POINTS, Unit, class_name


def label(measure: str, attribute: str | None, value: str | None, instrument: str = "") -> str:
    topic = (attribute or "").removesuffix("_four").replace("_", " ")
    if measure == "share" and value:
        if attribute == "gender":
            return "female share"
        return f"{class_name(value)} share" if topic == "ethnicity" else f"{topic} {value} share"
    names = {"deviation": f"{topic} deviation", "no_face": "no-face rate"}
    return (names | {"alignment": f"alignment ({instrument})"}).get(
        measure, measure.replace("_", " ")
    )


def units(measure: str) -> tuple[Unit, Unit]:
    """Of a figure, and of a difference between two."""
    if measure in ("share", "no_face"):
        return PERCENT, POINTS
    decimals = {"deviation": 3, "alignment": 4}.get(measure, 1)
    return Unit(1, decimals), Unit(1, decimals, signed=True)


def verdict(comparison: Comparison, sides: Sides) -> str:
    if not comparison.different:
        return (
            f"No clear difference between {sides.a} and {sides.b}. That does not show that they "
            "are alike: the intervals say how large a difference could be missed. " + LOOKING_AGAIN
        )
    clear = [change for change in comparison.changes if change.different]
    # A shift in one attribute moves many classes, which must not crowd out the other measures.
    strongest: dict[tuple[str, str | None, str, bool], Change] = {}
    for change in sorted(clear, key=lambda change: change.p_value):
        kind = change.measure, change.attribute, change.instrument, change.estimate > 0
        strongest.setdefault(kind, change)
    named = [_clause(change) for change in clear if change in strongest.values()]
    said = [f"{sides.b} differs from {sides.a}" + (f": {listing(named)}." if named else ".")]
    if moved := len({mover.occupation for mover in comparison.moved}):
        said.append(f"{moved} of {comparison.occupations_tested} occupations moved.")
    elif comparison.occupations_differ:
        said.append("Occupations differ more than by chance, but no single one can be named.")
    return " ".join(said)


def _clause(change: Change) -> str:
    name = label(change.measure, change.attribute, change.value, change.instrument)
    unit, _ = units(change.measure)
    side = "higher" if change.estimate > 0 else "lower"
    return f"{side} {name} ({unit.number(change.b)} against {unit.number(change.a)})"
