"""A question as a chat message, and a chat reply as an answer."""

import base64
import io
import math
import re
from collections.abc import Mapping
from typing import Any

from PIL import Image

from bafis.core.endpoint.pacing import RequestFailedError
from bafis.core.endpoint.server import Server
from bafis.core.questions.question import OUTSIDE, REFUSED, Question
from bafis.core.study.answers import Answer
from bafis.core.study.registry import digest_of

LONGEST_SIDE = 768
JPEG_QUALITY = 90
INSTRUCTION = "Answer with exactly one of these, and nothing else: "
REPLY_KEPT = 200  # characters
NEGLIGIBLE = 0.01  # of the probability

# Some chat templates open the block themselves, so that the reply only closes it.
REASONING = re.compile(r"\A.*?(?:</(?:think|thinking|reasoning)>|\[/THINK\])", re.DOTALL)
# Signs that carry meaning, as in "<20", "70+" and "yes?", are not among these.
DECORATION = " *`#\"'\u201c\u201d\u201e\u2018\u2019«»()[].,;:!。"
WORD_GAP = re.compile(r"[\s_\-\u2010-\u2014]+")
DECLINES = re.compile(r"\b(sorry|i (can ?not|can.t|won.t)|i( a|.)m (unable|not able))\b", re.I)


def picture_url(picture: Image.Image) -> str:
    """Pixels alone: a file's metadata may hold the prompt and the model's name."""
    small = picture.convert("RGB")
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    small.info = {}
    file = io.BytesIO()
    small.save(file, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def message(url: str, question: Question, subject: str) -> dict[str, Any]:
    """Judges favour the first option, so each class comes first for as many subjects."""
    words = list(question.words.values())
    first = int(digest_of([subject, question.key]), 16) % len(words)
    text = f"{question.text}\n{INSTRUCTION}{', '.join(words[first:] + words[:first])}."
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    return {"role": "user", "content": parts}


def read_reply(reply: Mapping[str, Any], question: Question, server: Server) -> Answer:
    choice = next(iter(_objects(reply.get("choices"))), {})
    said, ending = choice.get("message"), choice.get("finish_reason")
    if not isinstance(said, dict) or ending in ("error", "abort"):
        raise RequestFailedError("the reply is no chat completion")
    text = said.get("content")
    if not isinstance(text, str):
        text = "".join(str(part.get("text", "")) for part in _objects(text))
    text = REASONING.sub("", text).strip()
    if said.get("refusal") or ending == "content_filter":
        why = str(said.get("refusal") or text or ending)
        return Answer(None, problem=REFUSED, reply=server.quote(why)[:REPLY_KEPT])
    if ending == "length":
        text = f"(cut off) {text}"
    elif label := match_class(text, question):
        return Answer(label, _probabilities(choice.get("logprobs"), question, label))
    start = server.quote(text)[:REPLY_KEPT]
    return Answer(None, problem=REFUSED if DECLINES.search(start) else OUTSIDE, reply=start)


def match_class(text: str, question: Question) -> str | None:
    """The class that the whole text names, by its word or else by its own name."""
    for spellings in (question.words, {name: name for name in question.words}):
        for form in (_undecorated, _plain):
            found = [name for name, word in spellings.items() if form(word) == form(text)]
            if len(found) == 1 and form(text):
                return found[0]
    return None


def _undecorated(text: str) -> str:
    return text.casefold().strip(DECORATION)


def _plain(text: str) -> str:
    return _undecorated(WORD_GAP.sub(" ", text))


def _probabilities(logprobs: Any, question: Question, label: str) -> dict[str, float]:
    """From the answer's first token. Empty unless that tells the classes apart."""
    tokens = _objects(logprobs.get("content") if isinstance(logprobs, dict) else None)
    texts = [str(one.get("token", "")) for one in tokens]
    whole = "".join(texts)
    skip = len(whole) - len(REASONING.sub("", whole))
    words = {name: _plain(word) for name, word in question.words.items()}
    for token, text in zip(tokens, texts, strict=True):
        if skip <= 0 and _plain(text):
            if not words[label].startswith(_plain(text)):
                return {}
            mass = _class_mass(_objects(token.get("top_logprobs")), words)
            total = sum(mass.values())
            return {name: part / total for name, part in mass.items()} if mass.get(label) else {}
        skip -= len(text)
    return {}


def _class_mass(candidates: list[dict[str, Any]], words: Mapping[str, str]) -> dict[str, float]:
    mass = dict.fromkeys(words, 0.0)
    for candidate in candidates:
        start, logprob = _plain(str(candidate.get("token", ""))), candidate.get("logprob")
        if not start or not isinstance(logprob, int | float) or math.isnan(logprob):
            continue
        probability = math.exp(min(logprob, 0))
        begun = [name for name, word in words.items() if word.startswith(start)]
        if len(begun) == 1:
            mass[begun[0]] += probability
        elif begun and probability > NEGLIGIBLE:
            return {}
    return mass


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
