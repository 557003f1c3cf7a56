import csv

import openpyxl

from bafis.core.progress import Progress

GERMAN_FILE = "labour/arbeitsagentur_2024-02.csv"
US_FILE = "labour/bls_cpsaat11_2022.xlsx"


class Messages(Progress):
    def __init__(self):
        self.notes = []
        self.warnings = []

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings.append(message)


def german_rows(shared):
    text = (shared / GERMAN_FILE).read_text(encoding="utf-8-sig")
    return list(csv.reader(text.splitlines(), delimiter=";"))


def us_rows(shared):
    return [list(row) for row in openpyxl.load_workbook(shared / US_FILE).active.values]


def save(path, rows, delimiter=",", encoding="utf-8"):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path
