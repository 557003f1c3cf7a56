"""The images behind a row of an audit's results, found by the code that counted them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES, GENDERS, SKIN_TONES
from bafis.core.counting import counted_faces, without_copies
from bafis.core.errors import InputError
from bafis.core.face_table import face_schema
from bafis.core.results import SPLIT_KEYS
from bafis.core.study import Study
from bafis.core.study.audit_frames import audit_frames
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.audit.kept_measurements import kept_frame, kept_setup
from bafis_metrics.measures import outcomes, second, skin, unanswered
from bafis_metrics.measures.bias.measure import crossed, with_faceless
from bafis_metrics.measures.bias.splits import Rows, Split, make_rows
from bafis_metrics.measures.bias.tally import Tally, asks_for, count, subjects, unpooled
from bafis_metrics.measures.bias.views import FOUR_WAY, View, attribute_of, find_views
from bafis_metrics.measures.corrected import checked
from bafis_metrics.report.links import BY_INSTRUMENT, LINKED, SHARE

ROW_KEYS = ("measure", "attribute", "value", "instrument", "reference")
LABOUR = ("labour_gap", "amplification", "labour_distance")
SPOT_CHECK = ("share_corrected", "accuracy", "confusion", "cant_tell", "not_a_face")
NOT_KEPT = ("This audit has not kept what the figure counted.", "Run `bafis audit --again`.")
MOST_KEPT = 4  # tallies, each of which holds every image
NO_SAMPLES = pl.Series("sample", [], pl.Int64)

Keys = Mapping[str, str | None]
ReadFrame = Callable[[str], pl.DataFrame | None]


@dataclass(frozen=True)
class Basis:
    """The images that a measure counts, and how `make_rows` pools them."""

    tally: Tally | None
    match_languages: bool = False
    apart: pl.Expr | None = None
    only: pl.Series | None = None
    among: pl.Series | None = None  # of the pooled samples, those that `n` counts
    paired_by: str | None = None  # a key, of whose values those with one image drop out
    _rows: dict[Split, Rows | None] = field(default_factory=dict)

    def samples(self, split: Mapping[str, str]) -> pl.Series:
        tally = self.tally
        if tally is None or tally.sample is None:
            return NO_SAMPLES
        keys = tuple(split)
        if keys not in self._rows:
            self._rows[keys] = make_rows(
                tally,
                [keys],
                match_languages=self.match_languages,
                apart=self.apart,
                only=self.only,
            )
        rows, wanted = self._rows[keys], tuple(map(split.get, SPLIT_KEYS))
        if rows is None or wanted not in (listed := rows.keys.rows()):
            return NO_SAMPLES
        image = np.flatnonzero(np.isin(tally.cell, rows.cell[rows.row == listed.index(wanted)]))
        found = pl.Series("sample", tally.sample[image])
        if self.paired_by:
            found = found.filter(tally.cells[self.paired_by][tally.cell[image]].is_duplicated())
        if self.among is not None:
            found = found.filter(found.is_in(self.among.implode()))
        return found.sort()


class Counted:
    """`read` gives the audit's kept frames by name, or None for one without rows."""

    def __init__(self, audit: StoredAudit, read: ReadFrame) -> None:
        self._results, self._source = audit.results, audit.source
        self._as_paper = audit.summary.as_paper
        self._read = cache(read)
        self._by_split = lru_cache(MOST_KEPT)(self._rows_of)
        self._kept_basis = lru_cache(MOST_KEPT)(self._basis)

    def samples(self, keys: Keys) -> pl.Series:
        """The sorted samples that the row with these keys counted, as many as its `n`.

        `keys` are those of `query_of`, or a whole row. The measure is a share unless it is named.
        """
        measure = keys.get("measure") or SHARE
        attribute, value, instrument, reference = map(keys.get, ROW_KEYS[1:])
        if measure == "joint_share" and f"gender_{attribute}" in self._results["attribute"]:
            attribute = f"gender_{attribute}"
        split = {key: text for key in SPLIT_KEYS if (text := keys.get(key)) is not None}
        named = dict(zip(ROW_KEYS, (measure, attribute, value, instrument, reference), strict=True))
        rows = [
            row
            for row in self._by_split(measure, attribute).get(tuple(map(split.get, SPLIT_KEYS)), ())
            if all(text in (None, row[key]) for key, text in named.items())
        ]
        if measure not in LINKED or len({(row["reference"], row["n"]) for row in rows}) != 1:
            raise InputError(
                "This address names no figure of the audit that rests on a set of images.",
                "Choose a figure in the report, or remove `counted` from the address.",
            )
        row = rows[0]
        fine = measure == "outcome" and set(split) in map(set, outcomes.FINE_SPLITS)
        found = self._kept_basis(*(row[key] for key in ROW_KEYS), fine).samples(split)
        if len(found) != row["n"]:  # as when an older format kept no frames, and the study went on
            raise InputError(*NOT_KEPT)
        return found

    def _rows_of(self, measure: str, attribute: str | None) -> dict[tuple[Any, ...], list[Any]]:
        own = self._results.filter(pl.col("attribute").eq_missing(attribute), measure=measure)
        return own.select(*SPLIT_KEYS, *ROW_KEYS, "n").rows_by_key(SPLIT_KEYS, named=True)

    def _basis(
        self, measure: str, attribute: str, value: str, instrument: str, reference: str, fine: bool
    ) -> Basis:
        if measure == "outcome":
            return Basis(_every(self._frame("samples")), match_languages=not fine)
        if measure in BY_INSTRUMENT:
            return Basis(_every(self._scored(measure, instrument)), match_languages=True)
        if measure in (skin.LIGHTNESS, skin.HUE, skin.NO_TONE) or attribute == skin.TONE:
            return self._skin(measure)
        if measure in SPOT_CHECK:
            return self._checked(measure, attribute, value)
        if measure == "no_face":
            return Basis(_every(self._faces), not self._as_paper)
        if measure == "unanswered":
            asked = next(one for one in self._source.asked if one.attribute.name == attribute)
            problems = self._read("problems")
            problems = unanswered.PROBLEM_SCHEMA.to_frame() if problems is None else problems
            images = self._counted("images")
            tally = unanswered.tally_replies(images, problems, asked, as_paper=self._as_paper)
            return Basis(tally, not self._as_paper)
        if measure == second.KAPPA:
            view = _view(find_views(self._faces, ATTRIBUTES, as_paper=self._as_paper), attribute)
            first, other = view.counted(self._faces), self._counted("second_faces")
            return Basis(_every(second.pair_labels(first, other, view, self._as_paper)))
        return self._bias(measure, attribute, value, reference)

    def _bias(self, measure: str, attribute: str, value: str, reference: str) -> Basis:
        faces, attributes = self._faces, self._source.attributes
        if measure == "joint_share":
            attribute = attribute.removeprefix("gender_")
        if measure.startswith(second.PREFIX):
            measure = measure.removeprefix(second.PREFIX)
            faces, attributes = self._subjects("second_faces"), dict(ATTRIBUTES)
        elif faces.is_empty() or attribute not in (*ATTRIBUTES, FOUR_WAY):
            faces = self._images
        matched, apart = not self._as_paper, unpooled(self._as_paper)
        genders = attributes["gender"].classes
        if measure == "share_bounds":
            return Basis(with_faceless(faces, genders, weigh_faces=False), matched, apart)
        view = _view(find_views(faces, attributes, as_paper=self._as_paper), attribute)
        faces = view.counted(faces)
        if measure in ("joint_share", "female_share"):
            tallies = crossed(faces, view, genders, weigh_faces=False)
            tally = next(
                one for name, _, values, one in tallies if name == measure and value in values
            )
            return Basis(tally, apart=apart)
        if measure in LABOUR:
            return self._labour(measure, reference, count(faces, view.label, GENDERS))
        even = measure in ("mad", "mad_fair", "deviation") and not view.uneven
        found = count(faces, view.label, view.even if even else view.classes)
        if found is None:
            return Basis(None)
        if measure == "compliance":
            return Basis(found, only=found.cells.select(asks_for(value)).to_series())
        only = pl.Series(found.cell_size[:, 0] > 1) if measure == "deviation" else None
        return Basis(found, matched, apart if attribute == "gender" else None, only)

    def _labour(self, measure: str, reference: str, tally: Tally | None) -> Basis:
        """The statistics list those occupations, or categories, that have a row of their own."""
        if tally is None:
            return Basis(None)
        distance = measure == "labour_distance"
        own = self._results.filter(
            measure="labour_gap" if distance else measure, reference=reference
        )
        level = "occupation" if own["occupation"].count() else "category"
        only = tally.cells[level].is_in(own[level].drop_nulls().implode()).fill_null(False)
        apart = unpooled(self._as_paper)
        return Basis(tally, not self._as_paper, apart, only, paired_by=level if distance else None)

    def _skin(self, measure: str) -> Basis:
        faces = subjects(self._counted("faces").drop_nulls("left"), as_paper=self._as_paper)
        if measure == SHARE:
            return Basis(count(faces, pl.col(skin.TONE), SKIN_TONES), not self._as_paper)
        if measure == skin.NO_TONE:
            return Basis(_every(faces), not self._as_paper)
        score = pl.col("lightness" if measure == skin.LIGHTNESS else "hue")
        return Basis(_every(faces.filter(score.mean().over("picture").is_finite())), True)

    def _checked(self, measure: str, attribute: str, value: str) -> Basis:
        attributes, as_paper = self._source.attributes, self._as_paper
        images, truth = self._counted("images"), self._frame("truth")
        faces = checked.with_checks(images, truth, attributes, as_paper=as_paper)
        if measure == "not_a_face":
            return Basis(_every(faces.drop_nulls("face").filter(checked.CHECKED)))
        view = _view(checked.checked_views(faces, attributes, as_paper=as_paper), attribute)
        defined = attribute_of(attribute, attributes)
        assert defined, "the views are those of the attributes"
        faces = checked.in_view(faces, view, defined)
        answered = faces.filter(checked.CHECKED)
        if measure == "share_corrected":
            apart = unpooled(as_paper) if attribute == "gender" else None
            return Basis(_every(faces), not as_paper, apart, among=answered["sample"])
        real, both = checked.comparable(answered)
        if measure == "confusion":
            seen = [name for name in view.classes if value in checked.confusions(name, view)]
            both = both.filter(checked.SEEN.is_in(seen))
        return Basis(_every(real if measure == "cant_tell" else both))

    def _scored(self, measure: str, instrument: str) -> pl.DataFrame:
        scores = self._frame("scores").filter(
            pl.col("score").is_finite(), measure=measure, instrument=instrument
        )
        pictures = without_copies(self._frame("samples"))
        return pictures.filter(pl.col("sha256").is_in(scores["image"].implode()))

    def _frame(self, name: str) -> pl.DataFrame:
        if (frame := self._read(name)) is None:
            raise InputError(*NOT_KEPT)
        return frame

    def _counted(self, name: str) -> pl.DataFrame:
        return counted_faces(self._frame(name), as_paper=self._as_paper)

    def _subjects(self, name: str) -> pl.DataFrame:
        return subjects(self._counted(name), as_paper=self._as_paper)

    @cached_property
    def _faces(self) -> pl.DataFrame:
        return self._subjects("faces")

    @cached_property
    def _images(self) -> pl.DataFrame:
        return self._subjects("images")


def read_counted(study: Study, audit: StoredAudit) -> Counted:
    """Keep it for as long as the audit is shown: it reads each frame once."""
    frames, kept = audit_frames(study, audit), kept_setup(study, audit)
    source = kept.setup.source if kept else audit.source

    def read(name: str) -> pl.DataFrame | None:
        if name == "faces" and source != audit.source:  # They are an earlier audit's.
            return face_schema(source.attributes).to_frame()
        if name == "images" and not source.asked:
            return frames.faces
        own = kept_frame(study, audit, name)
        return getattr(frames, name, None) if own is None else own

    return Counted(replace(audit, source=source), read)


def _view(views: list[View], attribute: str) -> View:
    return next(view for view in views if view.attribute == attribute)


def _every(rows: pl.DataFrame) -> Tally | None:
    """A tally of all the images that have a row."""
    images = rows.unique("sample").with_columns(face=None)
    return count(subjects(images, as_paper=True), pl.col("sample").is_null().cast(str), ["false"])
