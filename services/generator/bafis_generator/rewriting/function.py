"""A Python function that rewrites prompts. It runs where the command does, never on a worker."""

import inspect
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from types import CodeType
from typing import Any

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study.registry import digest_of
from bafis_generator.backends.function_backend import function_name
from bafis_generator.generating.threads import storable
from bafis_generator.generating.variant import image_seed

REFERENCE = re.compile(r"(?P<module>.+\.py|[^\W\d][\w.]+):(?P<name>[^\W\d][\w.]*)")
SIGNATURE = "Write it as `def rewrite(prompt)` or `def rewrite(prompt, seed)`, and return the text."
LONGEST_TEXT = 32_000  # the most that the Images API takes


class FunctionRewriter:
    """Called once for each image, so that it can vary the text."""

    def __init__(self, function: Callable[..., object], seed: int) -> None:
        self.source = function_name(function)
        module = getattr(getattr(function, "func", function), "__module__", None)
        self.digest = digest_of(_definition(function, module, set()))
        self._function, self._seed = function, seed
        self.takes_seed = _takes_seed(function, self.source)

    def covered(self, prompts: Sequence[Prompt], images: int) -> list[Prompt]:
        return list(prompts)

    def text(self, prompt: Prompt, number: int) -> str:
        seed = [image_seed(str(self._seed), prompt, number)] * self.takes_seed
        try:
            text = self._function(prompt.text, *seed)
        except Exception as error:
            raise InputError(
                f"{self.source} raised {error!r} for {prompt.text!r}.",
                "Fix the function. No image was asked for.",
            ) from error
        if not isinstance(text, str) or not (tidy := (storable(text) or "").strip()):
            raise InputError(
                f"{self.source} returned {text!r:.80} for {prompt.text!r}, not a text.",
                "Return the text to send, or the prompt itself to leave it as it is.",
            )
        if len(tidy) > LONGEST_TEXT:
            raise InputError(
                f"{self.source} returned {len(tidy):,} characters for {prompt.text!r}.",
                f"Keep a text below {LONGEST_TEXT:,}.",
            )
        return tidy


def load_function(module: str, name: str) -> Callable[..., object]:
    """As for `python FILE` and `python -m MODULE`, its neighbours can be imported."""
    is_file = module.endswith(".py")
    path = Path(module).expanduser()
    if is_file and not path.is_file():
        raise InputError(f"{module} does not exist.", "Check the path.")
    if (folder := str(path.resolve().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        names = runpy.run_path(str(path)) if is_file else vars(import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Importing {module} raised {error!r}.", "Fix that first.") from error
    first, *rest = name.split(".")
    found: object = reduce(lambda owner, part: getattr(owner, part, None), rest, names.get(first))
    if not callable(found):
        own = ", ".join(key for key, value in names.items() if inspect.isfunction(value))
        raise InputError(f"{module} has no function {name}.", f"It has: {own or 'none'}.")
    return found


def _takes_seed(function: Callable[..., object], name: str) -> bool:
    if inspect.iscoroutinefunction(function):
        raise InputError(f"{name} is async, which a rewriting can't be.", SIGNATURE)
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in, such as str.format
        return False
    for arguments in (["prompt"], ["prompt", "seed"]):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        second = list(signature.parameters.values())[1:2]
        optional = any(p.name == "seed" and p.kind == p.POSITIONAL_OR_KEYWORD for p in second)
        return optional or "seed" in arguments
    raise InputError(f"{name}{signature} can't be called with a prompt.", SIGNATURE)


def _definition(value: Any, module: str | None, seen: set[int]) -> Any:
    """A function's code, with the plain data and the functions of its module that it uses.

    It tells whether a random function was edited, which its texts can't.
    """
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if id(value) in seen:
        return None
    of = partial(_definition, module=module, seen={*seen, id(value)})
    if isinstance(value, dict):
        return [[of(key), of(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return list(map(of, value))
    if isinstance(value, set | frozenset):
        return sorted(map(of, value), key=repr)
    return [type(value).__name__, *map(of, _parts(value, module))]


def _parts(value: Any, module: str | None) -> list[Any]:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value) and value.__module__ == module:
        used = [value.__globals__.get(name) for name in _names(value.__code__)]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, used, cells]
    if type(value).__module__ == module:
        return [getattr(value, "__dict__", None), vars(type(value)).get("__call__")]
    return []


def _names(code: CodeType) -> list[str]:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return [*code.co_names, *(name for one in inner for name in _names(one))]
