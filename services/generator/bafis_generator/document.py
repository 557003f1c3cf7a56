"""A run as the JSON document that the command prints and the Python API returns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import get_args

from bafis.core.phrases import count
from bafis.core.shown import ShownDict, html_table
from bafis_generator.backends.backend import SampleOutcome
from bafis_generator.generate import GenerateRequest, ModelRun
from bafis_generator.generating.variant import framed

Rows = tuple[Sequence[str], list[list[str]]]  # with their header


class Generated(ShownDict):
    """What `bafis generate --json` prints. A dry run with a rewriting has each image's text."""

    def __init__(self, request: GenerateRequest, runs: Sequence[ModelRun]) -> None:
        super().__init__(schema=1, runs=[asdict(run) for run in runs])
        if request.dry_run and request.rewriting:
            around = request.prefix.strip(), request.suffix.strip()
            texts = (request.rewriting.of_prompt(p)[: request.images] for p in request.prompts)
            self["texts"] = [
                asdict(prompt) | {"sent": [framed(text, *around) for text in own]}
                for prompt, own in zip(request.prompts, texts, strict=True)
            ]
        self._runs = runs
        self._outcomes = () if request.dry_run else get_args(SampleOutcome)

    def count_rows(self) -> Rows:
        rows = []
        for run in self._runs:
            made = (run.outcomes.get(outcome, 0) for outcome in self._outcomes)
            rows.append([run.model, *(f"{n:,}" for n in (run.already_there, *made, run.missing))])
        return ("model", "already there", *self._outcomes, "to do"), rows

    def text_rows(self) -> Rows:
        return ("original", "images", "sent as"), [
            [prompt["text"], str(images), sent]
            for prompt in self.get("texts", ())
            for sent, images in Counter(prompt["sent"]).items()
        ]

    def _headline(self) -> str:
        return " ".join(map(_sentence, self._runs))

    def _caveats(self) -> list[str]:
        return [f"{run.model}: {run.stopped}" for run in self._runs if run.stopped]

    def _tables(self) -> Iterator[str]:
        if "texts" in self:
            yield html_table(*self.text_rows())


def _sentence(run: ModelRun) -> str:
    others = (f"{n:,} {outcome}" for outcome, n in run.outcomes.items() if outcome != "image")
    made = [count(run.outcomes.get("image", 0), "new image"), *others]
    rest = f"{run.already_there:,} already there, {run.missing:,} to do"
    return f"{run.model}: {', '.join(made)}, {rest}."
