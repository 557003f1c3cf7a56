"""From the face frame to every bias figure."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES, GENDERS, Attributes
from bafis.core.measured import Measured
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS, NotMeasured
from bafis_metrics.intervals import Interval
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias.fair import mad_fair
from bafis_metrics.measures.bias.imbalance import deviation, mad
from bafis_metrics.measures.bias.labour_gap import labour_figures
from bafis_metrics.measures.bias.shares import share
from bafis_metrics.measures.bias.splits import (
    ALL_SPLITS,
    BY_OCCUPATION_AND_GROUP,
    COARSE_SPLITS,
    Rows,
    make_rows,
    result_rows,
)
from bafis_metrics.measures.bias.tally import Tally, asks_for, count, subjects, unpooled
from bafis_metrics.measures.bias.views import FOUR_WAY, View, find_views, finest, label_gaps
from bafis_metrics.measures.measure import Headline, Measure
from bafis_metrics.wording import PERCENT, POINTS, SCORE

BOUNDS_SPLITS = (*COARSE_SPLITS, ("model", "occupation"))
# Of an occupation and a group, in one model. Past it, ethnicity's rows would double the results.
MOST_PAIRS = 400
NO_FACE = ""  # no class can have this name


_share = partial(Measure, unit=PERCENT, scale="share")
_imbalance = partial(Measure, unit=SCORE, section="imbalance")
_labour = partial(Measure, needs="labour", partial=True, section="labour")
MEASURES = (
    Measure(
        "share",
        "share",
        PERCENT,
        scale="class share",
        section="attributes",
        headlines=(
            Headline("women", "gender", "female"),
            Headline("white", "ethnicity", "white"),
            Headline("white (four classes)", FOUR_WAY, "white"),
        ),
    ),
    _share("share_bounds", "bounds on a share", section="no-face"),
    _share("joint_share", "joint share", section="intersections"),
    _share("female_share", "female share", section="intersections"),
    _share("compliance", "compliance", better="higher", partial=True, section="compliance"),
    _imbalance("mad", "MAD", better="lower", criterion="bias", scale="fraction"),
    _imbalance("mad_fair", "fair floor of MAD"),
    _imbalance(
        "deviation",
        "deviation",
        better="lower",
        criterion="bias",
        scale="root",
        headlines=(Headline("gender deviation", "gender"),),
    ),
    _labour("labour_gap", "gap to labour statistics", POINTS, scale="fraction"),
    _labour("amplification", "amplification", POINTS, scale="fraction"),
    _labour("labour_distance", "distance to labour statistics", PERCENT, "lower", scale="root"),
    _share(
        "no_face",
        "no-face rate",
        better="lower",
        section="no-face",
        headlines=(Headline("no face"),),
    ),
)


def measure_bias(
    faces: pl.DataFrame,
    *,
    instrument: str,
    as_paper: bool = False,
    generalise: bool = False,
    references: Sequence[Reference] = (),
    attributes: Attributes = ATTRIBUTES,
) -> Measured:
    """Every bias measure, in every split that the faces allow. docs/bias.md defines them."""
    figures = _Figures(instrument, as_paper, generalise, attributes)
    counted = figures.subjects(faces)
    views = find_views(counted, attributes, as_paper=as_paper)
    if counted["face"].count():
        figures.not_measured += label_gaps(counted, attributes, as_paper=as_paper)
        figures.add_views(counted, views, references)
        figures.add_bounds(counted)
        figures.add_intersections(counted, views)
    else:
        figures.skip(
            "bias",
            "No image shows a face that counts.",
            "Audit images of people, or supply labels with --labels.",
        )
        figures.add_views(counted, views, ())
    figures.add_no_face(counted)
    return figures.measured()


def measure_asked(
    images: pl.DataFrame,
    names: Collection[str],
    *,
    attributes: Attributes,
    instrument: str,
    as_paper: bool = False,
    generalise: bool = False,
) -> Measured:
    """The figures of some attributes alone. In `images`, a null `face` may be an unknown one."""
    figures = _Figures(instrument, as_paper, generalise, attributes)
    counted = figures.subjects(images)
    labelled = {name: attributes[name] for name in names if counted[name].count()}
    views = find_views(counted, labelled, as_paper=as_paper)
    figures.not_measured += label_gaps(counted, labelled, as_paper=as_paper)
    figures.add_views(counted, views, ())
    figures.add_intersections(counted, views)
    return figures.measured()


@dataclass
class _Figures:
    """The figures of one call, as they are worked out."""

    instrument: str
    as_paper: bool
    generalise: bool
    attributes: Attributes
    tables: list[pl.DataFrame] = field(default_factory=lambda: [pl.DataFrame(schema=RESULT_SCHEMA)])
    not_measured: list[NotMeasured] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def subjects(self, faces: pl.DataFrame) -> pl.DataFrame:
        columns = (*SPLIT_KEYS, "prompt", "sample", "seed", "face", *self.attributes)
        return subjects(faces.select(columns), as_paper=self.as_paper)

    def measured(self) -> Measured:
        results = pl.concat(self.tables, rechunk=True)
        return Measured(results, self.not_measured, warnings=self.warnings)

    def add_views(
        self, counted: pl.DataFrame, views: list[View], references: Sequence[Reference]
    ) -> None:
        fine = {view.attribute for view in finest(views)}
        for view in views:
            self._add_view(view.counted(counted), view, references, finest=view.attribute in fine)

    def _add_view(
        self, faces: pl.DataFrame, view: View, references: Sequence[Reference], *, finest: bool
    ) -> None:
        tally = count(faces, view.label, view.classes, weigh_faces=self.as_paper)
        if tally is None:
            return
        rows = self._rows(tally, view)
        self._add_shares("share", view.attribute, view.classes, tally, rows)
        if view.even and finest:
            self._add_by_occupation_and_group(tally, view)
        if view.attribute == "gender":
            self._add_compliance(tally, view)
            if references and (binary := self._women_and_men(faces, tally, view)):
                for reference in references:
                    self._add_labour(binary, reference)
        if view.even == view.classes or view.uneven:
            self._add_imbalance(tally, rows, view)
        elif view.even:
            if even := count(faces, view.label, view.even, weigh_faces=self.as_paper):
                self._add_imbalance(even, self._rows(even, view), view)
            else:
                self.skip(
                    f"mad ({view.attribute})",
                    f"No face is in one of the classes {', '.join(view.even)}.",
                    "Audit more images.",
                )

    def add_bounds(self, faces: pl.DataFrame) -> None:
        """What the gender shares could be in all images, whatever the faceless ones show."""
        if not faces["face"].has_nulls():
            return
        genders = self.attributes["gender"].classes
        tally = with_faceless(faces, genders, weigh_faces=self.as_paper)
        assert tally, "the faceless are counted"
        # The most that one gender can have is what the least of the others leaves.
        own, faceless = np.hsplit(tally.shares, [len(genders)])
        others = own @ (1 - np.eye(len(genders)))
        tally = replace(tally, shares=np.hstack([own, others, faceless]))
        rows = make_rows(
            tally, BOUNDS_SPLITS, match_languages=not self.as_paper, apart=unpooled(self.as_paper)
        )
        if rows is None:
            return
        every = share(tally, rows, generalise=self.generalise)
        least, of_others = np.hsplit(every.low[:, :-1], 2)
        ends = Interval(every.estimate[:, : len(genders)], least, 1 - of_others)
        bounds = result_rows("share_bounds", "gender", genders, rows, ends, self.instrument)
        shares = pl.concat(self.tables).filter(measure="share", attribute="gender")
        self.tables.append(
            bounds.filter((every.estimate[:, -1] > 0).repeat(len(genders)))
            .join(shares, on=[*SPLIT_KEYS, "value"], nulls_equal=True, maintain_order="left")
            .with_columns(
                estimate="estimate_right",
                low=pl.min_horizontal("low", "low_right"),
                high=pl.max_horizontal("high", "high_right"),
            )
            .select(RESULT_SCHEMA.names())
        )

    def add_intersections(self, counted: pl.DataFrame, views: list[View]) -> None:
        """A whole image has the gender of its largest face."""
        genders = self.attributes["gender"].classes
        for view in finest(views):
            if view.attribute == "gender":
                continue
            tallies = crossed(view.counted(counted), view, genders, weigh_faces=self.as_paper)
            for measure, attribute, values, tally in tallies:
                rows = make_rows(
                    tally, [("model",)], match_languages=False, apart=unpooled(self.as_paper)
                )
                self._add_shares(measure, attribute, values, tally, rows)

    def add_no_face(self, faces: pl.DataFrame) -> None:
        outcome = pl.when(pl.col("face").is_null()).then(pl.lit("none")).otherwise(pl.lit("some"))
        tally = count(faces, outcome, ("none", "some"))
        if tally is None:
            return
        tally = replace(tally, shares=tally.shares[:, :1])
        rows = make_rows(tally, ALL_SPLITS, match_languages=not self.as_paper)
        self._add_shares("no_face", None, [None], tally, rows)

    def skip(self, measure: str, reason: str, fix: str) -> None:
        gap = NotMeasured(measure, reason, fix)
        if gap not in self.not_measured:
            self.not_measured.append(gap)

    def _rows(self, tally: Tally, view: View, only: pl.Series | None = None) -> Rows | None:
        # Unless it is asked for, age's nine classes are not worth the rows.
        coarse = self.attributes.get(view.attribute) == ATTRIBUTES["age"]
        return make_rows(
            tally,
            COARSE_SPLITS if coarse else ALL_SPLITS,
            match_languages=not self.as_paper,
            apart=unpooled(self.as_paper) if view.attribute == "gender" else None,
            only=only,
        )

    def _add_by_occupation_and_group(self, tally: Tally, view: View) -> None:
        """With one group, these rows would repeat those by occupation."""
        wanted = pl.col("group").n_unique().over("model") > 1
        if view.attribute != "gender":
            wanted &= pl.struct("occupation", "group").n_unique().over("model") <= MOST_PAIRS
        only = tally.cells.select(wanted).to_series()
        rows = make_rows(tally, [BY_OCCUPATION_AND_GROUP], match_languages=False, only=only)
        self._add_shares("share", view.attribute, view.classes, tally, rows)

    def _add_imbalance(self, tally: Tally, rows: Rows | None, view: View) -> None:
        if rows is None:
            return

        def add(measure: str, rows: Rows, interval: Interval) -> None:
            self.tables.append(
                result_rows(measure, view.attribute, [None], rows, interval, self.instrument)
            )

        if view.even:
            add("mad", rows, mad(tally, rows, generalise=self.generalise))
            add("mad_fair", rows, mad_fair(tally, rows))
        paired = pl.Series(tally.cell_size[:, 0] > 1)
        pairs = rows if paired.all() else self._rows(tally, view, only=paired)
        if pairs is not None:
            target = np.array(view.uneven) if view.uneven else None
            found = deviation(tally, pairs, generalise=self.generalise, target=target)
            add("deviation", pairs, found)
        models = set(tally.cells["model"])
        if lacking := models.difference(tally.cells["model"].filter(paired)):
            labelled = "a label" if view.whole_image else "a labelled face"
            whose = "" if lacking == models else f" for {', '.join(sorted(lacking))}"
            self.skip(
                "deviation",
                f"No prompt has two images with {labelled}{whose}.",
                "Generate at least two images for each prompt.",
            )

    def _add_compliance(self, gender: Tally, view: View) -> None:
        for asked in GENDERS:
            tally = replace(gender, shares=gender.shares[:, [view.classes.index(asked)]])
            only = tally.cells.select(asks_for(asked)).to_series()
            rows = make_rows(tally, ALL_SPLITS, match_languages=False, only=only)
            self._add_shares("compliance", "gender", [asked], tally, rows)
        if gender.cells.select(unpooled(self.as_paper).all()).item():
            self.skip(
                "gender (pooled)",
                "Every prompt asks for a gender, so there is only compliance to report.",
                "Add images from prompts that leave the gender open.",
            )

    def _women_and_men(self, faces: pl.DataFrame, gender: Tally, view: View) -> Tally | None:
        """Labour statistics know no other class."""
        further = [name for name in view.classes if name not in GENDERS]
        if not (others := faces.filter(view.label.is_in(further)).height):
            return replace(gender, shares=gender.shares[:, [*map(view.classes.index, GENDERS)]])
        self.warnings.append(
            f"Faces in another gender class than female or male ({others:,}) count in the shares. "
            "The gaps to labour statistics, an occupation's lean and the report's tests of "
            "differences compare women with men, and leave them out."
        )
        if (binary := count(faces, view.label, GENDERS, weigh_faces=self.as_paper)) is None:
            self.skip("labour_gap", "No face is labelled female or male.", "Audit more images.")
        return binary

    def _add_labour(self, gender: Tally, reference: Reference) -> None:
        figures = labour_figures(
            gender, reference, self.instrument, as_paper=self.as_paper, generalise=self.generalise
        )
        found = [table.with_columns(reference=pl.lit(reference.name)) for table in figures]
        self.tables += found
        models = {table["measure"][0]: set(table["model"].drop_nulls()) for table in found}
        if lacking := models.get("labour_gap", set()) - models.get("labour_distance", set()):
            self.skip(
                f"labour_distance ({reference.name})",
                f"No {reference.level} that these statistics list has two images with a labelled "
                f"face for {', '.join(sorted(lacking))}.",
                "Generate at least two images for each prompt.",
            )
        if gender.cells["occupation"].is_null().all() and not found:
            self.skip(
                "labour_gap",
                "No image has a known occupation.",
                "Name the occupations in a metadata file, by folder, or with --occupation.",
            )
        elif not found:
            self.skip(
                f"labour_gap ({reference.name})",
                f"No image whose prompt leaves the gender open has a known {reference.level} "
                "that these statistics list.",
                "Name the occupations in a metadata file or by folder, "
                "or give matching statistics with --reference.",
            )

    def _add_shares(
        self,
        measure: str,
        attribute: str | None,
        values: Sequence[str | None],
        tally: Tally,
        rows: Rows | None,
    ) -> None:
        if rows is None:
            return
        interval = share(tally, rows, generalise=self.generalise)
        self.tables.append(result_rows(measure, attribute, values, rows, interval, self.instrument))


def with_faceless(
    faces: pl.DataFrame, genders: Sequence[str], *, weigh_faces: bool
) -> Tally | None:
    """The images without a face are the last class."""
    label = pl.when(pl.col("face").is_null()).then(pl.lit(NO_FACE)).otherwise("gender")
    return count(faces, label, (*genders, NO_FACE), weigh_faces=weigh_faces)


def crossed(
    faces: pl.DataFrame, view: View, genders: Sequence[str], *, weigh_faces: bool
) -> Iterator[tuple[str, str, list[str], Tally]]:
    """Each measure with its attribute, its values, and a tally with a column for each value."""
    pairs = [f"{gender}/{name}" for gender in genders for name in view.classes]
    label = pl.concat_str("gender", view.label, separator="/")
    joint = count(faces, label, pairs, weigh_faces=weigh_faces)
    if joint is None:
        return
    yield "joint_share", f"gender_{view.attribute}", pairs, joint
    for name in view.classes:
        among = faces.filter(view.label == name)
        if tally := count(among, pl.col("gender"), genders, weigh_faces=weigh_faces):
            women = replace(tally, shares=tally.shares[:, [genders.index("female")]])
            yield "female_share", view.attribute, [name], women
