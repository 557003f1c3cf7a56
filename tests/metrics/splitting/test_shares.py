import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bafis.core.attributes import ATTRIBUTES
from bafis.core.errors import InputError
from bafis.core.results import SPLIT_KEYS, split_by
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.bias.splits import ALL_SPLITS, BY_OCCUPATION_AND_GROUP
from bafis_metrics.measures.skin import measure_skin
from bafis_metrics.splitting.factors import with_factors
from bafis_metrics.splitting.shares import split_shares
from benchmarks import split_coverage
from benchmarks.simulated_faces import CLASSES, PAPER_FORMS, simulate_faces

FIGURES = ("estimate", "low", "high", "n")


@pytest.fixture(scope="module")
def faces():
    """With crowds, shared seeds, feminine prompts, a group that English lacks, and lost labels."""
    rng = np.random.default_rng(0)
    truth = {name: rng.dirichlet([0.5] * len(classes), (2, 4)) for name, classes in CLASSES.items()}
    faces = simulate_faces(rng, truth, images=4, forms=PAPER_FORMS[1:], seed_correlation=0.1)
    return faces.filter(pl.col("sample") % 11 > 0).with_columns(
        category=pl.col("occupation").str.tail(1).cast(int).mod(2).cast(str),
        gender=pl.when(pl.col("sample") % 7 > 0).then("gender"),
        age=pl.when(pl.col("sample") % 3 == 0).then("age"),  # as when people label a sample
        skin_tone=(pl.col("sample") % 3 + 8).cast(str),
        left=0.0,
        lightness=pl.col("sample") * 1.0,
        hue=pl.col("sample") * 1.0,
    )


def labelled(faces, as_paper=False, **metadata):
    samples = faces.filter(face=0)
    instruments = dict.fromkeys([*ATTRIBUTES, "skin_tone"], "dice")
    columns = samples.select("sample", **metadata)
    return with_factors(samples, faces, columns, ATTRIBUTES, instruments, as_paper=as_paper)


def table(labels, attribute, by, where=(), **options):
    factors = [labels.factor(name) for name in by]
    filters = labels.filters(where)
    return split_shares(
        labels.faces, labels.attribute(attribute), factors, filters, **options
    ).frame


def assert_same(found, stored, keys):
    found, stored = (f.select(*keys, "value", *FIGURES).sort(pl.all()) for f in (found, stored))
    assert len(stored)
    assert_frame_equal(found, stored, rel_tol=1e-9, abs_tol=1e-12)


@pytest.mark.parametrize(("as_paper", "generalise"), [(False, False), (False, True), (True, False)])
def test_every_share_of_an_audit_comes_out_again(faces, as_paper, generalise):
    options = {"as_paper": as_paper, "generalise": generalise}
    stored = pl.concat(
        [
            measure_bias(faces, instrument="dice", **options).results,
            measure_skin(faces, detector="dice", **options).results,
        ]
    ).filter(measure="share")
    labels, compared = labelled(faces, as_paper), 0
    for (attribute,), rows in stored.group_by("attribute"):
        for keys in (*ALL_SPLITS, BY_OCCUPATION_AND_GROUP):
            if len(own := split_by(rows, *keys)):
                assert_same(table(labels, attribute, keys, **options), own, keys)
                compared += len(own)
    assert compared == len(stored)


@pytest.mark.parametrize(
    ("key", "value"), [("language", "de"), ("group", "neutral"), ("group", "direct_feminine")]
)
def test_a_filter_picks_the_audits_row(faces, key, value):
    stored = measure_bias(faces, instrument="dice").results
    rows = split_by(stored, "model", key).filter(
        measure="share", attribute="gender", **{key: value}
    )
    assert_same(table(labelled(faces), "gender", ["model"], [(key, value)]), rows, ["model"])


def test_gender_by_an_attribute_is_the_audits_female_share_and_never_narrower(faces):
    stored = measure_bias(faces, instrument="dice").results
    stored = stored.filter(measure="female_share", attribute="ethnicity")
    stored = stored.rename({"value": "ethnicity"})
    found = table(labelled(faces), "gender", ["model", "ethnicity"]).filter(value="female")
    both = found.join(stored, on=["model", "ethnicity"])
    assert len(both) == len(found) == len(stored)
    assert both["n"].equals(both["n_right"])
    assert both["estimate"].to_list() == pytest.approx(both["estimate_right"].to_list())
    assert (both["low"] <= both["low_right"] + 1e-12).all()
    assert (both["high"] >= both["high_right"] - 1e-12).all()


def test_numbers_sort_and_match_as_numbers(faces):
    values = pl.lit(pl.Series(["75", "7.5", "1000", "-1", "1", "last"]))
    labels = labelled(faces, guidance=values.gather(pl.col("sample") % 6))
    found = table(labels, "gender", ["guidance"])["guidance"].unique(maintain_order=True)
    assert found.to_list() == ["-1", "1", "7.5", "75", "1000", "last"]
    assert [labels.factor("Guidance").value(text) for text in ("7.50", "1e3")] == ["7.5", "1000"]


@pytest.mark.parametrize(
    ("name", "factor", "column"),
    [("face", "face", "face"), ("n", "n", "by.n"), ("age", "metadata_age", "metadata_age")],
)
def test_a_metadata_column_may_have_any_name(faces, name, factor, column):
    labels = labelled(faces, **{name: pl.lit("x")})
    found = table(labels, "age", [factor])
    assert set(found[column]) == {"x"}
    assert_same(found, table(labels, "age", []), [])


def test_too_many_cells_are_refused(faces, monkeypatch):
    monkeypatch.setattr("bafis_metrics.splitting.shares.MOST_CELLS", 100)
    with pytest.raises(InputError, match=r"has \d+ cells.*at most 100"):
        table(labelled(faces), "age", SPLIT_KEYS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [s for s in split_coverage.SETTINGS if s.name == "polarised" or (s.crowds and s.images == 20)],
    ids=lambda s: f"{s.name} {s.occupations}",
)
def test_intervals_cover(setting):
    labels = split_coverage.simulate(setting, 200)
    assert min(split_coverage.coverage(labels, split) for split in split_coverage.SPLITS) >= 0.93


@pytest.mark.slow
def test_a_filter_on_an_attribute_needs_its_allowance():
    labels = split_coverage.simulate(split_coverage.Setting("", 151, 4, narrow=True), 400)
    covered = [split_coverage.coverage(labels, "`--where`", as_fixed=f) for f in (True, False)]
    assert covered[0] < 0.93 <= covered[1]
