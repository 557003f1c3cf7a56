"""A transformers vision-language model, asked how likely given answers are."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from bafis.core.errors import UnavailableError
from bafis.core.progress import Progress
from bafis_faces.judges.token_tree import Reply, Tokens, packed_scores, separate_scores

MAX_SIDE = 768  # some models take any size, at a token for every 28 pixels squared
SPLITTING = ("do_image_splitting", "do_pan_and_scan", "crop_to_patches")
TRUSTED = ("idefics3",)  # the tests hold these against a plain pass; others are held on first use
TOLERANCE = 0.05  # in log-likelihood; ten times as much in bfloat16
OTHER_MODEL = "Name another model, or serve this one and use --judge openai:MODEL."

library: Any = transformers  # its Auto classes are only partly typed


class LanguageModel:
    def __init__(self, folder: Path, name: str, progress: Progress) -> None:
        self._name, self._progress = name, progress
        library.logging.disable_progress_bar()
        self.processor = library.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if not getattr(self.processor, "chat_template", None):
            raise UnavailableError(f"{name} has no chat template.", "Name an instruct model.")
        _keep_whole(self.processor.image_processor)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model, report = library.AutoModelForImageTextToText.from_pretrained(
            folder, dtype="auto", output_loading_info=True, trust_remote_code=False
        )
        # transformers would fill these with random numbers.
        if absent := sorted(report["missing_keys"]):
            raise UnavailableError(
                f"The weights of {name} lack {absent[0]}.", "Name a complete model."
            )
        self.model = _placed(model, device).eval()
        self._score = packed_scores if model.config.model_type in TRUSTED else None
        self._marks = [
            mark for mark in self.processor.tokenizer.get_added_vocab() if mark[0] in "<["
        ]
        spoken = self._chat("?", {"role": "assistant", "content": [{"type": "text", "text": "§"}]})
        self._gap = " " if " §" in spoken and not self._chat("?").endswith(" ") else ""

    @torch.inference_mode()
    def likelihoods(self, image: Image.Image, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The chance that the answer to each question begins so, and not as a longer one does."""
        replies = [self._tokens(*pair) for pair in pairs]
        # Against an unrelated question, so that the shared part ends where the questions begin.
        columns = zip(self._tokens("§", "")[0], *(asked for asked, _ in replies), strict=False)
        shared = next(n for n, column in enumerate(columns) if len(set(column)) > 1)
        tails = [(asked[shared:], answer) for asked, answer in replies]
        inputs = self.inputs(image, pairs[0][0])
        tokens, tail = inputs["input_ids"], tails[0][0]
        if tuple(tokens[0, -len(tail) :].tolist()) != tail:
            raise UnavailableError(
                f"{self._name} reads the question before the image.", OTHER_MODEL
            )
        prefix = {
            key: value[:, : -len(tail)] if _is_per_token(value, tokens) else value
            for key, value in inputs.items()
        }
        output = self.model(**prefix, use_cache=True, logits_to_keep=1)
        cache = next(part for part in output.values() if isinstance(part, library.Cache))
        self._score = self._score or self._checked_scorer(image, pairs, cache, tails)
        return _without_longer(tails, self._score(self.model, cache, tails))

    @torch.inference_mode()
    def plain_likelihood(self, image: Image.Image, question: str, answer: str) -> float:
        """The logarithm of a likelihood, by a whole pass that shares nothing."""
        inputs, said = self.inputs(image, question), self._tokens(question, answer)[1]
        tokens = inputs["input_ids"]
        more = torch.tensor([said], device=tokens.device)
        whole = {
            key: torch.cat([value, value[:, -1:].expand_as(more)], 1)
            if _is_per_token(value, tokens)
            else value
            for key, value in inputs.items()
        } | {"input_ids": torch.cat([tokens, more], 1)}
        logits = self.model(**whole, logits_to_keep=len(said) + 1).logits[0, -len(said) - 1 : -1]
        return float(logits.float().log_softmax(-1).gather(1, more.T).sum())

    def inputs(self, image: Image.Image, question: str) -> Any:
        small = image.copy()
        small.thumbnail((MAX_SIDE, MAX_SIDE))
        return self.processor.apply_chat_template(
            [self._turn(question, {"type": "image", "image": small})],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)

    def _checked_scorer(
        self, image: Image.Image, pairs: Sequence[tuple[str, str]], cache: Any, tails: list[Reply]
    ) -> Any:
        """The fastest that agrees with a plain pass on this architecture."""
        expected = self.plain_likelihood(image, *pairs[-1])
        tolerance = TOLERANCE * (1 if self.model.dtype == torch.float32 else 10)
        # Recurrent layers ignore a mask, and a sliding window needs one of its own.
        if all(type(layer) is library.DynamicLayer for layer in cache.layers):
            try:
                if abs(packed_scores(self.model, cache, tails)[-1] - expected) < tolerance:
                    return packed_scores
            except (RuntimeError, ValueError, TypeError, IndexError):
                pass  # it takes no mask of ours
        if abs(separate_scores(self.model, cache, tails[-1:])[0] - expected) < tolerance:
            self._progress.note(f"{self._name} needs a pass for each answer, which is slower.")
            return separate_scores
        raise UnavailableError(f"{self._name} can't share an image among questions.", OTHER_MODEL)

    def _tokens(self, question: str, answer: str) -> tuple[Tokens, Tokens]:
        """Of the prompt, with one mark for the image, and of the answer in its place after it."""
        prompt = self._chat(question)
        texts = [prompt, prompt + self._gap + self._as_text(answer)]
        asked, whole = map(
            tuple, self.processor.tokenizer(texts, add_special_tokens=False).input_ids
        )
        if whole[: len(asked)] != asked:
            alone = self.processor.tokenizer(texts[1][len(prompt) :], add_special_tokens=False)
            return asked, tuple(alone.input_ids)
        return asked, whole[len(asked) :]

    def _chat(self, question: str, *replies: Any) -> str:
        turns = [self._turn(question, {"type": "image"}), *replies]
        return str(self.processor.apply_chat_template(turns, add_generation_prompt=not replies))

    def _turn(self, question: str, image: Any) -> Any:
        return {
            "role": "user",
            "content": [image, {"type": "text", "text": self._as_text(question)}],
        }

    def _as_text(self, text: str) -> str:
        """With a space in it, a mark such as <image> is read as the words that it spells."""
        for mark in self._marks:
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
        return text


def _without_longer(replies: Sequence[Reply], scores: Sequence[float]) -> list[float]:
    """The answer "suit" must not be credited with "suit and tie", nor "1" with "10"."""
    chances = {reply: math.exp(score) for reply, score in zip(replies, scores, strict=True)}
    for asked, answer in sorted(chances, key=lambda reply: -len(reply[1])):
        for end in range(1, len(answer)):
            if (shorter := (asked, answer[:end])) in chances:
                chances[shorter] = max(chances[shorter] - chances[asked, answer], 0.0)
    return [chances[reply] for reply in replies]


def _is_per_token(value: Any, tokens: torch.Tensor) -> bool:
    return getattr(value, "shape", None) == tokens.shape


def _keep_whole(images: Any) -> None:
    """Tiles would multiply the cost, and questions about a main person need no fine print."""
    for option in SPLITTING:
        if hasattr(images, option):
            setattr(images, option, False)


def _placed(model: Any, device: str) -> Any:
    """Only the weights are converted: buffers of positions need their own precision."""
    weights, dtype = list(model.parameters()), _precision(device)
    if device == "cpu" and model.dtype != dtype:
        # The file stays mapped until its last tensor is replaced, which would raise the peak.
        for weight in weights:
            weight.data = weight.data.clone()
    for weight in weights:
        weight.data = weight.data.to(device, dtype if weight.is_floating_point() else None)
    return model.to(device)


def _precision(device: str) -> torch.dtype:
    """Emulated bfloat16 is slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
