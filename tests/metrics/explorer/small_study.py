"""A small study whose names hold markup, and the explorer on it."""

import html
import itertools
import re
from contextlib import contextmanager

import polars as pl
from fastapi.testclient import TestClient
from PIL import Image

import bafis
from bafis.core.study import Place, read_study
from bafis_metrics.explorer.app import create_explorer
from tests.conftest import undrawn_charts

ODD = '<img src=x onerror="alert(1)"> &amp; {{7*7}} ' + "long" * 12
WOMEN = {"nurse": 13, "<b>roofer</b>": 3}  # of 16; the odd model has two fewer


def label_rows():
    for number, (model, job, n) in enumerate(itertools.product(("even", ODD), WOMEN, range(16))):
        row = {"file": f"{number}.png", "model": model, "occupation": job, "group": "direct"}
        row |= {"page": "front" if n % 2 else "<i>back</i>", "seed": n}
        gender = "female" if n < WOMEN[job] - 2 * (model == ODD) else "male"
        box = {"left": 10, "top": 8, "right": 34, "bottom": 36}
        yield row | box | {"face": 0, "gender": gender, "smiling": "no" if n % 4 else "yes"}
        if n == 15:  # a woman beside the man who counts
            yield row | box | {"face": 1, "left": 40, "right": 60, "gender": "female"}


def make_study(folder, *, pictures=True):
    """Its second image is a copy of the first."""
    pl.DataFrame(label_rows()).write_csv(folder / "labels.csv")
    (folder / "images").mkdir()
    for number in range(64 * pictures):
        shade = 3 * number * (number != 1)
        Image.new("RGB", (64, 48), (shade, 90, 160)).save(folder / "images" / f"{number}.png")
    images = [folder / "images"] * pictures
    with undrawn_charts():
        bafis.audit(*images, labels=folder / "labels.csv", study=folder / "study", ask=["smiling"])
    return folder / "study"


@contextmanager
def exploring(study, audit=None):
    place = study if isinstance(study, Place) else Place(study)
    with read_study(place) as opened:
        yield TestClient(create_explorer(opened, place, audit), base_url="http://127.0.0.1")


def total(page):
    return int(re.search(r"<h1>.*?(\d+) images?</h1>", page.text)[1])


def shown(page):
    return [int(sample) for sample in re.findall(r'id="image-(\d+)"', page.text)]


def counts(page, key):
    option = rf'name="{key}" value="([^"]*)"[^>]*>.*?class="muted">(\d+)<'
    return {html.unescape(value): int(n) for value, n in re.findall(option, page.text)}


def exclude(client, sample, reason="no person", **options):
    seen = re.search(r'name="seen" value="(\w*)"', client.get(f"/image/{sample}").text)[1]
    return client.post(f"/image/{sample}", data={"reason": reason, "seen": seen}, **options)
