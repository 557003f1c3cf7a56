"""The recorded accuracy of instruments, and the line that audits make of it."""

from dataclasses import replace

import pytest

from bafis.core.instruments import find_card
from bafis.core.instruments.encoders import find_encoder
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.study.study import SIMULATION_RECORD
from bafis.core.suite import load_suite
from bafis.wiring import ports
from bafis_metrics import known_error
from bafis_metrics.audit.inputs import AuditInputs, supplied_labels
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.known_error import Accuracy, ModelCounts, classifier_error_line, recorded
from benchmarks import instrument_accuracy as benchmark
from tests.conftest import ROOT

UNMEASURED = "is unmeasured for this instrument."


def used(role, digest):
    return find_card(role, None).describe().model_copy(update={"digest": digest})


def made_up(detector, classifier, gender, women, race=(0, 0)):
    same = {"images": 20, "authors_women": (10, 20), "race": race, "race_of_three": race}
    models = {
        "a": ModelCounts(**same, gender=(20, 20), women=(11, 20)),
        "b": ModelCounts(**same, gender=gender, women=women),
    }
    return Accuracy(name="x", detector=detector, classifier=classifier, captions="", models=models)


def test_the_line_quotes_the_first_classifier_as_it_was_used(monkeypatch):
    figures = [made_up("d", "c", (10, 20), (6, 20)), made_up("", "c", (16, 20), (6, 10), (3, 5))]
    monkeypatch.setattr(known_error, "recorded", lambda: figures)
    detector, classifier = used("detector", "d"), used("attributes", "c")
    other = used("attributes", "other weights, of the same name")

    on_crops = classifier_error_line([detector, classifier, other])
    assert on_crops.startswith("The classifier's error is not in the intervals")
    assert all(
        part in on_crops for part in ("40 images", "75% of the time on gender,", "20 points")
    )
    whole = classifier_error_line([classifier, detector])
    assert all(part in whole for part in ("90% of the time", "60% on race", "10 points"))
    assert classifier_error_line([detector, other, classifier]).endswith(UNMEASURED)
    assert classifier_error_line([used("detector", "e"), classifier]).endswith(UNMEASURED)


def test_there_is_no_line_without_labels():
    encoder = replace(find_encoder("siglip2"), weights="1").describe()
    assert classifier_error_line([]) is None
    assert classifier_error_line([used("detector", "d"), encoder]) is None


def test_supplied_labels_have_their_own_line_and_simulated_ones_none(tmp_path):
    request = AuditRequest(tmp_path / "study")
    inputs = AuditInputs(load_suite(), [], None, [], labels="mine.csv")
    with open_study(request.study, create=True) as study:

        def line():
            read = supplied_labels(study, request, inputs, ports(Settings()), Progress())
            return classifier_error_line(read.instruments)

        assert line() == "Errors in the supplied labels are not in the intervals."
        study.write_record(SIMULATION_RECORD, [])
        assert line() is None


def test_the_docs_show_the_recorded_figures():
    assert benchmark.tables(recorded()) in (ROOT / "docs/instruments.md").read_text("utf-8")


def test_zero_shot_figures_are_those_of_todays_captions():
    assert {one.captions for one in recorded()} == {"", benchmark.CAPTIONS}


@pytest.mark.slow
def test_the_stand_ins_still_give_their_recorded_figures(shared, stand_ins, tmp_path):
    model = shared / "study" / "sdxl_turbo"
    with benchmark.imported(model, tmp_path / "study") as study:
        read = benchmark.with_cards(study, stand_ins)
        found = benchmark.accuracy(study, read, benchmark.authors_labels([model]))
    [known] = [one for one in recorded() if one.name == found.name]
    for field, counts in found.models[model.name]:
        # Another processor may round one doubtful face the other way.
        assert counts == pytest.approx(getattr(known.models[model.name], field), abs=1), field
    assert "agreed with people" in classifier_error_line(read.instruments)
