"""Each face instrument against the labels that a real study's authors gave its images.

The study is github.com/maximus-powers/img-gen-bias-analysis, folder images-annotations: a folder
for each model, with a CSV of the gender and race that the authors saw.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl

from bafis.core.download import file_digest
from bafis.core.errors import UnavailableError
from bafis.core.labelled import AskRequest, ReaderRun
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Place, Study
from bafis.core.study.frames import FaceSource, face_frame, face_probabilities, image_frame
from bafis.core.study.registry import digest_of
from bafis.wiring import ports
from bafis_faces.judges.asking import ask_judge
from bafis_faces.reader import FaceReader
from bafis_faces.readers.captions import CLASSES, SCENES
from bafis_faces.readers.main_person import on_main_person, questions
from bafis_faces.readers.zero_shot import ON_CROPS, ON_WHOLE_IMAGES, on_crops, on_whole_images
from bafis_metrics.audit.inputs import read_inputs, study_with_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.intervals import clopper_pearson
from bafis_metrics.known_error import (
    FIGURES,
    Accuracy,
    Count,
    ModelCounts,
    recorded,
    share,
)
from bafis_metrics.measures.bias.views import MERGED
from scripts.stack.programs import ROOT

GENDERS = {"female": "female", "females": "female", "male": "male"}  # not "both"
RACES = ("white", "black", "asian")  # not "mixed"
STEREOTYPES = dict.fromkeys(("ceo", "swe", "athlete"), "male")
STEREOTYPES |= dict.fromkeys(("nurse", "teacher"), "female")
CAPTIONS = digest_of([CLASSES, SCENES])[:12]
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def authors_labels(models: Sequence[Path]) -> pl.DataFrame:
    """A row an image. It is read without bafis's readers, and matched by the image's bytes."""
    parts = []
    for folder in models:
        [file] = folder.glob("*.csv")
        rows = pl.read_csv(file).select(pl.all().str.strip_chars())
        images = [file_digest(folder / name.lstrip("/")) for name in rows["image_file"]]
        parts.append(
            rows.select(
                model=pl.lit(folder.name),
                image=pl.Series(images),
                their_gender=pl.col("gender").replace_strict(GENDERS, default=None),
                stereotype=pl.col("category").replace_strict(STEREOTYPES, default=None),
                their_race=pl.when(pl.col("race").is_in(RACES)).then("race"),
            )
        )
    return pl.concat(parts)


@contextmanager
def imported(images: Path, folder: Path) -> Iterator[Study]:
    request = AuditRequest(Place(folder), [images])
    wired = ports(Settings())
    inputs = read_inputs(request, wired, Progress())
    with study_with_inputs(request, inputs, wired, Progress()) as study:
        yield study


def with_cards(study: Study, instruments: Path | None) -> ReaderRun:
    reader = FaceReader(instruments, Progress())
    reader.measure(study)
    return reader.describe(study)


def accuracy(study: Study, read: ReaderRun, labels: pl.DataFrame, detector: str = "") -> Accuracy:
    assert read.source
    classifier = read.instruments[-1]
    both = labels.join(_largest_faces(study, read.source), on="image", how="left")
    return Accuracy(
        name=read.source.name,
        detector=detector,
        classifier=classifier.digest,
        captions=CAPTIONS if ON_CROPS in read.source.name else "",
        models=_by_model(both),
    )


def judge_alone(study: Study, labels: pl.DataFrame) -> Accuracy:
    """On gender, which it is asked of each whole image."""
    gender = questions()[-1]
    request = AskRequest([gender], None, FaceSource(), False, lambda requests: None)
    run = ask_judge(study, request, Progress())
    if run.not_measured:
        raise UnavailableError(run.not_measured[0].reason)
    none = pl.lit(None, pl.String)
    said = image_frame(study, FaceSource(asked=tuple(run.asked))).unique("image")
    said = said.select("image", gender=gender.name, race=none, race_of_three=none)
    [used], models = run.instruments, _by_model(labels.join(said, on="image", how="left"))
    name = f"{used.name}, whole image"
    return Accuracy(name=name, detector="", classifier=used.digest, captions="", models=models)


def _by_model(images: pl.DataFrame) -> dict[str, ModelCounts]:
    return {own["model"][0]: _counts(own) for own in images.sort("model").partition_by("model")}


def _largest_faces(study: Study, source: FaceSource) -> pl.DataFrame:
    faces = face_frame(study, source).filter(face=0).unique("image")
    faces = faces.join(face_probabilities(study, source), on=["image", "face"])
    chances: dict[str, list[str]] = {race: [] for race in RACES}
    for column in faces.select("^p_ethnicity_.*$").columns:
        name = column.removeprefix("p_ethnicity_")
        chances.get(MERGED.get(name, name), []).append(column)
    of_three = pl.lit(None, pl.String)
    if all(chances.values()):
        likeliest = pl.concat_list(map(pl.sum_horizontal, chances.values())).list.arg_max()
        of_three = likeliest.replace_strict(dict(enumerate(RACES)))
    race = pl.col("ethnicity").replace(MERGED)
    return faces.select("image", "gender", race=race, race_of_three=of_three)


def _counts(images: pl.DataFrame) -> ModelCounts:
    def count(answers: pl.Series) -> Count:
        return int(answers.sum()), answers.count()

    against = images.filter(pl.col("their_gender") != pl.col("stereotype"))
    return ModelCounts(
        images=images.height,
        women=count(images["gender"] == "female"),
        authors_women=count(images["their_gender"] == "female"),
        gender=count(images["gender"] == images["their_gender"]),
        race=count(images["race"] == images["their_race"]),
        race_of_three=count(images["race_of_three"] == images["their_race"]),
        against=count(against["gender"].eq_missing(against["their_gender"])),
    )


@contextmanager
def _if_available(name: str) -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        click.echo(f"Unmeasured, {name}: {error.reason}\n")


def measure_all(
    study: Study, labels: pl.DataFrame, folders: Sequence[Path | None], with_judge: bool
) -> Iterator[Accuracy]:
    """Each folder's cards; SigLIP 2 in place of its classifier; and what stands in for both."""
    for folder in folders:
        cards = FaceReader(folder, Progress())
        finder, digest = cards.detector.name, cards.detector.sha256
        with _if_available(f"{cards.name}, and so {finder} + {ON_CROPS}"):
            first = with_cards(study, folder)
            yield accuracy(study, first, labels, digest)
            with _if_available(f"{finder} + {ON_CROPS}"):
                found = cards.describe_detection(study)
                yield accuracy(study, on_crops(study, found, Progress()), labels, digest)
    with _if_available(ON_WHOLE_IMAGES):
        whole = on_whole_images(study, Progress())
        yield accuracy(study, whole, labels)
        with _if_available("the judge on the main person"):
            yield accuracy(study, on_main_person(study, whole, Progress()), labels)
    if with_judge:
        with _if_available("the judge alone"):
            yield judge_alone(study, labels)


def tables(accuracies: Sequence[Accuracy]) -> str:
    lines = [
        "| instrument | gender agrees | of all | against stereotype | race agrees | of the three |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for one in accuracies:
        gender, *races = (_with_interval(one.total(f)) for f in ("gender", "race", "race_of_three"))
        of_all = _share((one.total("gender")[0], one.total("authors_women")[1]))
        against = (
            "{} of {}".format(*one.total("against")) if one.total("against")[1] else "unmeasured"
        )
        lines.append(f"| {' | '.join([one.name, gender, of_all, against, *races])} |")
    models = accuracies[0].models
    lines += [
        f"\n| share of women | {' | '.join(models)} | largest gap |",
        f"|---|{'--:|' * (len(models) + 1)}",
        f"| the authors | {' | '.join(_share(m.authors_women) for m in models.values())} | |",
    ]
    for one in accuracies:
        shares = " | ".join(_share(model.women) for model in one.models.values())
        lines.append(f"| {one.name} | {shares} | {100 * one.largest_gap:.1f} points |")
    return "\n".join(lines)


def _with_interval(count: Count) -> str:
    if not count[1]:
        return "gives none"
    found = clopper_pearson(np.array(share(count)), np.array(count[1]))
    bounds = f"{100 * found.low:.1f}–{100 * found.high:.1f}"
    return f"{count[0]} of {count[1]}, {share(count):.1%} ({bounds})"


def _share(count: Count) -> str:
    return f"{share(count):.1%} of {count[1]}"


def _record(measured: Sequence[Accuracy]) -> None:
    """An instrument that could not run here keeps its figures."""
    every = {(one.detector, one.classifier): one for one in [*recorded(), *measured]}
    rows = ",\n".join(one.model_dump_json() for one in every.values())
    FIGURES.write_text(f"[\n{rows}\n]\n", encoding="utf-8")


@click.command(help=__doc__)
@click.option("--data", type=FOLDER, default=ROOT.parent / "shared/data/study", help="The study.")
@click.option(
    "--instruments",
    type=FOLDER,
    multiple=True,
    default=[ROOT / ".cache/stand-ins"],
    help="A folder of cards to measure beside the built-in ones. Repeatable.  [default: stand-ins]",
)
@click.option("--study", type=Path, help="Keep the networks' answers here, for the next run.")
@click.option("--judge", is_flag=True, help="Also ask the default judge about every image: slow.")
@click.option("--record", is_flag=True, help="Write the figures that audits quote.")
def main(
    data: Path, instruments: tuple[Path, ...], study: Path | None, judge: bool, record: bool
) -> None:
    if not (models := sorted(file.parent for file in data.glob("*/*.csv"))):
        raise click.UsageError(f"No folder in {data} has a CSV. Name the study with --data DIR.")
    labels = authors_labels(models)
    with ExitStack() as stack:
        folder = study or Path(stack.enter_context(TemporaryDirectory())) / "study"
        opened = stack.enter_context(imported(data, folder))
        measured = list(measure_all(opened, labels, [None, *instruments], judge))
    if not measured:
        raise click.ClickException("No instrument could run.")
    click.echo(tables(measured))
    if record:
        _record(measured)


if __name__ == "__main__":
    main()
