"""Searches the objects that a source can reach, through the user's own code too.

It runs none of that code, and has no bound. The extension module follows data. This module follows
the names in functions and classes, and spells the way to each object that is found.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import itertools
import logging
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

from tfplasma import _native

_CODE = (types.FunctionType, type, types.ModuleType)
# These lead to all of a program, and to nothing that an item depends on.
_DEAD_ENDS = (logging.Logger, threading.Thread, types.FrameType, types.TracebackType)
_LIBRARY_DEAD_ENDS = [
    ("tensorflow.python.eager.context", "Context"),
    ("tensorflow.python.framework.ops", "Graph"),
]
# The modules and classes of these packages hold no generator but the global ones.
_WELL_KNOWN = {*sys.stdlib_module_names, "numpy", "pandas", "torch", "tensorflow", "keras"}
_INSTALLED = ("/site-packages/", "/dist-packages/")


class Unsearched:
    """The search does not go through an instance of this class."""


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an object's `__dict__`, or an empty dict, without calling its `__getattr__`."""
    with contextlib.suppress(AttributeError):
        if type(found := object.__getattribute__(value, "__dict__")) is dict:
            return found
    return {}


def class_attributes(cls: type) -> dict[str, Any]:
    """Return what a class itself defines. It does not call the class's metaclass."""
    return dict(vars(type)["__dict__"].__get__(cls))


def is_users(module_name: Any) -> bool:
    """Return whether a module is the user's own, and not one of Python's or an installed one."""
    package = str(module_name).partition(".")[0]
    if package == "tfplasma" or (package != "__main__" and package in sys.stdlib_module_names):
        return False
    about = attributes_of(sys.modules.get(module_name)) or attributes_of(sys.modules.get(package))
    path = str(about.get("__file__") or about.get("__path__", ""))
    return package == "__main__" or not any(folder in path for folder in _INSTALLED)


def search(roots: dict[str, Any], wanted: tuple[type, ...]) -> dict[str, Any]:
    """Return the instances of `wanted`, each by a path that is the same in every process."""
    return Search(roots, wanted).found


class Search:
    """One search, which does not go on through what it has found.

    Attributes:
        found: As for `search`.
        code: The functions, classes and modules that were met.
        names: The global variables and attributes that the user's functions name.
    """

    def __init__(self, roots: dict[str, Any], wanted: tuple[type, ...]) -> None:
        self.found: dict[str, Any] = {}
        self.code: list[Any] = []
        self.names: set[str] = set()
        self._wanted, self._labels = wanted, dict[int, dict[int, str]]()
        # An installed package's code is followed only in the modules that define the roots.
        self._homes = {
            module_of(r if issubclass(type(r), _CODE) else type(r)) for r in roots.values()
        }
        dead_ends = [
            getattr(sys.modules.get(m), name, Unsearched) for m, name in _LIBRARY_DEAD_ENDS
        ]
        walk = _native.Walk((*wanted, *_CODE, *_DEAD_ENDS, *dead_ends, Unsearched))
        pending = collections.deque([(tuple[list[Any], ...](), roots)])
        while pending:
            way, references = pending.popleft()
            for chain in walk.search(references):
                if issubclass(type(end := chain[-1]), wanted):
                    self._add((*way, chain))
                elif issubclass(type(end), _CODE):
                    self.code.append(end)
                    pending.append(((*way, chain), self._references(end)))

    def _follows(self, code: Any) -> bool:
        module = module_of(code)
        return is_users(module) or (module in self._homes and module != "builtins")

    def _references(self, code: Any) -> dict[str, Any]:
        if type(code) is types.FunctionType:
            return dict(self._function_references(code))
        if str(module_of(code)).partition(".")[0] in _WELL_KNOWN and not self._follows(code):
            return {}
        if not issubclass(type(code), type):  # It is a module.
            return {} if is_users(module_of(code)) else self._only_wanted(attributes_of(code))
        attributes = class_attributes(code)
        references = dict(sorted(attributes.items(), key=lambda pair: str(pair[0])))
        if not self._follows(code):
            module = sys.modules.get(module_of(code))
            references = {**self._only_wanted(attributes), "module": module}
        return {**references, "bases": vars(type)["__bases__"].__get__(code)}

    def _only_wanted(self, attributes: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in list(attributes.items()) if issubclass(type(v), self._wanted)}

    def _function_references(self, function: types.FunctionType) -> Iterator[tuple[str, Any]]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            with contextlib.suppress(ValueError):  # The cell is empty.
                yield name, cell.cell_contents
        yield "attributes", function.__dict__
        if not self._follows(function):
            yield "module", sys.modules.get(module_of(function))
            return
        yield from (("defaults", function.__defaults__), ("keywords", function.__kwdefaults__))
        names = _names_in(function.__code__)
        self.names.update(names)
        for name in names:
            # A name that is no global variable may be a module that the function imports.
            value = function.__globals__.get(name, sys.modules.get(name))
            yield from _with_module_attributes(name, value, names, set())

    def _add(self, way: tuple[list[Any], ...]) -> None:
        labels = [self._label(*link) for chain in way for link in itertools.pairwise(chain)]
        path = "".join(f"/{label}" for label in labels if label)
        while path in self.found:  # Some links have no name, such as those to a set's entries.
            path += "'"
        self.found[path] = way[-1][-1]

    def _label(self, holder: Any, value: Any) -> str:
        if id(holder) not in self._labels:
            labels = self._labels[id(holder)] = {}
            for label, held in _labelled_references(holder):
                labels.setdefault(id(held), str(label))
            if issubclass(type(holder), functools.partial):  # Saved states rely on these numbers.
                keywords = holder.keywords
                self._labels[id(keywords)] = {
                    id(v): str(i) for i, v in enumerate(keywords.values())
                }
        return self._labels[id(holder)].get(id(value), "?")


def module_of(code: Any) -> Any:
    if issubclass(type(code), type):
        return vars(type)["__module__"].__get__(code)
    return (
        code.__module__ if type(code) is types.FunctionType else attributes_of(code).get("__name__")
    )


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    inner = [_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)]
    return tuple(sorted({*code.co_names, *itertools.chain(*inner)}))


def _with_module_attributes(
    label: str, value: Any, names: tuple[str, ...], seen: set[int]
) -> Iterator[tuple[str, Any]]:
    """Yield a value. For one of the user's modules, also yield what it has under these names."""
    if issubclass(type(value), types.ModuleType) and id(value) not in seen:
        seen.add(id(value))
        attributes = attributes_of(value) if is_users(module_of(value)) else {}
        for name in filter(attributes.__contains__, names):
            yield from _with_module_attributes(f"{label}.{name}", attributes[name], names, seen)
    if value is not None:
        yield label, value


def _labelled_references(holder: Any) -> Iterator[tuple[Any, Any]]:
    cls = type(holder)
    if issubclass(cls, (list, tuple)):
        yield from enumerate((list if issubclass(cls, list) else tuple).__iter__(holder))
    elif issubclass(cls, dict):
        for i, (key, value) in enumerate(list(dict.items(holder))):
            yield key if type(key) in (str, int) else i, value
    elif issubclass(cls, functools.partial):
        yield from enumerate([holder.func, holder.args, holder.keywords])
    elif cls is types.MethodType:
        yield from (("__self__", holder.__self__), ("__func__", holder.__func__))
    elif cls is types.BuiltinMethodType:
        yield "__self__", holder.__self__
    attributes = attributes_of(holder)
    yield from [("", attributes), *sorted(attributes.items(), key=lambda pair: str(pair[0]))]
    yield from _slots_of(holder)
    yield "type", cls
    yield from enumerate(gc.get_referents(holder) if cls is collections.deque else ())


def _slots_of(holder: Any) -> Iterator[tuple[str, Any]]:
    for cls in vars(type)["__mro__"].__get__(type(holder)):
        for name, slot in class_attributes(cls).items():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):  # The slot is empty.
                    yield name, slot.__get__(holder)
