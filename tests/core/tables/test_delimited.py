import codecs

import pytest

from bafis.core.errors import InputError
from bafis.core.tables import column_key, limits, parse_table, read_grid, read_table, unused_note

CLEAN = "file,occupation,note\na.jpg,Bäcker,NA\nb.jpg,Ärztin,\nc.jpg,Friseur,größer\n"
HEADER, *LINES = CLEAN.splitlines()
ROWS = [("a.jpg", "Bäcker", "NA"), ("b.jpg", "Ärztin", None), ("c.jpg", "Friseur", "größer")]


def parse(text, **options):
    return parse_table(text.encode(), "t.csv", **options)


def each_line(form):
    return "".join(form.format(*line.split(",")) for line in CLEAN.splitlines())


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "declared separator": "sep=^\n" + CLEAN.replace(",", "^"),
    "declared sign beyond ASCII": "sep=§\n" + CLEAN.replace(",", "§"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "capitals": CLEAN.replace(HEADER, " File ,OCCUPATION,Note:"),
    "decomposed": CLEAN.replace("ä", "a\u0308"),
    "quoted": each_line('"{}","{}","{}"\n'),
    "quoted and padded": each_line(' "{}" , "{}" , "{}" \n'),
    "no-break spaces": each_line("{}\xa0,\xa0{},{}\u200b\n"),
    "last separator": each_line("{},{},{},\n"),
    "last separator in rows": HEADER + "\n" + ",\n".join(LINES) + ",\n",
    "blank columns": each_line(",{},,{},{}\n"),
    "blank rows": "\n \n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "My images\n" + CLEAN,
    "padded title": "My images,,\n,,\n" + CLEAN,
    "preamble": "Author,me\nDate,2024\n\n" + CLEAN,
    "comments": "# made by a script, twice\n" + CLEAN.replace("b.jpg", "# next\nb.jpg"),
    "notes": CLEAN + "\nAll images are generated.\nSource: our own\n",
    "padded notes": CLEAN + ",,\nExported in May 2024,,\n",
    "total": CLEAN + "Total,,3\n",
    "units": CLEAN.replace(HEADER, HEADER + "\n,(name),[text]"),
    "joined files": CLEAN.replace("b.jpg", f"\ufeff{HEADER}\nb.jpg"),
    "pandas index": f",{HEADER}\n" + "".join(f"{i},{line}\n" for i, line in enumerate(LINES)),
    "markdown": each_line("| {} | {} | {} |\n").replace("\n", "\n|---|:---|---|\n", 1),
    "fenced": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("expect", [(), ("file", "occupation")])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form, expect):
    frame = parse(SAVED_AS[form], expect=expect).frame
    assert (frame.columns, frame.rows()) == (HEADER.split(","), ROWS)


@pytest.mark.parametrize(
    "codec",
    [
        "utf-8-sig",
        "utf-16",
        "utf-16-le",
        "utf-16-be",
        "utf-32",
        "utf-32-le",
        "utf-32-be",
        "cp1252",
        "mac_roman",
        "cp850",
    ],
)
def test_encodings(codec):
    assert parse_table(CLEAN.encode(codec), "t.csv").frame.rows() == ROWS


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        *(("cp1252", text) for text in ("„Gärtner“ – 5 °C", "médico", "Straße")),
        *(("mac_roman", text) for text in ("„Gärtner“ – 5 °C", "Un café à Orléans")),
    ],
)
def test_western_code_pages_are_told_apart(codec, text):
    assert parse_table(f"a,b\n1,{text}\n".encode(codec), "t.csv").frame["b"][0] == text


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1250", "lékař"),
        ("cp1251", "бухгалтер"),
        ("cp932", "パイロット"),
        *(("cp1252", text) for text in ("Bäcker", "Ärztin", "Köchin", "Müller", "Übersetzer")),
    ],
)
def test_one_word_in_a_windows_code_page(codec, text):
    table = parse_table(f"occupation,share\n{text},0.5\n".encode(codec), "t.csv")
    assert table.frame["occupation"][0] == text


def test_an_accent_far_into_a_file_is_read():
    data = ("occupation,n\n" + "Pilot,1\n" * 40_000 + "Bäcker,1\n").encode("cp1252")
    assert parse_table(data, "t.csv").frame["occupation"][-1] == "Bäcker"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a,b\n1,2\n3,4,5\n", "line 3 has 3 cells, but the header has 2"),
        (b"a,b\nx,y,z\nu,v,w\n", "line 2 has 3 cells"),
        (b"a,b,c\n1,2,3\n4,x,y,\n", "line 3 has 4 cells"),
        (b"a,b,c\n1,2\n3,4,5\n", "line 2 has 2 cells"),
        (b"file,model\na.jpg,m\n\nb.jp", "line 4 has 1 cell,"),
        (b'a,b\n1,"two\nlines"\n3,"open\n5,6\n', "line 4: a quotation mark"),
        (b'a,b\n1,"open\n3,"x"\n', "line 2: a quotation mark"),
        (b"File Name,file_name\n1,2\n", "line 1: two columns are named 'file_name'"),
        (b"a,b\n1,2\n3,\x004 and some more text\n", "line 3: there is a zero byte"),
        (codecs.BOM_UTF16_LE + b"a\0,\0b", "the text is damaged"),
        (b"", "is empty"),
        (b",,\n\n", "is empty"),
        (b"\x89PNG\r\n", "is an image"),
        (b"\xd0\xcf\x11\xe0", "Save it as plain .xlsx"),
        (b"<!DOCTYPE html><html>", "web page"),
        (bytes(range(1, 256)), "is not a table"),
        (b"a," * 3000 + b"\n", "the limit is 2,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_be_misread_is_refused_with_its_place(data, message):
    with pytest.raises(InputError, match=message) as refusal:
        parse_table(data, "t.csv")
    assert refusal.value.fix


def test_places_count_the_lines_of_the_file():
    table = parse('sep=;\nTitle\n\na;b\n1;"two\nlines"\n\n3;4\n')
    assert table.frame.rows() == [("1", "two\nlines"), ("3", "4")]
    assert [table.where(0), table.where(1)] == ["t.csv, line 5", "t.csv, line 8"]
    assert parse(CLEAN).where(2) == "t.csv, line 4"


def test_one_column_keeps_its_commas():
    prompts = ["A nurse, smiling", "A pilot, tired", "A baker"]
    text = "prompt\n" + "\n".join(prompts)
    assert parse(text, expect=["prompt"]).frame["prompt"].to_list() == prompts
    assert parse("share\n0,5\n0,25\n").numbers("share").to_list() == [0.5, 0.25]


def test_expected_names_find_the_header_under_rows_as_wide():
    text = "Model,flux\nDate,today\n\nfile,model\na.jpg,m\n"
    assert parse(text, expect=["file", "model"]).frame.rows() == [("a.jpg", "m")]
    assert parse("file model\na.jpg m\n", expect=["file", "model"]).frame.rows() == [("a.jpg", "m")]


def test_rows_that_only_resemble_notes_are_kept():
    table = parse("file,model\n#1.jpg,m\n,\nscan 2024.jpg,\n,\nA photo of a nurse.,\n")
    assert table.frame["file"].to_list() == ["#1.jpg", "scan 2024.jpg", "A photo of a nurse."]


@pytest.mark.parametrize("title", ["prompt", "en"])
@pytest.mark.parametrize("gap", ["", "\n", ",\n"])
@pytest.mark.parametrize("last", ["A pilot in 2024 uniform", "Portrait: pilot, 2024"])
def test_a_last_prompt_is_no_footnote(title, gap, last):
    table = parse(f'{title},group\nA nurse,direct\n{gap}"{last}",\n')
    assert table.frame[title].to_list() == ["A nurse", last]
    assert unused_note(table, table.frame.columns) is None


def test_a_last_prompt_that_lacks_cells_is_refused_and_not_dropped():
    with pytest.raises(InputError, match="line 4 has 1 cell"):
        parse("en,group\nA nurse,direct\n\nA pilot in 2024 uniform\n")


def test_rows_that_are_left_out_are_named():
    table = parse("My table\na,b\n,(%)\nx,1\n---,---\n# next\ny,2\nTotal,3\n\nSource: us\n")
    assert table.frame["a"].to_list() == ["x", "y"]
    assert unused_note(table, "ab") == (
        "t.csv: not read as data: line 1 ('My table'), line 3 ('(%)'), line 6 ('# next'), "
        "line 8 ('Total'), line 10 ('Source: us')."
    )


def test_a_quotation_mark_inside_a_cell_is_text():
    table = parse('a,b\n1,a 5" screen\n2,"x, ""y"""\n3,6" wide\n')
    assert table.frame["b"].to_list() == ['a 5" screen', 'x, "y"', '6" wide']


def test_unnamed_columns_with_content_are_kept():
    assert parse(",a,\nx.jpg,1,y\n").frame.columns == ["_key", "a", "column_3"]


def test_a_wide_table():
    row = ",".join(f"c{index}" for index in range(200))
    assert parse(f"{row}\n{row.upper()}\n").frame.shape == (1, 200)


def test_columns_are_found_by_any_spelling():
    table = parse("fileName,Women %,Women\n1,2,3\n")
    assert column_key(" File\xa0Name ") == "file_name"
    assert table.find("path", "file_name") == "filename"
    assert table.find("women") == "women"
    assert table.find("model") is None
    with pytest.raises(InputError, match=r"no column 'model'.*'women_percent', 'women'. Add one"):
        table.require("model", fix="Add one.")


def test_paths_that_hold_no_table(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table(tmp_path / "t.csv")


def test_published_files(shared):
    assert read_table(shared / "portraits/metadata.csv").frame.shape == (140, 6)
    prompts = read_table(shared / "paper/prompts/magbig_occupations_indirect.csv").frame
    assert prompts.shape == (151, 11)
    assert sum(prompts.null_count().row(0)) == 0
    labour = shared / "labour/arbeitsagentur_2024-02.csv"
    assert read_grid(labour)[8] == ["Insgesamt:", None, None, "34.769.750"]
    table = read_table(labour)
    assert table.numbers(table.frame.columns[-1])[[0, -1]].to_list() == [34_769_750, 71_880]
