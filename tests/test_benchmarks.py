import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as runner
from benchmarks.catalogue import BENCHMARKS, ROOT, Benchmark, Need

NOT_BENCHMARKS = {"__main__", "bare_insert"}  # the runner, and a server that `arena` starts


def run(*arguments):
    return CliRunner().invoke(runner.main, arguments)


def listed(*arguments):
    return {line.split()[0] for line in run("--list", *arguments).output.splitlines()}


def test_no_benchmark_is_left_out():
    files = (ROOT / "benchmarks").glob("*.py")
    programs = {file.stem for file in files if '__name__ == "__main__"' in file.read_text("utf-8")}
    assert listed() == programs - NOT_BENCHMARKS


def test_each_is_on_the_page_that_the_catalogue_names():
    for benchmark in BENCHMARKS:
        page = (ROOT / benchmark.page).read_text("utf-8")
        assert re.search(rf"benchmarks\.{benchmark.name}\b", page), benchmark.name


def test_they_are_chosen_by_name_or_kind():
    timings, simulations = listed("--only", "timings"), listed("--only", "simulations")
    assert "faces" in timings - simulations
    assert "check" in simulations - timings
    assert listed("faces", "check") == {"faces", "check"}
    assert run("--list", "nothing").exit_code == 2
    assert "Not among the timings: check." in run("--only", "timings", "check").output


@pytest.mark.slow
def test_one_that_fails_or_lacks_something_is_named_and_the_rest_run(monkeypatch, capfd):
    quick = Benchmark("kappa_coverage 1")
    lacking = replace(quick, needs=(Need("a GPU", lambda: False),))
    monkeypatch.setattr(runner, "BENCHMARKS", (lacking, Benchmark("broken"), quick))
    result = run()
    assert result.exit_code == 1
    assert "Not run. It needs a GPU." in result.output
    assert "No figures from: kappa_coverage 1 (not run), broken (failed)." in result.output
    assert "|" in capfd.readouterr().out
