"""A source that is a function, which returns an iterator over one part of the data."""

from __future__ import annotations

import dis
import functools
import inspect
import re
from collections.abc import Iterator
from typing import Any

from tfplasma import _native
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.seeding import Seeder
from tfplasma._loader.fetch.source import Part, Stream
from tfplasma._loader.recipe import Recipe, Shard

# A parameter with a default value is told the shard only if it has one of these names.
_INDEX = re.compile(r"shard_?(index|idx|id|no|num|number|rank)?|(index|idx)_?shard", re.IGNORECASE)
_COUNT = re.compile(r"((n|num|total|number_of)_?)?shards|shards?_?(count|total)", re.IGNORECASE)


class Function(Stream):
    """Its parameters say what it is to be told: `(index, count)` or one shard, and `epoch`."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        bound = source.keywords if isinstance(source, functools.partial) else {}
        parameters = inspect.signature(source).parameters.values()
        free = [p for p in parameters if p.name not in bound and not _is_variadic(p)]
        self._takes_epoch = any(p.name == "epoch" for p in free)
        self._for_shard = [p for p in free if p.name != "epoch" and _is_for_shard(p)]
        if len(self._for_shard) > 2:
            raise TypeError(
                "a source's function takes (index, count), or one shard, or nothing, and perhaps "
                "epoch. Bind its other parameters with functools.partial: "
                f"{[p.name for p in free]}"
            )
        # One that ignores its shard would give all of the data for each part.
        if not any(_is_used(source, p.name) for p in self._for_shard):
            if recipe.shard.count > 1:
                raise ValueError(
                    "with shard=, the source's function must take (index, count), and use them"
                )
            self.strands = 1

    @staticmethod
    def accepts(source: Any) -> bool:
        return callable(source)

    def roots(self) -> dict[str, Any]:
        return {"0/_function": self.source, "1": self.recipe.collate}

    def start(self, shard: Shard, seed: int, epoch: int, seeder: Seeder) -> Part:
        values: list[Any] = [shard] if len(self._for_shard) == 1 else list(shard)
        if len(self._for_shard) == 2 and _is_count(self._for_shard[0].name):
            values.reverse()
        pairs = list(zip(self._for_shard, values, strict=False))
        keywords = {p.name: value for p, value in pairs if p.kind is not p.POSITIONAL_ONLY}
        if self._takes_epoch:
            keywords["epoch"] = epoch
        seeder.seed(seed, epoch, shard.index, "start")
        positionals = [value for p, value in pairs if p.kind is p.POSITIONAL_ONLY]
        return _Iterating(iter(self.source(*positionals, **keywords)), self.recipe)


class _Iterating:
    def __init__(self, items: Iterator[Any], recipe: Recipe) -> None:
        self._items, self._needs_copies = items, bool(recipe.batch_size or recipe.collate)

    def take(self, count: int, cursor: Cursor) -> list[Any]:
        copier = Copier() if self._needs_copies else None
        return _native.next_items(self._items, count, cursor.memory, copier)


def _is_variadic(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _is_count(name: str) -> bool:
    return name == "count" or bool(_COUNT.fullmatch(name))


def _is_for_shard(parameter: inspect.Parameter) -> bool:
    if parameter.default is parameter.empty:
        return True
    if _COUNT.fullmatch(parameter.name):
        return type(parameter.default) is int or (
            parameter.default is None and parameter.name.lower() != "shards"
        )
    is_replaceable = parameter.default is None or isinstance(parameter.default, (int, tuple))
    return is_replaceable and bool(_INDEX.fullmatch(parameter.name))


def _is_used(function: Any, parameter: str) -> bool:
    """Return False only if the function's code never reads this parameter."""
    while isinstance(function, functools.partial):
        function = function.func
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        function = function.__call__
    code = getattr(function, "__code__", None)
    if code is None or parameter not in code.co_varnames or parameter in code.co_cellvars:
        return True
    # Since Python 3.13 one instruction may load two variables.
    named = [step.argval for step in dis.get_instructions(code) if "FAST" in step.opname]
    is_named = any(parameter in (name if type(name) is tuple else (name,)) for name in named)
    return is_named or not {"locals", "vars", "eval"}.isdisjoint(code.co_names)
