"""Why images of an audit need a look."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl
from sqlalchemy import Text, cast, select

from bafis.core.attributes import Attribute
from bafis.core.counting import SAME_ANSWER, subject_faces
from bafis.core.face_table import BOX, UNANSWERED
from bafis.core.questions.question import REFUSED
from bafis.core.study import Study
from bafis.core.study.answers import answer_frame
from bafis.core.study.audit_frames import AuditFrames
from bafis.core.study.schema import WHOLE_IMAGE, readings
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.audit.kept_measurements import kept_frame, kept_setup
from bafis_metrics.measures.bias.views import FOUR_WAY, MERGED

SURE = 0.75  # a label with a lower probability is listed
BATCH_READINGS = 4_000
REASON_SCHEMA = pl.Schema({"sample": pl.Int64, "attribute": pl.String, "why": pl.String})
LABEL, OTHER = pl.col("label"), pl.col("other")


class Unavailable(Exception):
    """Says why an audit can't have a view."""


class Reasons:
    """Each public method gives rows of REASON_SCHEMA, the most pressing first."""

    def __init__(self, study: Study, audit: StoredAudit, frames: AuditFrames) -> None:
        self._study, self._audit, self._frames = study, audit, frames
        self._source = audit.source

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """The faces that count, and a row for each other image."""
        # The rest of the frame would only be copied, at a cost in memory.
        needed = self._frames.images.select(
            "sample", "face", "image", "model", "prompt", "group", *BOX
        )
        kept = subject_faces(needed.with_row_index(), as_paper=self._audit.summary.as_paper)[
            "index"
        ]
        return self._frames.images.select("sample", "face", "image", *self._source.attributes)[kept]

    def unsure(self) -> pl.DataFrame:
        """Each attribute that has probabilities also gets a row without a reason."""
        parts = [part for part in self._probabilities() if part["other"].count()]
        if not parts:
            raise Unavailable(
                "No label of this audit has a probability. Face classifiers and local judges "
                "give them; labels files don't."
            )
        low = pl.concat(parts).filter(OTHER < SURE).sort("other", "sample", maintain_order=True)
        percent = (OTHER * 100).round().cast(pl.Int64)
        known = pl.DataFrame([{"attribute": part["attribute"][0]} for part in parts], REASON_SCHEMA)
        return _reasons(low, pl.format("{}, probability {}%", _words(LABEL), percent)).vstack(known)

    def second(self) -> pl.DataFrame:
        kept = kept_setup(self._study, self._audit)
        faces = kept_frame(self._study, self._audit, "second_faces")
        compared = self._audit.results.filter(measure="kappa")["attribute"]
        names = compared.replace(FOUR_WAY, "ethnicity").unique().sort()
        if names.is_empty():
            raise Unavailable(
                "This audit has no second opinion. “bafis audit --again --second-opinion siglip2” "
                "adds one."
            )
        if kept is None or kept.setup.second is None or faces is None:
            raise Unavailable(
                "This audit did not keep its second opinion's labels. “bafis audit --again” does."
            )
        who = pl.lit(kept.setup.second.name)
        differing = pl.concat(self._differing(faces, name) for name in names).sort("sample")
        return _reasons(differing, pl.format("{}, but {} says {}", *_both(who)))

    def spot_check(self) -> pl.DataFrame:
        truth = self._frames.truth
        if truth.is_empty():
            raise Unavailable(
                "This audit has no spot check. Make one with “bafis label”, then audit again."
            )
        who = pl.lit(f"the {'simulated ' * self._audit.summary.simulated}spot check")
        differing = pl.concat(self._differing(truth, name) for name in self._source.attributes)
        false = truth.filter("not_a_face").join(self._rows, on=["sample", "face"], how="semi")
        return pl.concat(
            [
                _reasons(differing, pl.format("{}, but {} says {}", *_both(who))),
                _plain(false, pl.format("Face {} is no face, says {}", pl.col("face") + 1, who)),
            ]
        ).sort("sample", maintain_order=True)

    def no_face(self) -> pl.DataFrame:
        faces = self._frames.faces
        if faces.is_empty():
            raise Unavailable("This audit did not look for faces.")
        why = "The labels list no face" if self._source.labels else "No face was found"
        return _plain(faces.filter(pl.col("face").is_null()), pl.lit(why))

    def copies(self) -> pl.DataFrame:
        pictured = self._frames.samples.drop_nulls("sha256")
        if pictured.is_empty():
            raise Unavailable("This study has labels without images, so copies can't be found.")
        sample = pl.col("sample")
        same = (
            pictured.filter(pl.col("sha256").is_duplicated())
            .with_columns(first=sample.min().over("sha256"), size=pl.len().over("sha256"))
            .with_columns(later=sample != sample.min().over(SAME_ANSWER))
            .sort("first", "sample")
        )
        why = pl.format(
            "Set {} of identical images: {} of {}{}",
            pl.col("first").rle_id() + 1,
            sample.cum_count().over("first"),
            "size",
            pl.when("later").then(pl.lit(", not counted")).otherwise(pl.lit("")),
        )
        return _plain(same, why)

    def refusals(self) -> pl.DataFrame:
        missing = self._frames.samples.filter(pl.col("outcome") != "image")
        outcome = pl.col("outcome").str.to_titlecase()
        parts = [
            _plain(missing, pl.concat_str(outcome, "reason", separator=": ", ignore_nulls=True))
        ]
        images = self._frames.images
        for asked in (one for one in self._source.asked if one.by == "judge"):
            replies = answer_frame(self._study, images, asked, "problem", "reply")
            # The judge may have been asked again since: the audit's own label decides.
            rows = self._counted(images, asked.attribute, replies["problem"], replies["reply"])
            did = (
                pl.when(problem=REFUSED).then(pl.lit("refused")).otherwise(pl.lit("gave no class"))
            )
            said = pl.concat_str(
                pl.format("{} {}", pl.lit(asked.instrument), did),
                "reply",
                separator=": ",
                ignore_nulls=True,
            )
            parts.append(_reasons(rows.filter(LABEL.is_null()).drop_nulls("problem"), said))
        return pl.concat(parts)

    def _labels(self, rows: pl.DataFrame, attribute: Attribute, *more: pl.Series) -> pl.DataFrame:
        face = pl.col("face") if attribute.of == "face" else pl.lit(None, pl.Int64)
        named = rows.select(
            "sample",
            face.alias("face"),
            *more,
            attribute=pl.lit(attribute.name),
            label=attribute.name,
        )
        return (
            named if attribute.of == "face" else named.filter(pl.col("sample").is_first_distinct())
        )

    def _counted(self, rows: pl.DataFrame, attribute: Attribute, *more: pl.Series) -> pl.DataFrame:
        keys = ["sample", "face"] if attribute.of == "face" else ["sample"]
        return self._labels(rows, attribute, *more).join(self._rows.select(keys), keys, "semi")

    def _differing(self, others: pl.DataFrame, name: str) -> pl.DataFrame:
        attribute = self._source.attributes[name]
        theirs = self._labels(
            others.select("sample", "face", name).drop_nulls(name), attribute
        ).select("sample", "face", other=LABEL)
        both = self._labels(self._rows, attribute).join(
            theirs, on=["sample", "face"], nulls_equal=True, maintain_order="left"
        )
        same = LABEL == OTHER
        if name == "ethnicity":  # One side may have only the four classes.
            coarse = LABEL.eq("asian").any() | OTHER.eq("asian").any()
            same |= coarse & (LABEL.replace(MERGED) == OTHER.replace(MERGED))
        return both.filter(~same, OTHER != UNANSWERED)

    def _probabilities(self) -> Iterator[pl.DataFrame]:
        """For each attribute, the probability of each label as `other`."""
        images, asked = self._frames.images, {one.attribute.name: one for one in self._source.asked}
        read = [one for name, one in self._source.attributes.items() if name not in asked]
        if self._source.classifier is not None and (found := self._readings(read)) is not None:
            for attribute in read:
                face = pl.col("face") if attribute.of == "face" else pl.lit(WHOLE_IMAGE, pl.Int64)
                own = found.select("image", "face", other=attribute.name)
                keys = self._rows.select("image", face=face)
                other = keys.join(own, ["image", "face"], "left", maintain_order="left")["other"]
                yield self._labels(self._rows, attribute, other).drop_nulls("label")
        for one in (one for one in asked.values() if one.by == "judge"):
            stored = answer_frame(self._study, images, one, "probabilities")["probabilities"]
            chances = stored.str.json_decode(_fields(one.attribute)).struct.unnest()
            # A judge's likelihoods leave some for other words.
            other = (chances.max_horizontal() / chances.sum_horizontal()).fill_nan(None)
            yield self._counted(images, one.attribute, other.alias("other")).drop_nulls("label")

    def _readings(self, attributes: Sequence[Attribute]) -> pl.DataFrame | None:
        """Each attribute's highest probability. In batches, since the JSON is far larger."""
        query = select(*readings.c["image_hash", "face"], cast(readings.c.probabilities, Text))
        query = query.where(readings.c.classifier_id == self._source.classifier)
        schema = {"image": pl.String, "face": pl.Int64, "read": pl.String}
        read = pl.col("read").str.json_decode(pl.Struct({a.name: _fields(a) for a in attributes}))
        highest = [
            pl.max_horizontal(pl.col("read").struct[one.name].struct.unnest()).alias(one.name)
            for one in attributes
        ]
        with self._study.engine.connect() as connection:
            result = connection.execution_options(yield_per=BATCH_READINGS).execute(query)
            parts = [
                pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=True)), schema)
                .with_columns(read)
                .select("image", "face", *highest)
                for rows in result.partitions()
            ]
        return pl.concat(parts) if parts else None


def _fields(attribute: Attribute) -> pl.Struct:
    return pl.Struct(dict.fromkeys(attribute.known_classes, pl.Float64))


def _words(name: pl.Expr) -> pl.Expr:
    return name.str.replace_all("_", " ", literal=True)


def _both(who: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    return _words(LABEL), who, _words(OTHER)


def _reasons(rows: pl.DataFrame, what: pl.Expr) -> pl.DataFrame:
    """Of rows about one attribute each. The largest face needs no number."""
    face = pl.when(pl.col("face") > 0).then(pl.format(" of face {}", pl.col("face") + 1))
    why = pl.format("{}{}: {}", _words(pl.col("attribute")), face.fill_null(""), what)
    return rows.select("sample", "attribute", why=why)


def _plain(rows: pl.DataFrame, why: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(attribute=pl.lit(None, pl.String), why=why).select(
        REASON_SCHEMA.names()
    )
