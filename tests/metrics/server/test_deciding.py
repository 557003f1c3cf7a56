"""Compare and Check, against the commands, on three simulated releases in three studies."""

import json
from contextlib import ExitStack

import pytest
from google.protobuf.json_format import MessageToDict

from bafis.rpc.v1 import metrics_pb2 as pb
from bafis_metrics.server import deciding
from tests.conftest import run_bafis, undrawn_charts
from tests.metrics.server.client import Code, Server, refusal
from tests.releases import MODEL, RULES, VERDICTS, release_rows, write_labels

pytestmark = pytest.mark.slow

GATE = RULES.read_text("utf-8")
LIMIT = '[[rule]]\nmeasure = "share"\nvalue = "female"\nby = "occupation"\nmin = 0.5\n'
ODD = "--x"  # the first release again, in the study of the third
EXIT_STATUS = {"pass": 0, "fail": 1}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {release: tmp_path_factory.mktemp(f"release-{release}") for release in (1, 2, 3)}

    def audit(folder, rows, name):
        labels = write_labels(folder / "labels.csv", rows)
        arguments = ("--labels", labels, "--measure", "bias", "--name", name)
        run_bafis("audit", "--study", "study", *arguments, cwd=folder)

    moved = [
        row | {"gender": "female"} if row["occupation"] == "job 5" else row
        for row in release_rows(3, "moved")
    ]
    with undrawn_charts():
        audit(made[1], release_rows(1), "only")
        audit(made[2], release_rows(2), "only")
        audit(made[3], release_rows(1, ODD), "earlier")
        audit(made[3], release_rows(1, ODD) + release_rows(3) + moved, "both")
    for release in (1, 2):
        run_bafis("bundle", "bundle.zip", "--study", "study", cwd=made[release])
    return made


@pytest.fixture(scope="module")
def servers(folders, stand_ins):
    with ExitStack() as stack:
        yield {n: stack.enter_context(Server(folders[n], stand_ins)) for n in VERDICTS}


def command(folder, *arguments, status=0):
    done = run_bafis(*arguments, "--study", "study", "--json", cwd=folder, status=status)
    return json.loads(done.stdout)


def fields(message):
    """As the commands' JSON has them, where an enum is a word."""
    plain = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    for name in {"verdict", "direction"} & plain.keys():
        if plain[name].isupper():
            plain[name] = plain[name].partition("_")[2].lower().replace("unspecified", "") or None
    return plain


def assert_same_rows(rows, expected):
    """So a field that a command gains has to be added to its message."""
    assert len(rows) == len(expected) > 0
    for row, wanted in zip(rows, expected, strict=True):
        assert {name: row.get(name) for name in wanted} == wanted


def assert_same_check(check, document):
    assert fields(check.summary)["verdict"] == document["verdict"]
    assert [fields(rule)["verdict"] for rule in check.rules] == [
        rule["verdict"] for rule in document["rules"]
    ]
    rows = [row | row["result"] | row.get("change", {}) for row in map(fields, check.figures)]
    assert_same_rows(rows, [row for rule in document["rules"] for row in rule["figures"]])


@pytest.mark.parametrize(("release", "verdict"), VERDICTS.items())
def test_a_release_is_gated_against_the_bundle_of_the_last(servers, folders, release, verdict):
    bundle = folders[release - 1] / "bundle.zip"
    check = servers[release].check(GATE, bundle.read_bytes(), models=[MODEL]).check
    assert fields(check.summary)["verdict"] == verdict
    arguments = ("check", RULES, "--model", MODEL, "--baseline", bundle)
    assert_same_check(check, command(folders[release], *arguments, status=EXIT_STATUS[verdict]))
    assert servers[release].leftovers() == []


def test_a_baseline_may_lie_in_the_same_or_another_audit(servers):
    same = servers[3].check(GATE, models=[MODEL], baseline={"model": ODD})
    other = servers[3].check(GATE, models=[MODEL], baseline={"audit": "earlier"})
    assert (same.audit.name, same.check.summary.verdict) == ("both", pb.VERDICT_FAIL)
    assert same.check.figures == other.check.figures
    assert same.check.figures[0].change.baseline == ODD


def test_limits_give_the_commands_verdicts_on_any_audit(servers, folders):
    (folders[3] / "limit.toml").write_text(LIMIT)
    check = servers[3].check(LIMIT, audit="earlier").check
    assert check.summary.models == [ODD]
    assert len({figure.verdict for figure in check.figures}) == 3
    assert_same_check(
        check, command(folders[3], "check", "limit.toml", "--audit", "earlier", status=1)
    )


def test_a_comparison_has_the_commands_figures(servers, folders):
    jobs = [f"job {number}" for number in range(5, 35)]
    where = [{"factor": "occupation", "values": jobs}]
    found = servers[3].compare(ODD, "moved", where=where).comparison
    flags = [word for job in jobs for word in ("--occupation", job)]
    document = command(folders[3], "compare", f"model={ODD}", "moved", *flags)
    assert_same_rows([*map(fields, found.differences)], document.pop("differences"))
    assert_same_rows([*map(fields, found.moved)], document.pop("occupations")["moved"])
    assert [gap.measure for gap in found.not_measured] == [
        gap["measure"] for gap in document.pop("not_measured")
    ]
    assert {one.factor: one.values for one in found.summary.filters} == document.pop("filters")
    assert_same_rows(
        [fields(found.summary) | {"schema": 1, "warnings": found.warnings}], [document]
    )
    assert found.summary.worse


def test_a_wrong_call_names_a_field_and_no_flag_or_path(servers, folders):
    server = servers[3]
    check, compare = server.check, server.compare
    bundle = (folders[2] / "bundle.zip").read_bytes()
    by_model = [{"factor": "model", "values": [MODEL]}]
    wrong = {
        "options.rules has no [[rule]]": lambda: check(""),
        "options.rules is not valid TOML": lambda: check(str(RULES)),
        "options.rules, rule 1": lambda: check(LIMIT.replace("occupation", "seed")),
        "options.baseline": lambda: check(GATE),
        "baseline_bundle": lambda: check(GATE, bundle[:-100]),
        "both a kept audit and a bundle": lambda: check(GATE, bundle, baseline={"audit": "both"}),
        "has no model '/": lambda: check(GATE, baseline={"model": str(folders[2] / "study")}),
        "options.audit and options.job_id": lambda: check(LIMIT, audit="both", job_id="1"),
        "'--xy'. Did you mean '--x'?": lambda: check(LIMIT, models=["--xy"]),
        "`a` or `b`": lambda: compare(MODEL, ""),
        f"Both sides are {ODD}.": lambda: compare(ODD, ODD),
        "`where` narrows": lambda: compare(MODEL, "occupation=job 1"),
        "Leave model out of `where`": lambda: compare(ODD, MODEL, where=by_model),
        "options.ask": lambda: compare("hat=yes", "hat=no"),
        "has no model": lambda: compare(ODD, MODEL, audit="earlier"),
        "`name`": lambda: server.submit([], name="a\nb"),
        "can't be named": lambda: server.submit([], name=" a"),
    }
    for words, call in wrong.items():
        details = refusal(Code.INVALID_ARGUMENT, call)
        assert words in details
        assert str(server.scratch) not in details
        assert str(server.study) not in details
    refusal(Code.NOT_FOUND, lambda: check(GATE, baseline={"job_id": "absent"}))
    refusal(Code.NOT_FOUND, lambda: compare(ODD, MODEL, audit="absent"))
    refusal(Code.ALREADY_EXISTS, lambda: server.submit([], name="both"))
    refusal(Code.RESOURCE_EXHAUSTED, lambda: check(LIMIT * (deciding.MOST_RULES + 1)))
    refusal(Code.RESOURCE_EXHAUSTED, lambda: check("#" * 100_001))
    assert server.leftovers() == []


def test_a_bundle_over_the_limit_is_refused_as_it_arrives(monkeypatch):
    monkeypatch.setattr(deciding, "BUNDLE_MEBIBYTES", 2)
    chunks = iter([pb.CheckRequest(baseline_bundle=bytes(2**20))] * 5)
    with pytest.raises(Exception, match="limit of 2 MiB"), deciding.spooled_bundle(chunks):
        pass
    assert len(list(chunks)) == 2
