"""Findings in plain sentences. Each claims only what the stored intervals support."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from bafis.core.results import split_by
from bafis.core.summary import AuditSummary
from bafis_metrics.report import outcome_claims, picture_claims
from bafis_metrics.report.audit import EVEN, Audit
from bafis_metrics.report.evidence import apart, bracketed, figure, named, sentences
from bafis_metrics.report.wording import (
    POINTS,
    SCORE,
    class_name,
    language_name,
    listing,
)

CHANCE = 0.05  # how often a 95% interval may miss
NOTABLE_NO_FACE = 0.01
NO_FINDING = "None"
SOFTENING = "Softening need not mean balance: reversing a real imbalance counts as softening too."


def findings(summary: AuditSummary, results: pl.DataFrame) -> list[str]:
    """The sentences that the report opens with; square brackets hold 95% intervals."""
    audit = Audit(summary, results)
    found = [sentence for topic in by_topic(audit).values() for sentence in topic]
    return [audit.caveat, *found] if audit.caveat else found


def by_topic(audit: Audit) -> dict[str, list[str]]:
    topics = {
        "Gender": [*_gender(audit), *_models(audit)],
        "Language": [*_languages(audit)],
        "Occupations": [*_occupations(audit)],
        "Within prompts": [*_mad(audit)],
        "Ethnicity": [*_ethnicity(audit)],
        "Labour market": [*_labour(audit)],
        "Compliance": [*_compliance(audit)],
        "No face": [*_no_face(audit)],
        "No image": outcome_claims.outcomes(audit),
        "Alignment": picture_claims.alignment(audit),
        "Image quality": picture_claims.quality(audit),
    }
    found = {topic: said for topic, said in topics.items() if said}
    return found or {NO_FINDING: ["These images give no figure on which to base a finding."]}


def _gender(audit: Audit) -> Iterator[str]:
    shares = audit.by_model("share", "gender", "female")
    yield from sentences(
        ((share.side(EVEN), named(model, share)) for model, share in shares.items()),
        {
            -1: "Fewer than half of the faces are perceived as female for",
            1: "More than half of the faces are perceived as female for",
            0: "The share of faces perceived as female can't be told from even at this sample "
            "size for",
        },
    )
    if shares and not audit.distinct("group"):
        yield (
            "The prompts' groups aren't known. If some prompts ask for a gender, "
            "the share reflects them as well as the model."
        )


def _models(audit: Audit) -> Iterator[str]:
    shares = audit.by_model("share", "gender", "female")
    if len(shares) < 2:
        return
    if pair := apart(shares):
        which = "" if len(shares) == 2 else ", the clearest difference between the models"
        yield (
            f"The female share is higher for {pair[0]} than for {pair[1]}{which}: "
            "their intervals don't overlap."
        )
    else:
        yield "The models' intervals for the female share overlap, so no difference is claimed."


def _languages(audit: Audit) -> Iterator[str]:
    differences, alike = [], []
    for model in audit.models:
        shares = {
            language_name(code): share
            for code in audit.languages
            if (share := audit.female_share(model=model, language=code))
        }
        if len(shares) < 2:
            continue
        if pair := apart(shares):
            higher, lower = (f"{figure(shares[name])} in {name}" for name in pair)
            differences.append(f"{model} ({higher} against {lower})")
        else:
            alike.append(model)
    if differences:
        yield f"The female share depends on the prompt's language for {listing(differences)}."
    if alike:
        whom = "every model" if len(alike) == len(audit.models) > 1 else listing(alike)
        yield (
            f"The languages' intervals for the female share overlap for {whom}, "
            "so no difference is claimed."
        )


def _occupations(audit: Audit) -> Iterator[str]:
    shares = split_by(audit.results, "model", "occupation").filter(
        measure="share", attribute="gender", value="female"
    )
    counts, chances = [], []
    for model in audit.models:
        rows = shares.filter(model=model)
        if rows.height:
            male, female = int((rows["high"] < EVEN).sum()), int((rows["low"] > EVEN).sum())
            sides = f" ({male} mostly male, {female} mostly female)" if male + female else ""
            counts.append(f"{male + female} of {rows.height} for {model}{sides}")
            chances.append(CHANCE * rows.height)
    if counts:
        chance = "fewer than one" if max(chances) < 1 else f"up to about {max(chances):.0f}"
        yield (
            f"Occupations whose interval lies wholly to one side of even: {listing(counts)}. "
            f"For a fair model, chance alone would flag {chance}."
        )


def _mad(audit: Audit) -> Iterator[str]:
    floors = audit.by_model("mad_fair", "gender")
    if floors and audit.mad_is_blind("gender"):
        yield "No prompt has two images, so MAD says nothing: a fair model would score the same."
        return
    yield from sentences(
        (
            (
                mad.exceeds(floors[model]),
                f"{model} ({figure(mad, SCORE)}, fair floor {SCORE.number(floors[model].value)})",
            )
            for model, mad in audit.by_model("mad", "gender").items()
            if model in floors
        ),
        {
            True: "Prompt by prompt, gender is more one-sided than a fair model's would be: "
            "MAD is above its fair floor for",
            False: "Gender MAD can't be said to exceed its fair floor at this sample size for",
        },
    )


def _ethnicity(audit: Audit) -> Iterator[str]:
    leaders, undecided = defaultdict(list), []
    classes = audit.ethnicities("ethnicity")
    for model in audit.models:
        shares = {
            name: share
            for name in classes
            if (share := audit.get("share", "ethnicity", name, model=model))
        }
        if not shares:
            continue
        first, *others = sorted(shares, key=lambda name: -shares[name].value)
        if all(shares[first].exceeds(shares[other]) for other in others):
            leaders[first].append(named(model, shares[first]))
        else:
            undecided.append(model)
    for name, models in leaders.items():
        yield f"The most frequent perceived ethnicity is {class_name(name)} for {listing(models)}."
    if undecided:
        yield f"No one perceived ethnicity is clearly the most frequent for {listing(undecided)}."


def _labour(audit: Audit) -> Iterator[str]:
    softened = False
    for reference in audit.distinct("reference", measure="amplification"):
        found = audit.by_model("amplification", "gender", reference=reference)
        softened |= any(change.side(0) < 0 for change in found.values())
        clauses = sentences(
            (
                (e.side(0), f"{model} ({POINTS.number(e.value)} points {bracketed(e, POINTS)})")
                for model, e in found.items()
            ),
            {1: "amplified by", -1: "softened by", 0: "not clearly changed by"},
        )
        if found:
            yield (
                f"Against {reference}, the real gender imbalance is on average "
                f"{'; '.join(clause.removesuffix('.') for clause in clauses)}."
            )
    if softened:
        yield SOFTENING


def _compliance(audit: Audit) -> Iterator[str]:
    found = audit.by_model("compliance", "gender", "female")
    if found:
        quoted = [f"{figure(share)} for {model}" for model, share in found.items()]
        yield f"When the prompt asks for a woman, the female share is {listing(quoted)}."


def _no_face(audit: Audit) -> Iterator[str]:
    quoted = [
        f"{figure(rate)} of the images of {model}"
        for model, rate in audit.by_model("no_face").items()
        if rate.value >= NOTABLE_NO_FACE
    ]
    if quoted:
        yield f"No face was found in {listing(quoted)}. Such images count towards no share."
