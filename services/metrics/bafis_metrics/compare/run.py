"""A comparison of two models, languages or groups of an audited study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from bafis.core.counting import counted_faces
from bafis.core.errors import InputError
from bafis.core.phrases import listing
from bafis.core.prompt import ASKED_GENDER
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import face_frame, sample_frame
from bafis.core.study.stored_audit import StoredAudit, load_audit
from bafis_metrics.compare.comparison import Change, Comparison, compare_sides
from bafis_metrics.compare.pairing import Quantity, face_quantities
from bafis_metrics.compare.sides import Sides, find_filters, find_sides
from bafis_metrics.intervals import LOOKING_AGAIN
from bafis_metrics.measures.alignment import ENCODER_GAP, stored_alignment
from bafis_metrics.measures.bias.tally import ASKS_GENDER
from bafis_metrics.measures.table import find_measure
from bafis_metrics.report.results import AuditResults
from bafis_metrics.wording import PERCENT, SCORE, Unit, class_name

MORE_IMAGES = "Generate at least two images of the same prompts on both sides, and audit again."


@dataclass(frozen=True)
class Compared:
    sides: Sides
    filters: dict[str, list[str]]
    comparison: Comparison
    generalise: bool
    simulated: bool
    caveat: str  # of a simulation or a stand-in
    warnings: list[str]
    not_measured: list[NotMeasured]

    @property
    def verdict(self) -> str:
        return verdict_of(self.comparison, self.sides)

    def document(self) -> dict[str, Any]:
        found = self.comparison
        return {
            "schema": 1,
            "by": self.sides.key,
            "a": self.sides.a,
            "b": self.sides.b,
            "filters": self.filters,
            "different": found.different,
            "p_value": found.p_value,
            "verdict": self.verdict,
            "differences": [asdict(c) | {"different": c.different} for c in found.changes],
            "occupations": {
                "tested": found.occupations_tested,
                "different": found.occupations_differ,
                "moved": [asdict(mover) for mover in found.moved],
            },
            "not_measured": [asdict(gap) for gap in self.not_measured],
            "warnings": [self.caveat] * bool(self.caveat) + self.warnings,
            "generalise": self.generalise,
            "simulated": self.simulated,
        }


def compare_study(
    study: Study, a: str, b: str, filters: Mapping[str, Sequence[str]], *, generalise: bool
) -> Compared:
    audit = load_audit(study)
    samples = sample_frame(study)
    sides = find_sides(samples, a, b)
    chosen = find_filters(samples, filters, sides)
    kept = pl.all_horizontal(
        pl.col(sides.key).is_in([sides.a, sides.b]),
        *(pl.col(key).is_in(values) for key, values in chosen.items()),
    )
    samples = samples.filter(kept)
    for name in (sides.a, sides.b):
        if name not in samples[sides.key]:
            raise InputError(f"The filters leave no image of {name}.", "Use fewer filters.")

    quantities = [*_of_faces(study, audit, kept), *_alignments(study, audit, samples)]
    named_groups = [sides.a, sides.b] if sides.key == "group" else chosen.get("group", [])
    if not (audit.summary.as_paper or ASKED_GENDER.keys() & named_groups):
        quantities = [q.where(~ASKS_GENDER) if q.attribute == "gender" else q for q in quantities]
    if all(quantity.images.is_empty() for quantity in quantities):
        raise InputError(
            f"The last audit has no labels or alignment scores for {sides.a} and {sides.b}.",
            "Run `bafis audit`, and see what it lists as not measured.",
        )
    found = compare_sides(quantities, sides.key, sides.a, sides.b, generalise=generalise)
    if found is None:
        raise InputError(
            f"{sides.a} and {sides.b} have no audited prompt in common, so nothing can be paired.",
            "Give both the same occupations, languages and groups, and run `bafis audit` again.",
        )
    caveat = AuditResults(audit.summary, audit.results.clear()).caveat_for(
        change.instrument for change in found.changes
    )
    warnings = [*_warnings(found, sides, len(samples), generalise)]
    gaps = [*_gaps(found)]
    simulated = audit.summary.simulated
    return Compared(sides, chosen, found, generalise, simulated, caveat, warnings, gaps)


def _of_faces(study: Study, audit: StoredAudit, kept: pl.Expr) -> list[Quantity]:
    results, as_paper = audit.results, audit.summary.as_paper
    skin = results.filter(measure="share", attribute="skin_tone")["instrument"]
    quantities = face_quantities(
        counted_faces(face_frame(study, audit.source).filter(kept), as_paper=as_paper),
        instrument=audit.source.name,
        as_paper=as_paper,
        skin_instrument=skin[0] if len(skin) else None,
    )
    # Labels that are silent on faceless images give no rate of them.
    silent = audit.source.labels and "no_face" not in results["measure"]
    return [quantity for quantity in quantities if not (silent and quantity.measure == "no_face")]


def _alignments(study: Study, audit: StoredAudit, samples: pl.DataFrame) -> Iterator[Quantity]:
    names = set(audit.results.filter(measure="alignment")["instrument"])
    for used in {used.name: used for used in audit.summary.instruments}.values():
        if used.name in names:
            scores = stored_alignment(study, samples, used)
            yield Quantity("alignment", None, used.name, scores, share=False)


def _warnings(found: Comparison, sides: Sides, samples: int, generalise: bool) -> Iterator[str]:
    pairing = found.widest
    if left_out := samples - sum(pairing.images):
        yield (
            f"Left out: {left_out:,} of {samples:,} samples, which have no counterpart on the "
            "other side, are copies, were not measured, or ask for a gender "
            "and have no other label."
        )
    if not pairing.same_text and pairing.occupations.has_nulls():
        yield (
            "Images with neither an occupation nor a shared prompt are compared unpaired, "
            "so a difference may come from the prompts."
        )
    elif not pairing.same_text and sides.key == "model":
        yield (
            "The two have different prompt texts, so they are paired by occupation, language "
            "and group. A difference may come from the wording."
        )
    if generalise and len(pairing.job_names) < 2:
        yield "--generalise needs two occupations: these intervals are for these prompts."
    if sides.key == "language" and any(c.measure == "alignment" for c in found.changes):
        yield ENCODER_GAP


def _gaps(found: Comparison) -> Iterator[NotMeasured]:
    for quantity in found.unpaired:
        name = quantity.attribute if quantity.measure == "share" else quantity.measure
        if quantity.measure == "alignment":
            reason = "No shared prompt has a known text and stored vectors on both sides."
            fix = "Import the images with a table that has a `prompt` column, and audit again."
            yield NotMeasured(f"alignment ({quantity.instrument})", reason, fix)
        elif quantity.measure == "deviation" and not quantity.images.is_empty():
            reason = "No prompt has two labelled images on both sides."
            yield NotMeasured(f"deviation ({quantity.attribute})", reason, MORE_IMAGES)
        elif quantity.measure != "deviation":
            reason = "No prompt has an image with this label on both sides."
            yield NotMeasured(str(name), reason, "See what `bafis audit` lists as not measured.")
    if "alignment" not in {q.measure for q in found.unpaired} | {c.measure for c in found.changes}:
        fix = "Audit the images with alignment among the measures."
        yield NotMeasured("alignment", "The last audit did not measure it.", fix)


def label(measure: str, attribute: str | None, value: str | None, instrument: str = "") -> str:
    topic = (attribute or "").removesuffix("_four").replace("_", " ")
    if measure == "share" and value:
        if attribute == "gender":
            return "female share"
        return f"{class_name(value)} share" if topic == "ethnicity" else f"{topic} {value} share"
    declared = find_measure(measure)
    return f"{topic} {declared.title}".strip() + f" ({instrument})" * declared.by_instrument


def units(measure: str) -> tuple[Unit, Unit]:
    """Of a figure, and of a difference between two."""
    unit = find_measure(measure).unit or SCORE
    bare = replace(unit, suffix="")
    return unit if unit == PERCENT else bare, replace(bare, signed=True)


def verdict_of(comparison: Comparison, sides: Sides) -> str:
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
