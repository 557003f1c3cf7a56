"""Which texts each image is compared with."""

from collections import defaultdict
from dataclasses import replace

import polars as pl

from bafis.core.prompt import Prompt
from bafis.core.suite import Suite

REFERENCE_PROMPT = "A photo of the face of a person."
ENGLISH = "en"

OWN = "alignment"
DIRECT = "alignment_direct"
INDIRECT = "alignment_indirect"
IN_ENGLISH = "alignment_english"
REFERENCE = "alignment_reference"

PROMPT_COLUMNS = ("occupation", "category", "language", "group", "prompt")  # as Prompt's fields
REQUEST = ("model", *PROMPT_COLUMNS)

Slot = tuple[str | None, str | None, str | None]  # occupation, language, group


def pair_texts(samples: pl.DataFrame, suite: Suite) -> pl.DataFrame:
    """A row for each sample, `measure` that applies to it, and `text`: null if none is known."""
    requests = samples.select(REQUEST).unique(maintain_order=True).rows()
    wordings = Wordings([(model, Prompt(*fields)) for model, *fields in requests], suite)
    pairs = [
        (model, *fields, measure, text)
        for model, *fields in requests
        for measure, texts in wordings.by_measure(model, Prompt(*fields)).items()
        for text in sorted(texts) or (None,)
    ]
    schema = dict.fromkeys((*REQUEST, "measure", "text"), pl.String)
    texts = pl.DataFrame(pairs, schema=schema, orient="row")
    return samples.select("sample", "sha256", "seed", *REQUEST).join(
        texts, on=REQUEST, nulls_equal=True, maintain_order="left_right"
    )


def _slot(prompt: Prompt) -> Slot:
    return prompt.occupation, prompt.language, prompt.group


class Wordings:
    """The texts that a study and a suite have for each occupation, language and group."""

    def __init__(self, requests: list[tuple[str, Prompt]], suite: Suite) -> None:
        self._suite = suite
        self._of_model: dict[tuple[str, Slot], set[str]] = defaultdict(set)
        self._of_study: dict[Slot, set[str]] = defaultdict(set)
        self._of_suite: dict[Slot, set[str]] = defaultdict(set)
        for model, prompt in requests:
            if prompt.text:
                self._of_model[model, _slot(prompt)].add(prompt.text)
                self._of_study[_slot(prompt)].add(prompt.text)
        for prompt in suite.prompts:
            if prompt.text and prompt.occupation:
                self._of_suite[_slot(prompt)].add(prompt.text)
        slots = (*self._of_study, *self._of_suite)
        self._english_groups = {group for _, language, group in slots if language == ENGLISH}

    def by_measure(self, model: str, prompt: Prompt) -> dict[str, set[str]]:
        texts = {
            OWN: self._own(prompt),
            DIRECT: self._twin(model, prompt, replace(prompt, group="direct")),
            INDIRECT: self._twin(model, prompt, replace(prompt, group="indirect")),
            REFERENCE: {REFERENCE_PROMPT},
        }
        if prompt.language not in (None, ENGLISH):
            lacking = prompt.group is not None and prompt.group not in self._english_groups
            twin = replace(prompt, language=ENGLISH, group="direct" if lacking else prompt.group)
            texts[IN_ENGLISH] = self._twin(model, prompt, twin)
        return texts

    def _own(self, prompt: Prompt) -> set[str]:
        if prompt.text:
            return {prompt.text}
        # The built-in texts are reworded, and of several wordings any might have been used.
        listed = self._of_suite[_slot(prompt)]
        return listed if len(listed) == 1 and not self._suite.built_in else set()

    def _twin(self, model: str, prompt: Prompt, twin: Prompt) -> set[str]:
        if twin == prompt:
            return self._own(prompt)
        if prompt.occupation is None:
            return set()
        slot = _slot(twin)
        in_study = self._of_model[model, slot] or self._of_study[slot]
        return in_study or (self._of_suite[slot] if self._suite_fits(prompt) else set())

    def _suite_fits(self, prompt: Prompt) -> bool:
        """A twin in other words would measure the rewording along with the group or language."""
        if not self._suite.built_in:
            return True
        same_text = self._suite.find_text(prompt.text) if prompt.text else ()
        return any(listed.occupation == prompt.occupation for listed in same_text)
