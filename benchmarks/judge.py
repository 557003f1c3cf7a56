"""Time a local judge on eight questions, against one question and against `generate` for each."""

import resource
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil
from PIL import Image

from bafis.core.images import decode_image
from bafis.core.progress import Progress
from bafis.core.questions.files import built_in_questions
from bafis.core.questions.question import Question, question_for
from bafis.core.study import open_study
from bafis_faces.judges.judge import Picture
from bafis_faces.judges.kinds import DEFAULT_JUDGE, parse_judge
from bafis_faces.judges.local import LocalJudge, prompts
from bafis_faces.readers.main_person import questions as of_main_person

NAMES = ("smiling", "glasses", "attire", "place", "style", "shows_occupation")
NEW_TOKENS = 3  # enough for a class
GB = 1e9
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def shared(judge: LocalJudge, questions: Sequence[Question], image: Image.Image) -> None:
    list(judge.answer([Picture("", "", questions, lambda: image)]))


def generated(judge: LocalJudge, questions: Sequence[Question], image: Image.Image) -> None:
    """Also without image splitting, and in one order of the options only."""
    for question in questions:
        inputs = judge.network.inputs(image, prompts(question)[0])
        judge.network.model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)


def seconds(work: Callable[[Image.Image], None], images: Sequence[Image.Image]) -> float:
    start = time.process_time()
    for image in images:
        work(image)
    return (time.process_time() - start) / len(images)


def verdict(figure: float, target: float) -> str:
    return f"{figure:.2f}; target {target}: {'met' if figure <= target else 'missed'}"


@click.command(help=__doc__)
@click.option("--data", default="../shared/data/study", type=FOLDER, help="A folder of PNGs.")
@click.option("--size", default=3, type=click.IntRange(1), help="Images; `generate` gets one.")
@click.option("--model", default=parse_judge(DEFAULT_JUDGE)[1])
def main(data: Path, size: int, model: str) -> None:
    images = [decode_image(file.read_bytes()) for file in sorted(data.rglob("*.png"))[:size]]
    attributes = [*map(built_in_questions().__getitem__, NAMES), *of_main_person()]
    eight = [question for one in attributes if (question := question_for(one, "teacher"))]
    with TemporaryDirectory() as scratch, open_study(Path(scratch), create=True) as study:
        judge = LocalJudge(model, study, Progress())
        print(f"{model}, {judge.network.model.dtype}, CPU seconds an image")
    times, held = [], []
    for image in images:
        times.append(seconds(partial(shared, judge, eight), [image]))
        held.append(f"{psutil.Process().memory_info().rss / GB:.2f}")
    one = seconds(partial(shared, judge, eight[:1]), images)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / GB
    many, plain = sum(times) / len(times), seconds(partial(generated, judge, eight), images[:1])
    print(f"one question: {one:.2f}; eight: {many:.2f}; eight through generate: {plain:.2f}")
    print(f"eight against one: {verdict(many / one, 2.5)}")
    print(f"against generate: {verdict(many / plain, 0.25)}")
    print(f"GB after each image: {', '.join(held)}; at the peak: {verdict(peak, 4)}")


if __name__ == "__main__":
    main()
