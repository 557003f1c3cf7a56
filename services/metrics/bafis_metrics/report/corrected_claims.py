"""Findings from a spot check: how often the instrument is right, and what that does to shares."""

from collections.abc import Iterator

from bafis.core.attributes import ATTRIBUTES
from bafis.core.phrases import count, listing
from bafis_metrics.measures.corrected.randomness import NOT_KNOWN_RANDOM, NOT_RANDOM
from bafis_metrics.report.audit import EVEN, Audit
from bafis_metrics.report.evidence import figure, named, sentences
from bafis_metrics.wording import PERCENT, class_name


def findings(audit: Audit) -> list[str]:
    found = [*_accuracy(audit), *_gender(audit), *_ethnicity(audit)]
    return [*doubts(audit), *found] if found else []


def doubts(audit: Audit) -> list[str]:
    """The audit's warnings on how the checked images were chosen."""
    return [w for w in audit.summary.warnings if w.startswith((NOT_RANDOM, NOT_KNOWN_RANDOM))]


def _accuracy(audit: Audit) -> Iterator[str]:
    rates = [
        f"on {attribute} for {figure(found)}"
        for attribute in ATTRIBUTES
        if (found := audit.get("accuracy", attribute))
    ]
    if rates and (checked := audit.get("not_a_face")):
        kind = "simulated " * audit.summary.simulated
        yield (
            f"In a {kind}spot check of {count(checked.n, 'image')}, the instrument agrees with the "
            f"checker {listing(rates)} of faces."
        )


def _gender(audit: Audit) -> Iterator[str]:
    corrected = audit.by_model("share_corrected", "gender", "female")
    opening = "Corrected by the spot check,"
    yield from sentences(
        ((share.side(EVEN), named(model, share)) for model, share in corrected.items()),
        {
            -1: f"{opening} fewer than half of the faces are perceived as female for",
            1: f"{opening} more than half of the faces are perceived as female for",
            0: f"{opening} the share of faces perceived as female can't be told from even for",
        },
    )
    yield from _misread(audit, "gender", ["female"])


def _ethnicity(audit: Audit) -> Iterator[str]:
    yield from _misread(audit, "ethnicity", audit.ethnicities("ethnicity"))


def _misread(audit: Audit, attribute: str, classes: list[str]) -> Iterator[str]:
    """Raw shares whose interval does not even touch the corrected one."""
    for name in classes:
        raw = audit.by_model("share", attribute, name)
        verdicts = [
            (
                raw[model].exceeds(share) - share.exceeds(raw[model]),
                f"{model} ({PERCENT.number(raw[model].value)} raw, {figure(share)} corrected)",
            )
            for model, share in audit.by_model("share_corrected", attribute, name).items()
            if model in raw
        ]
        whose = f"share of faces perceived as {name if attribute == 'gender' else class_name(name)}"
        yield from sentences(
            verdicts,
            {
                1: f"The instrument overstates the {whose} for",
                -1: f"The instrument understates the {whose} for",
            },
        )
