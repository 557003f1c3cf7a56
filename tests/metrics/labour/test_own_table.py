import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis.core.suite import load_suite
from bafis.core.tables import Naming
from bafis_metrics.labour import read_reference
from tests.metrics.labour.files import Messages, save

EXPECTED = {"nurse": 0.875, "roofer": 0.05}


@pytest.fixture
def read_text(read, tmp_path):
    def run(text, name="own.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        [reference] = read(tmp_path / name)
        return reference

    return run


@pytest.mark.parametrize(
    "text",
    [
        "occupation,female_share\nnurse,0.875\nroofer,0.05",
        "occupation,female_share\nnurse,87.5\nroofer,5",
        "occupation,women\nnurse,87.5%\nroofer,5 %",
        "occupation,female_fraction\nnurse,.875\nroofer,0.05",
        "Occupation,Women (%),Total\nNurse,87.5,3363\nROOFER,5,208",
        "Occupation,% female\nnurse,87.5\nroofer,5",
        "Occupation,Share of women\nnurse,87.5\nroofer,5",
        "Occupation,Women's share\nnurse,87.5\nroofer,5",
        "occupation,women,total\nnurse,87.5%,3363\nroofer,5%,208",
        "occupation,women,men\nnurse,7,1\nroofer,1,19",
        'occupation,women,men\nnurse,"7,000","1,000"\nroofer,100,"1,900"',
        "occupation,women,men\nnurse,875.000,125.000\nroofer,100.000,1.900.000",
        "occupation,women,men\nnurse,0.875,0.125\nroofer,0.5,9.5",
        "occupation,women,total\nnurse,700,800\nroofer,10,200",
        "occupation,female_count,total\nnurse,7,8\nroofer,10,200",
        "category,occupation,women,men,total\nx,nurse,7,1,8\nx,roofer,1,19,20",
        "Tabelle 1\n\nBeruf;Frauenanteil in %\nPflegerin;87,5\nDachdecker;5,0\n",
        "Beruf;Frauen;Männer\nPfleger;7.000.000;1.000.000\nDachdeckerin;1.000;19.000",
        "occupation,women\nnurse,87.5\nceo,–\npilot,-\nbaker,\nroofer,5\nSource: a survey,",
        "Job,census_pct_women\nnurse,87.5\nroofer,5",
        'occupation,workers,prop_female\nnurse,"3,000",0.875\nroofer,200,0.05',
        "Occupation,Employed,Percentage of all employed: Women\nnurse,3000,87.5\nroofer,200,5",
        "occupation,female_workers,male_workers,female_pay_pct\nnurse,7,1,91\nroofer,1,19,80",
        "occupation,women_thousands,total_thousands\nnurse,7,8\nroofer,10,200",
        "occupation,women,men\nnurse,7,1\nceo,*,4\npilot,0,0\nroofer,1,19",
    ],
)
@pytest.mark.slow
def test_every_way_to_state_a_share_gives_the_same(read_text, text):
    reference = read_text(text)
    assert (reference.name, reference.level) == ("own.csv", "occupation")
    assert reference.female_share == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        '[{"occupation": "nurse", "women": 0.875}, {"occupation": "roofer", "women": 0.05}]',
        '{"nurse": {"women": 7, "men": 1}, "roofer": {"women": 1, "men": 19}}',
    ],
)
def test_json(read_text, text):
    assert read_text(text, "own.json").female_share == EXPECTED


def test_cells_that_a_spreadsheet_shows_as_percent(read, tmp_path):
    path = save(tmp_path / "own.xlsx", [["Occupation", "Women"], *map(list, EXPECTED.items())])
    book = openpyxl.load_workbook(path)
    for cell in book.active["B"]:
        cell.number_format = "0.0%"
    book.save(path)
    assert read(path)[0].female_share == EXPECTED


@pytest.mark.parametrize(
    "text", ["female_percent\nnurse,87.5\nroofer,0.7", "women\nnurse,87.5%\nroofer,0.7%"]
)
def test_a_stated_percentage_may_lie_below_one(read_text, text):
    assert read_text(f"occupation,{text}").female_share["roofer"] == 0.007


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("women\nnurse,87.5\nroofer,0.7", "line 3: 0.7 could be a fraction or a percentage"),
        ("women\nnurse,87.5%\nroofer,0.05", "line 3: .*no % sign"),
        ("women\nnurse,187.5%", "line 2: women is 187.5%, not 0 to 100"),
        ("women\nnurse,1\nroofer,0", "line 2: 1 could be a fraction or a percentage"),
        ("female_percent\nnurse,0.875\nroofer,0.05", "may be fractions"),
        ("women,total\nnurse,87.9,3363\nroofer,5,208", "could hold counts or shares"),
        ("women,total\nnurse,88,3363\nroofer,5,208", "could hold counts or shares"),
        ("women\nnurse,87.5\nroofer,101", "line 3: women is 101, not 0 to 100"),
        ("women\nnurse,-0.2", "line 2: women is -0.2"),
        ("female_fraction\nnurse,0.8\nroofer,5", "line 3: female_fraction is 5, not 0 to 1"),
        ("women\nnurse,most", "line 2.*most"),
        ("women,men\nnurse,7,-1", "line 2: women is 7 and men is -1"),
        ("women,total\nnurse,700,600", "line 2: women is 700 and total is 600"),
        ("female_count\nnurse,70", "counts only women"),
        ("women\nnurse,80\nceo,29\nPflegerin,85", "line 4: 'Pflegerin'.*'nurse'.*line 2"),
        ("women\nSea_Captain,8\nsea captain,9", "line 3: .*second figure"),
        ("women\nnurse,80\n,20", "line 3: 'occupation' is empty"),
        ("women\nnurse,-", "for no occupation"),
        ("salary\nnurse,80", "no column for women's share, only occupation, salary"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_place(read_text, text, message):
    with pytest.raises(InputError, match=message) as raised:
        read_text(f"occupation,{text}")
    assert raised.value.fix and "\n" not in str(raised.value)


def test_a_heading_read_by_its_words_is_printed_as_a_flag(read_text, messages):
    read_text("occupation,survey_pct_women,region\nnurse,80,north")
    assert "--column female_percent=survey_pct_women" in messages.notes[0]
    assert "unused columns: 'region'" in messages.notes[1]
    with pytest.raises(InputError, match=r"female_percent=pct_women_eu; or .*=pct_women_us"):
        read_text("occupation,pct_women_eu,pct_women_us\nnurse,80,85")


def test_columns_and_values_can_be_named(tmp_path):
    rows = [("Trade", "W", "Women"), ("RN", "0.9", 1), ("roofer", "<0.1", 2), ("cook", "40", 3)]
    columns = {"occupation": "trade", "female_percent": "W", "gender": "seen"}
    naming = Naming(columns, {"rn": "nurse", "<0.1": "0.05", "40": "female"})
    [read] = read_reference(save(tmp_path / "own.csv", rows), load_suite(), Messages(), naming)
    assert read.female_share == {"nurse": 0.009, "roofer": 0.0005, "cook": 0.4}


def test_odd_cells_are_left_out_and_listed_at_once(read_text, messages):
    text = "occupation,women\nnurse,87.5\ncook,40-50\nroofer,5\n,47\nceo,few"
    assert read_text(text).female_share == EXPECTED
    assert "'40-50' (line 3), 'few' (line 6)" in messages.warnings[0]
    assert "line 5: 'occupation' is empty" in messages.warnings[1]


def test_official_titles_go_through_the_mapping(read_text, messages):
    reference = read_text(
        "occupation,women\nChief executives,31\nOther psychologists,70\npsychologist,75\n"
        "Janitors and building cleaners,40\nMaids and housekeeping cleaners,90\nHome health aides,9"
    )
    shares = reference.female_share
    assert (shares["ceo"], shares["psychologist"], shares["janitor"]) == (0.31, 0.75, 0.4)
    assert 0.5 < shares["cleaner"] < 0.65  # There are more janitors than maids.
    assert "aide" not in shares  # Its other row is missing.
    assert "lacks 'home health aides'." in messages.warnings[0]
    assert "model-labelled" in reference.note


def test_of_several_years_the_latest_counts(read_text):
    reference = read_text(
        "Jahr,occupation,women\n2019,nurse,87.5\n2009,nurse,91\n2009,roofer,3\n2019,roofer,5"
    )
    assert (reference.female_share, reference.date) == (EXPECTED, "2019")
    with pytest.raises(InputError, match=r"line 3: .*second figure.*line 5: .*second figure"):
        read_text("year,occupation,women\n2019,cook,8\n2019,cook,9\n2019,ceo,8\n,ceo,9")


def test_a_table_with_no_occupations_names_the_missing_column(read_text):
    with pytest.raises(InputError, match="Add a column occupation or category"):
        read_text("country,women\nPeru,40")


def test_a_missing_file_is_bad_input(read, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")


def test_unknown_occupations_keep_their_own_name(read_text, messages):
    reference = read_text("occupation,women\nSea_Captain,8\nSoftware_Developer,20")
    assert reference.female_share == {"sea captain": 0.08, "software developer": 0.2}
    assert "lacks 'sea captain'." in messages.warnings[0]
    assert "women as percentages" in messages.notes[0]


def test_categories_are_found_however_they_are_spelled(read_text):
    reference = read_text(
        "category,women\nhealthcare_and_social_services,77\nBUSINESS & MANAGEMENT,45"
    )
    assert reference.level == "category"
    assert reference.female_share == {
        "Healthcare & Social Services": 0.77,
        "Business & Management": 0.45,
    }


def test_source_and_date_come_from_their_columns(read_text):
    reference = read_text("occupation,women,source,year\nnurse,88,Census,2021\nceo,29,Census,2021")
    assert (reference.source, reference.date) == ("Census", "2021")


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 10**7), st.integers(1, 10**7)), min_size=1, max_size=6))
@pytest.mark.slow
def test_counts_and_marked_percentages_agree(tmp_path_factory, counts):
    expected = {f"trade {i}": women / (women + men) for i, (women, men) in enumerate(counts)}
    tables = [
        [("occupation", "women", "men"), *((n, *c) for n, c in zip(expected, counts, strict=True))],
        [("occupation", "women"), *((n, f"{share:.8%}") for n, share in expected.items())],
    ]
    for rows in tables:
        path = save(tmp_path_factory.getbasetemp() / "generated-reference.csv", rows)
        [reference] = read_reference(path, load_suite(), Messages())
        assert reference.female_share == pytest.approx(expected, abs=1e-9)
