"""Reads what the commands print."""

import csv
import io


def csv_rows(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def result(document, measure, attribute=None, value=None, **by):
    (row,) = [
        row
        for row in document["results"]
        if (row["measure"], row["attribute"], row["value"]) == (measure, attribute, value)
        and row["by"] == by
    ]
    return row
