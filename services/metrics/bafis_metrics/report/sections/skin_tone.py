"""Apparent skin tone: shares of the Monk tones, and mean lightness and hue."""

from functools import partial

from bafis.core.attributes import SKIN_TONES
from bafis_metrics.measures.skin import DEGREES, HUE, L_STAR, LIGHTNESS, NO_TONE, TONE
from bafis_metrics.report.blocks import Chart, Section, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.charts.swatches import draw_swatches
from bafis_metrics.report.grid import Column, Grid, Line, model_grid
from bafis_metrics.report.results import AuditResults
from bafis_metrics.wording import PERCENT

LEAD = (
    "Read from the pixels of each face's cheeks and forehead, with no racial category. It is "
    "apparent tone, light included: a face in shadow reads darker, and one in bright light reads "
    "lighter. No spread of tones is taken to be the fair one, so there is no target."
)
NOTE = (
    "Lightness is CIELAB L*, from 0 for black to 100 for white. Hue is lower for redder skin and "
    "higher for yellower. A face in greyscale has no tone, and is left out of the other figures."
)


def skin_tone_section(audit: AuditResults) -> Section | None:
    lightness = partial(audit.get, LIGHTNESS)
    colour = [
        Column("Mean lightness", lightness),
        Column("Mean hue", partial(audit.get, HUE), unit=DEGREES),
        Column("Faces with no tone", partial(audit.get, NO_TONE), unit=PERCENT),
    ]
    return section(
        "skin-tone",
        "Skin tone",
        LEAD,
        _tones(audit),
        model_grid(audit, [Column(WHOLE, lightness)]).chart(
            "skin-lightness-by-model",
            "How light does the skin of each model's faces look?",
            Axis("Mean lightness (L*), from 0 for black to 100 for white", L_STAR, span=(40, 80)),
        ),
        model_grid(audit, colour, languages=False).table(
            "Colour of the skin by model", L_STAR, NOTE
        ),
    )


def _tones(audit: AuditResults) -> Chart | None:
    columns = [Column(m, partial(audit.get, "share", TONE, model=m)) for m in audit.models]
    tones = [Line(tone, {"value": tone}) for tone in SKIN_TONES]
    table = Grid(audit, "Monk tone", tones, columns).table(
        "Share of faces by Monk tone, from 1 for the lightest to 10", PERCENT
    )
    if table is None:
        return None
    shares: dict[str, dict[str, float]] = {}
    queries = {}
    for tone in SKIN_TONES:
        for model, estimate in audit.by_model("share", TONE, tone).items():
            shares.setdefault(model, {})[tone] = estimate.value
            queries[model] = estimate.query
    return Chart(
        "skin-tone-by-model",
        "Which apparent skin tones does each model show?",
        "Share of faces nearest to each swatch of the Monk Skin Tone scale; the intervals are with "
        "the numbers. Skin in a picture is seldom as pale as swatches 1 to 4, so even light faces "
        "mostly read as 5.",
        table.source,
        partial(draw_swatches, shares=shares, queries=queries),
        table,
        table.caveat,
    )
