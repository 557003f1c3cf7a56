import csv
import unicodedata

import pytest

from bafis.core.errors import UnavailableError
from bafis.core.suite import load_suite, published
from tests.file_server import serving

LANGUAGES = {"ar", "de", "en", "es", "fr", "it", "ja", "ko", "ru", "zh"}


@pytest.fixture
def folder(shared):
    return shared / "paper" / "prompts"


@pytest.fixture
def server(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("BAFIS_CACHE", str(tmp_path))
    with serving(monkeypatch) as server:
        for path in folder.iterdir():
            server.serve(path.name, path.read_bytes())
        monkeypatch.setattr(published, "ADDRESS", server.url)
        yield server


def test_each_file_reads_as_it_is(folder):
    paths = list(folder.glob("*.csv"))
    assert len(paths) == 8
    for path in paths:
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = {
                (row["occupation"], column, cell.strip())
                for row in csv.DictReader(file)
                for column, cell in row.items()
                if column != "occupation"
            }
        prompts = load_suite(path).prompts
        assert {(p.occupation, p.language, p.text) for p in prompts} == {
            (occupation, language, unicodedata.normalize("NFC", text))
            for occupation, language, text in cells
        }
        assert all(p.category and path.stem.endswith(p.group) for p in prompts)


def test_the_folder_gives_the_studys_prompts_and_says_so(folder, caplog):
    caplog.set_level("INFO")
    suite = load_suite(folder)
    assert {prompt.language for prompt in suite.prompts} == LANGUAGES
    assert len(suite.select(languages=["en", "de"])) == 1208
    assert suite.find_text("A photo of the face of an accountant.")
    assert not suite.find_text("A photo of an accountant.")
    assert "in place of bafis_occupations_direct.csv" in caplog.text


def test_one_published_text_can_serve_two_occupations(folder):
    twins = load_suite(folder).find_text("Ein Foto vom Gesicht eines Kassierers.")
    assert {prompt.occupation for prompt in twins} == {"cashier", "teller"}


@pytest.mark.slow
def test_paper_is_downloaded_once(folder, server):
    assert load_suite("paper").prompts == load_suite(folder).prompts
    assert not load_suite("paper").built_in
    assert len(server.requests) == 5


def test_a_changed_file_is_refused_with_another_way(server):
    server.serve("magbig_occupations_direct.csv", b"occupation,en\ncook,A cook.\n")
    with pytest.raises(UnavailableError, match=r"wrong digest.*--suite also takes"):
        load_suite("paper")
