"""Searches the objects that a source can reach, through the user's own code too."""

from __future__ import annotations

import collections
import contextlib
import functools
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

Found = TypeVar("Found")

_MAX_OBJECTS, _MAX_ITEMS = 50_000, 1_000  # They bound the search.
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_REFER_TO_NOTHING = (int, float, str, bytes, np.ndarray)


def search(root: Any, recognize: Callable[[Any], Found | None]) -> Iterator[tuple[str, Found]]:
    """Yield what `recognize` makes of each object, and a path that is the same in every process.

    The search does not go on through an object that was recognized.
    """
    seen, pending = {id(root): root}, collections.deque([("", root)])
    while pending and len(seen) < _MAX_OBJECTS:
        path, value = pending.popleft()
        if (found := recognize(value)) is not None:
            yield path, found
            continue
        for name, inner in _references(value):
            if id(inner) not in seen and not isinstance(inner, _REFER_TO_NOTHING):
                seen[id(inner)] = inner
                pending.append((f"{path}/{name}", inner))


def _is_users_code(module_name: str | None) -> bool:
    path = getattr(sys.modules.get(module_name or ""), "__file__", None)
    return module_name == "__main__" or bool(path and not path.startswith(_LIBRARY_FOLDERS))


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _references(value: Any) -> Iterator[tuple[object, Any]]:
    """Yield what a value refers to, each under a name that is the same in every process."""
    if isinstance(value, (list, tuple)):
        yield from enumerate(value if len(value) <= _MAX_ITEMS else ())
    elif isinstance(value, dict):
        yield from enumerate(value.values() if len(value) <= _MAX_ITEMS else ())
    elif isinstance(value, types.FunctionType):
        yield from _function_references(value)
    elif isinstance(value, functools.partial):
        yield from enumerate([value.func, value.args, value.keywords])
    elif isinstance(value, (types.MethodType, types.BuiltinMethodType)) or (
        type(value).__name__ == "cython_function_or_method"
    ):
        yield from ((name, getattr(value, name, None)) for name in ("__self__", "__func__"))
    elif isinstance(value, type):
        if _is_users_code(value.__module__):
            yield from [*sorted(vars(value).items()), ("bases", value.__bases__)]
    elif not isinstance(value, types.ModuleType):
        yield from [
            *sorted(getattr(value, "__dict__", {}).items(), key=_name),
            ("type", type(value)),
        ]


def _name(pair: tuple[object, Any]) -> str:
    return str(pair[0])


def _function_references(function: types.FunctionType) -> Iterator[tuple[object, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            yield name, cell.cell_contents
    if not _is_users_code(function.__module__):
        return
    yield "defaults", function.__defaults__
    names = sorted(set(_names_in(function.__code__)))
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, types.ModuleType) and _is_users_code(value.__name__):
            yield from ((f"{name}.{inner}", vars(value).get(inner)) for inner in names)
        yield name, value
