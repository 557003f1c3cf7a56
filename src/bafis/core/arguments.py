"""Refuses a Python argument of the wrong type, before it can fail somewhere deep inside."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from bafis.core.errors import InputError

Given = ParamSpec("Given")
Result = TypeVar("Result")
WORDS = {str: "text", os.PathLike: "a path", Mapping: "a dict", Iterable: "a list of those"}


def kind_of(value: object) -> str:
    return f"a value of type {type(value).__name__}"


def checked(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """Checks the parameters that are annotated with nothing but the types in WORDS."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Given.args, **kwargs: Given.kwargs) -> Result:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            kinds = _kinds(parameter.annotation)
            unset = value is None and parameter.default is not parameter.empty
            if set(kinds) <= WORDS.keys() and not unset and not _fits(value, kinds):
                fix = f"Give {' or '.join(WORDS[kind] for kind in kinds)}."
                raise InputError(f"`{name}` can't be {kind_of(value)}.", fix)
        return function(*args, **kwargs)

    return call


def _kinds(annotation: Any) -> tuple[Any, ...]:
    union = get_origin(annotation) in (Union, UnionType)
    options = get_args(annotation) if union else (annotation,)
    return tuple(get_origin(one) or one for one in options if one is not type(None))


def _fits(value: object, kinds: tuple[Any, ...]) -> bool:
    if Iterable in kinds and isinstance(value, list | tuple | set):
        return all(isinstance(item, str | os.PathLike) for item in value)
    return isinstance(value, kinds)
