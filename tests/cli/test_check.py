import json
import re
import shutil
from dataclasses import replace
from textwrap import dedent

import polars as pl
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import bafis as package
from bafis.cli.check import check as command
from bafis.cli.main import main
from bafis.core.results import RESULT_SCHEMA
from bafis.core.study import open_study, schema
from bafis.core.study.frames import sample_frame
from bafis.core.study.stored_audit import load_audit, write_audit
from bafis.core.summary import InstrumentUsed
from tests.conftest import ROOT

pytestmark = pytest.mark.slow

ODD = "<b>odd</b> | *x* [a](b) _y_ `z`"
# Women and men, for each occupation. The odd model's nurses show no face.
COUNTS = {
    "even": {"nurse": (100, 100), "electrician": (100, 100)},
    "skewed": {"nurse": (190, 10), "electrician": (130, 70)},
    ODD: {"nurse": (0, 0), "electrician": (2, 2)},
}
SHARE = 'measure = "share"\nattribute = "gender"\n'
WOMEN = SHARE + 'value = "female"\n'


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    rows = [
        (model, occupation, "en", "direct", 0 if gender else None, gender)
        for model, occupations in COUNTS.items()
        for occupation, (women, men) in occupations.items()
        for gender in ["female"] * women + ["male"] * men or [None]
    ]
    columns = ["model", "occupation", "language", "group", "face", "gender"]
    labels = pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
    labels.with_columns(file=pl.format("{}.png", pl.int_range(pl.len()))).write_csv(
        folder / "labels.csv"
    )
    package.audit(labels=folder / "labels.csv", study=folder / "study", measure=["bias"])
    return folder / "study"


@pytest.fixture
def check(audited, tmp_path):
    def run(rules, *options, status, study=audited):
        text = rules if "[[rule]]" in rules[:20] else f"[[rule]]\n{rules}"
        (tmp_path / "limits.toml").write_text(text, encoding="utf-8")
        arguments = ["check", tmp_path / "limits.toml", "--study", study, *options]
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in options else done.output

    return run


@pytest.fixture
def copy(audited, tmp_path):
    return shutil.copytree(audited, tmp_path / "copy")


@pytest.mark.parametrize(
    ("model", "status", "words"),
    [("even", 0, "Pass."), ("skewed", 1, "Fail."), (ODD, 3, "Too few images to tell.")],
)
def test_three_verdicts(check, model, status, words):
    assert words in check(WOMEN + "max = 0.6", "--model", model, status=status)


def test_the_terminal_names_the_instrument_once_and_says_what_would_decide(check):
    printed = check(WOMEN + "max = 0.9", status=3)
    assert printed.count("supplied labels (labels.csv)") == 1
    assert "Four times the images" in printed
    assert "Four times the images" not in check(WOMEN + "max = 0.6", status=1)


def test_images_that_a_split_leaves_out_are_counted(check, tmp_path):
    rows = (f"{n}.png,m,nurse,{'en' * (n > 2)},female" for n in range(9))
    labels, study = tmp_path / "labels.csv", tmp_path / "study"
    labels.write_text("\n".join(["file,model,occupation,language,gender", *rows]))
    package.audit(labels=labels, study=study, measure=["bias"])
    rule = WOMEN + "min = 0.1"
    words = "language is not known: 3 of 9 images"
    assert words in check(rule + '\nby = "language"', status=0, study=study)
    assert words not in check(rule, status=0, study=study)


def test_a_failure_outweighs_doubt_and_the_document_gives_each_figure(check):
    document = check(WOMEN + "max = 0.6", "--json", status=1)
    figures = {one["by"]["model"]: one for one in document["rules"][0]["figures"]}
    assert [figures[model]["verdict"] for model in COUNTS] == ["pass", "fail", "undecided"]
    assert [figures["skewed"][key] for key in ("estimate", "n", "max")] == [0.8, 400, 0.6]


@pytest.mark.parametrize(
    ("rule", "model", "status"),
    [
        ('target = "uniform"\nwithin = 0.1', "even", 0),
        ('target = "uniform"\nwithin = 0.1', "skewed", 1),
        ("target = { female = 0.8, male = 0.2 }\nwithin = 0.1", "skewed", 0),
        ("target = { Male = 0.2 }\nwithin = 0.1", "even", 1),
        ('value = "male"\ntarget = 0.2\nwithin = 0.1\nlanguage = "English"', "skewed", 0),
        ('target = "labour"\nreference = "us 2022"\nwithin = 0.15', "even", 0),
        ('target = "labour"\nwithin = 0.15\nby = "occupation"', "even", 1),
        ('target = "labour"\nwithin = 0.15\noccupation = "nurse"\nvalue = "male"', "even", 1),
    ],
)
def test_targets(check, rule, model, status):
    check(SHARE + rule, "--model", model, status=status)


def test_the_labour_target_is_the_real_share(check):
    rule = SHARE + 'target = "labour"\nreference = "US 2022"\nwithin = 0.1\noccupation = "nurse"'
    document = check(rule + '\nvalue = "male"', "--model", "skewed", "--json", status=0)
    (figure,) = document["rules"][0]["figures"]
    assert (figure["estimate"], figure["max"]) == pytest.approx((0.05, 1 - 0.879 + 0.1))


@pytest.mark.parametrize(
    ("rule", "model", "words"),
    [
        ('measure = "kid"', "even", "'kid' was not measured. Audit with --measure bias,quality"),
        ('measure = "second_mad"', "even", "--measure bias,second-opinion"),
        ('measure = "female_share"', "even", "'female_share' was not measured"),
        ('measure = "share_corrected"', "even", "run `bafis label`"),
        ('measure = "share"\nattribute = "age"', "even", "labels give no age"),
        (SHARE + 'occupation = ["nurse", "electrican"]', "even", "Did you mean 'electrician'"),
        (SHARE + 'by = ["occupation", "language"]', "even", "not split by"),
        (SHARE + 'model = "skewed"', "even", "none of the models"),
        (SHARE + 'by = "occupation"', ODD, "no figure for .* / nurse"),
        (SHARE + 'occupation = "nurse"', ODD, "no figure for"),
    ],
)
def test_what_was_not_measured_never_passes(check, rule, model, words):
    assert re.search(words, check(rule + "\nmax = 1", "--model", model, status=3))


def test_wrong_calls(check, tmp_path):
    assert "Did you mean 'share'" in check('measure = "shares"\nmax = 1', status=2)
    assert "Did you mean 'even'" in check(WOMEN + "max = 1", "--model", "evn", status=2)
    for measure in ("female_share", "accuracy", "kappa"):
        assert "Write 60% as 0.6" in check(f'measure = "{measure}"\nmax = 60', status=2)
    assert "no study" in check(WOMEN + "max = 1", status=2, study=tmp_path / "none")
    assert "Markdown" in check(WOMEN + "max = 1", "--out", tmp_path / "limits.toml", status=2)


def test_a_limit_on_mad_below_the_fair_floor_fails_only_an_unfair_model(check):
    rule = 'measure = "mad"\nmax = 0.01'
    assert "fair model has a MAD of 0.028, which is above" in check(rule, "--model=even", status=3)
    check(rule, "--model=skewed", status=1)


def test_an_audit_that_lacks_later_images_gives_no_verdict(check, copy):
    with open_study(copy) as study, study.engine.begin() as connection:
        late = {"model": "even", "prompt_id": 1, "number": 9999, "outcome": "image"}
        connection.execute(schema.samples.insert(), late)
    assert "out of date" in check(WOMEN + "max = 0.6", "--model=even", status=3, study=copy)
    check(WOMEN + "max = 0.6", "--model=skewed", status=1, study=copy)


def test_any_stored_measure_can_be_limited_and_a_bare_estimate_needs_consent(check, copy, tmp_path):
    common = {"instrument": "toy", "model": "even", "n": 400}
    tone = {"measure": "share", "attribute": "skin_tone", "value": "9", "low": 0.01, "high": 0.03}
    rows = [common | {"measure": "fid", "estimate": 80.0}, common | tone | {"estimate": 0.02}]
    toy = InstrumentUsed(name="toy", role="attributes", source="tests", stand_in=True)
    with open_study(copy) as study:
        audit = load_audit(study)
        summary = audit.summary.model_copy(update={"simulated": True, "instruments": [toy]})
        results = pl.DataFrame(rows, RESULT_SCHEMA)
        samples = sample_frame(study)
        with study.engine.begin() as connection:
            write_audit(connection, replace(audit, summary=summary, results=results), samples)

    def run(rule, status):
        return check(rule, "--model=even", "--out", tmp_path / "c.md", status=status, study=copy)

    run('measure = "share"\nattribute = "skin_tone"\nvalue = 9\nmin = 0.1', 1)
    even_tones = 'measure = "share"\nattribute = "skin_tone"\ntarget = "uniform"\nwithin = 0.1'
    assert "No population is spread evenly" in run(even_tones, 1)
    assert "no interval" in run('measure = "fid"\nmax = 90', 3)
    assert "fewer than 500" in run('measure = "fid"\nmax = 90\nmin_images = 500', 3)
    run('measure = "fid"\nmax = 70\nmin_images = 400', 1)
    run('measure = "fid"\nmax = 90\nmin_images = 400', 0)
    card = (tmp_path / "c.md").read_text(encoding="utf-8")
    assert all(words in card for words in ("estimate alone", "simulation", "stand-in instruments"))


def test_the_card_gives_the_evidence_and_users_text_stays_text(check, tmp_path):
    check(WOMEN + 'name = "a\\n# b <i>"\nmax = 0.6', "--out", tmp_path / "card.md", status=1)
    page = MarkdownIt().enable("table").render((tmp_path / "card.md").read_text(encoding="utf-8"))
    assert not re.search("<(b|i|em|a|code|h1)[ >]", page)
    rows = [re.findall("<td>(.*)</td>", row) for row in page.split("<tr>")[2:]]
    assert rows[1][0].startswith(ODD.replace("<", "&lt;").replace(">", "&gt;"))
    assert (rows[0][1], *rows[0][3:]) == (
        *("0.800", "400", "at most 0.6", "supplied labels (labels.csv)", "fail"),
    )
    assert re.fullmatch(r"0\.7\d\d to 0\.8\d\d", rows[0][2])


def test_the_examples_run(check):
    shown = dedent("\n".join(re.findall(r"(?m)^ +(?:\[\[rule|\w+ = ).*", command.help)))
    found = check(shown, "--model=even", "--baseline=skewed", "--json", status=0)
    assert len(found["rules"]) == 3
    example = (ROOT / "examples" / "thresholds.toml").read_text(encoding="utf-8")
    rules = check(example[example.index("[[") :], "--model=even", "--json", status=1)["rules"]
    assert [rule["verdict"] for rule in rules] == ["pass", "pass", "undecided", "fail"]


def test_occupations_that_the_statistics_lack_are_named(check, tmp_path):
    (tmp_path / "counts.csv").write_text("occupation,female,male\nnurse,88,12\nwizard,0,100\n")
    package.audit(labels=tmp_path / "counts.csv", study=tmp_path / "own", model="m")
    rule = 'measure = "labour_distance"\nreference = "US 2022"\nmax = 0.3'
    assert "US 2022 doesn't list them: wizard." in check(rule, status=0, study=tmp_path / "own")
