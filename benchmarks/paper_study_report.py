"""A report with every section, and how it opens. Figures that need weights are simulated."""

import shutil
import statistics
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Browser, sync_playwright

from bafis.core.attributes import SKIN_TONES
from bafis.core.face_table import BOX
from bafis.core.ranking import Ranking
from bafis.core.results import split_by
from bafis.core.study import Study
from bafis.core.study.frames import face_frame, sample_frame
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.measures.alignment import IN_ENGLISH, OWN, REFERENCE
from bafis_metrics.measures.means import mean_rows
from bafis_metrics.measures.outcomes import measure_outcomes
from bafis_metrics.measures.second import measure_second_opinion
from bafis_metrics.measures.skin import measure_skin
from bafis_metrics.report.page import write_report

ALIGNMENTS = (OWN, "alignment_direct", "alignment_indirect", IN_ENGLISH, REFERENCE)
QUALITIES = ("fid", "fd_dinov2", "kid", "inception_score", "diversity", "face_quality")
LOADS = 3
WATCH_TASKS = """
window.tasks = [];
new PerformanceObserver((list) => tasks.push(...list.getEntries().map((task) => task.duration)))
  .observe({ type: "longtask", buffered: true });
"""
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_full_report(study: Study, audit: StoredAudit, ranking: Ranking) -> Path:
    faces = face_frame(study, audit.source)
    results = pl.concat([audit.results, *_simulated_rows(audit, faces, sample_frame(study))])
    summary = audit.summary.model_copy(update={"simulated": True})
    return write_report(study.folder, summary, results, faces, study.images.read, ranking=ranking)


def _simulated_rows(
    audit: StoredAudit, faces: pl.DataFrame, samples: pl.DataFrame
) -> list[pl.DataFrame]:
    rng = np.random.default_rng(0)
    toned = faces.with_columns(
        **dict.fromkeys(BOX, 0.0),
        skin_tone=pl.Series(SKIN_TONES).gather(rng.integers(len(SKIN_TONES), size=len(faces))),
        lightness=rng.normal(60, 10, len(faces)),
        hue=rng.normal(50, 5, len(faces)),
    )
    doubted = pl.Series(rng.random(len(faces)) < 0.1) & faces["face"].is_not_null()
    second = faces.with_columns(gender=pl.when(doubted).then(pl.lit("male")).otherwise("gender"))
    refused = pl.when(pl.col("sample") % 997 == 0).then(pl.lit("refused")).otherwise("outcome")

    def means(measure: str, instrument: str) -> pl.DataFrame:
        scores = samples.with_columns(score=rng.normal(0.25, 0.03, len(samples)))
        return mean_rows(scores, measure=measure, instrument=instrument, generalise=False)

    return [
        measure_skin(toned, detector="simulated").results,
        measure_second_opinion(faces, second, instruments=(audit.source.name, "simulated")),
        measure_outcomes(samples.with_columns(outcome=refused), generalise=False).results,
        *(means(measure, f"simulated {n}") for measure in ALIGNMENTS for n in (1, 2)),
        *(split_by(means(measure, "simulated"), "model") for measure in QUALITIES),
    ]


def open_in_chromium(page: Path) -> list[float]:
    """Medians in ms: until it is loaded and painted, its main thread's CPU, its longest task."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        loads = [_load(browser, page) for _ in range(LOADS)]
        browser.close()
    return [statistics.median(figures) for figures in zip(*loads, strict=True)]


def _load(browser: Browser, path: Path) -> tuple[float, float, float]:
    with browser.new_page() as page:
        page.add_init_script(WATCH_TASKS)
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable")
        page.goto(path.resolve().as_uri(), timeout=300_000)
        loaded = page.evaluate(f"{TWO_FRAMES}.then(() => performance.now())")
        metrics = {
            m["name"]: m["value"] for m in devtools.send("Performance.getMetrics")["metrics"]
        }
        return loaded, 1000 * metrics["ThreadTime"], max(page.evaluate("tasks"), default=0)
