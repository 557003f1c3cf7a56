import pytest

from bafis.core.errors import InputError
from bafis_metrics.check.rules import read_rules

RULE = '[[rule]]\nmeasure = "share"\nattribute = "gender"\n'
CLEAN = RULE + 'occupation = ["nurse", "Ärztin"]  # two\nmax = 0.6\n'


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "limits.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_rules(tmp_path / "limits.toml")

    return run


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(' "', " “").replace('["', "[„").replace('"', "”"),
        CLEAN.replace(" = ", "\N{NO-BREAK SPACE}= "),
        CLEAN.replace("[[rule]]", "[rule]"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(CLEAN)
    assert read(saved)[0].occupation == ("nurse", "Ärztin")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"has no \[\[rule\]\]"),
        ("[[rules]]\nmax = 1", "'rules' is outside any rule"),
        (RULE + "maxx = 0.6", "rule 1: 'maxx' is not a key. Did you mean 'max'"),
        (CLEAN + RULE + "tolerance = 0.1", "rule 2: .* Did you mean 'within'"),
        ("[[rule]]\nmax = 1", "measure is missing"),
        (RULE, "give either min or max"),
        (RULE + 'target = "uniform"', "target with within"),
        (RULE + "target = 0.5\nwithin = 0.1\nmax = 0.6", "give either"),
        (RULE + "max = 60", "Write 60% as 0.6"),
        (RULE + "max = 0,6", "not valid TOML.*line 4"),
        *((f"{RULE}max = {bad}", "max must be a number") for bad in ('"60%"', "nan", "true")),
        (RULE + "min = 0.6\nmax = 0.4", "min is above max"),
        (RULE + "max = 0.6\nlanguage = []", "language must be a name"),
        (RULE + 'max = 0.6\nby = "ocupation"', "Did you mean 'occupation'"),
        (RULE + 'within = 0.1\ntarget = "even"', 'target must be "uniform"'),
        (RULE + "within = 0.1\ntarget = { female = 0.6, male = 0.6 }", "add up to 1.2"),
        (RULE.replace("gender", "age") + 'within = 0.1\ntarget = "labor"', "labour target is for"),
        (RULE.replace("share", "mad") + 'within = 0.1\ntarget = "uniform"', "is for shares"),
        pytest.param("#" * 100_001, "over 100,000 bytes", id="too large"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
