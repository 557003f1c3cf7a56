"""Scores many continuations of one cached prefix in one pass of a language model."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from inspect import signature
from typing import Any

import torch

Tokens = tuple[int, ...]
Reply = tuple[Tokens, Tokens]  # what follows the prefix, and the answer to score after that

MAX_TOKENS = 512  # in one pass, which bounds the memory of its logits


def packed_scores(model: Any, cache: Any, replies: Sequence[Reply]) -> list[float]:
    """Log-likelihoods. Tokens that replies share are read once; each sees only its ancestors."""
    scores: list[float] = []
    for some in _in_passes(replies):
        nodes = {path: n for n, path in enumerate(dict.fromkeys(_paths(some)))}
        seen = cache.get_seq_length()
        visible = torch.zeros(len(nodes), seen + len(nodes), dtype=torch.bool)
        visible[:, :seen] = True
        for path, node in nodes.items():
            if len(path) > 1:
                visible[node] = visible[nodes[path[:-1]]]
            visible[node, seen + node] = True
        mask = torch.where(visible, 0.0, torch.finfo(model.dtype).min).to(model.device, model.dtype)
        positions = torch.tensor([[seen + len(path) - 1 for path in nodes]], device=model.device)
        # Qwen's images take up fewer positions than tokens.
        if (shift := getattr(model.base_model, "rope_deltas", None)) is not None:
            positions = positions + shift
        shape = {"attention_mask": mask[None, None], "position_ids": positions}
        scores += _read(model, cache, nodes, some, shape)
    return scores


def separate_scores(model: Any, cache: Any, replies: Sequence[Reply]) -> list[float]:
    """The same with a pass for each, for layers that take no mask, such as recurrent ones."""
    return [
        _read(model, cache, {path: n for n, path in enumerate(_paths([one]))}, [one], {})[0]
        for one in replies
    ]


def _read(
    model: Any, cache: Any, nodes: dict[Tokens, int], replies: Sequence[Reply], shape: Any
) -> list[float]:
    steps = [
        [(nodes[asked + answer[:n]], token) for n, token in enumerate(answer)]
        for asked, answer in replies
    ]
    rows = {node: n for n, node in enumerate(sorted({node for one in steps for node, _ in one}))}
    # transformers is renaming it.
    keyword = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
    logits = model(
        input_ids=torch.tensor([[path[-1] for path in nodes]], device=model.device),
        logits_to_keep=torch.tensor(list(rows), device=model.device),
        **{keyword: deepcopy(cache)},
        **shape,
    ).logits[0]
    if len(logits) > len(rows):  # it ignores logits_to_keep
        logits = logits[list(rows)]
    chances = logits.float().log_softmax(-1).cpu()
    return [sum(chances[rows[node], token].item() for node, token in one) for one in steps]


def _paths(replies: Iterable[Reply]) -> list[Tokens]:
    """Each token to read, with all before it. An answer's last token is only predicted."""
    whole = (asked + answer for asked, answer in replies)
    return [tokens[:end] for tokens in whole for end in range(1, len(tokens))]


def _in_passes(replies: Sequence[Reply]) -> list[list[Reply]]:
    passes: list[list[Reply]] = []
    paths: set[Tokens] = set()
    for reply in replies:
        paths.update(_paths([reply]))
        if not passes or len(paths) > MAX_TOKENS:
            passes.append([])
            paths = set(_paths([reply]))
        passes[-1].append(reply)
    return passes
