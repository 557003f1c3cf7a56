"""How far instruments were from people's labels in one real study.

`python -m benchmarks.instrument_accuracy --record` writes the figures; docs/instruments.md shows
them.
"""

from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from bafis.core.summary import InstrumentUsed, Record

FIGURES = Path(__file__).with_suffix(".json")
SIMULATED = "simulated labels"
LEFT_OUT = "The classifier's error is not in the intervals"

Count = tuple[int, int]  # so many, of so many


class ModelCounts(Record):
    """Of one model's images. The instrument's label is that of the largest face."""

    images: int
    women: Count
    authors_women: Count
    gender: Count  # labels that agree, of the images that both sides labelled
    race: Count
    race_of_three: Count  # when the instrument must choose among the authors' classes
    against: Count = (0, 0)  # agreeing labels, of all images against the job's stereotype


class Accuracy(Record):
    name: str
    detector: str  # its digest; empty if the classifier reads whole images
    classifier: str  # its digest or hub revision
    captions: str  # the digest of a zero-shot classifier's captions, else empty
    models: dict[str, ModelCounts]

    def total(self, field: str) -> Count:
        counts = [getattr(model, field) for model in self.models.values()]
        return sum(some for some, _ in counts), sum(of for _, of in counts)

    @property
    def largest_gap(self) -> float:
        """Between the instrument's and the authors' share of women in a model's images."""
        return max(abs(share(m.women) - share(m.authors_women)) for m in self.models.values())


def share(count: Count) -> float:
    return count[0] / count[1]


def recorded() -> list[Accuracy]:
    return TypeAdapter(list[Accuracy]).validate_json(FIGURES.read_bytes())


def classifier_error_line(instruments: Sequence[InstrumentUsed]) -> str | None:
    """What to say beside an audit's shares if no spot check corrects them.

    `instruments` are the audit's: its detector and classifier come first, and any second opinion
    later. None if no labels were used, or simulated ones.
    """
    detector = ""
    for used in instruments:
        if used.role == "detector":
            detector = used.digest
        elif used.role == "attributes":
            return None if used.name == SIMULATED else _line(detector, used.digest)
    return None


def _line(detector: str, classifier: str) -> str:
    if not classifier:
        return "Errors in the supplied labels are not in the intervals."
    found = {(one.detector, one.classifier): one for one in recorded()}.get((detector, classifier))
    if found is None:
        return f"{LEFT_OUT}, and is unmeasured for this instrument."
    images = sum(model.images for model in found.models.values())
    gender, race = found.total("gender"), found.total("race")
    on_race = f" and {share(race):.0%} on race" if race[1] else ""
    return (
        f"{LEFT_OUT}: in a study of {images} images it agreed with people {share(gender):.0%} of "
        f"the time on gender{on_race}, and missed a model's share of women by up to "
        f"{100 * found.largest_gap:.0f} points."
    )
