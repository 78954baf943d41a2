"""Sources that are plain data: lists, arrays and tables, alone or in tuples and dicts."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfplasma import _tensors
from tfplasma._loader.batch import Batch, Path
from tfplasma._loader.fetch import columns, leaves, stacking, tables
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.source import ByIndex, Reserve, Source
from tfplasma._loader.recipe import Recipe
from tfplasma._tensors import Array

_ARRAY_PACKAGES = ("tensorflow", "torch", "jax", "jaxlib")


def _packages_of(value: Any) -> set[str]:
    return {cls.__module__.partition(".")[0] for cls in type(value).__mro__}


def _is_sparse(value: Any) -> bool:
    return hasattr(type(value), "tocsr") and "scipy" in _packages_of(value)


def _is_array(value: Any) -> bool:
    is_foreign = hasattr(type(value), "__array__") and _packages_of(value) & {*_ARRAY_PACKAGES}
    return isinstance(value, np.ndarray) or bool(is_foreign)


def _is_group(value: Any) -> bool:
    """Return whether a value holds columns. A dict with the keys 0, 1 and so on holds items."""
    if isinstance(value, Mapping):
        return not value or any(type(key) is not int for key in value) or 0 not in value
    return isinstance(value, tuple)


class Arrays(ByIndex):
    """Item `i` is row `i` of each column."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        self._column = columns.Column(())
        self.count_items()
        self._to_column(source, (), is_stacked=False)  # It refuses what cannot be read exactly.

    @staticmethod
    def accepts(source: Any) -> bool:
        is_column = _is_array(source) or _is_sparse(source) or tables.is_table_or_column(source)
        return is_column or type(source) is list or _is_group(source)

    def count_items(self) -> int:
        lengths = set(_lengths(self.source))
        if len(lengths) != 1:
            raise ValueError(f"the source's arrays must have one length, not {sorted(lengths)}")
        return lengths.pop()

    def roots(self) -> dict[str, Any]:
        # Without `collate`, only a column of the user's own class can run code that draws.
        return {"0": self._column, "1": self.recipe.collate} if self._runs_users_code() else {}

    def _runs_users_code(self) -> bool:
        return self.recipe.collate is not None or any(map(_is_indexed, _within(self._column)))

    def unusual_items(self) -> list[int]:
        return [
            i for c in _within(self._column) if isinstance(c, columns.Listed) for i in c.unusual
        ]

    def opened(self) -> Source:
        opened = copy.copy(self)
        opened._column = self._to_column(self.source, (), is_stacked=self.recipe.collate is None)
        opened.source = None  # A worker needs only the columns.
        return opened

    def _to_column(self, value: Any, path: Path, is_stacked: bool) -> columns.Column:
        if tables.is_table_or_column(value):
            return tables.to_column(value, path, is_stacked)
        if _is_group(value) and (container := stacking.container_of(value)):
            kind, parts = container
            inner = {k: self._to_column(part, (*path, k), is_stacked) for k, part in parts.items()}
            return columns.Group(kind, inner)
        if _is_sparse(value):
            return columns.Sparse(value.tocsr())
        if _is_array(value):
            array = value if _tensors.is_plain_array(value) else leaves.from_array_like(value)
            return columns.of_array(np.asarray(array), is_stacked)
        return columns.Listed(value, is_stacked) if type(value) is list else columns.Column(value)

    def fetch(self, indices: Array, cursor: Cursor, reserve: Reserve | None) -> Batch:
        column, recipe = self._column, self.recipe
        if recipe.collate is not None:
            return stacking.join(column.items(indices), indices.tolist(), recipe, cursor)
        found: list[Any] = []
        if not recipe.is_batched:
            cursor.move_to(indices[0])
            return Batch(column.flatten(indices, found), found)
        cursor.move_to_batch(indices[0])
        try:
            return Batch(column.stack(indices, (), found), found)
        except stacking.BadRow as bad:
            cursor.move_to(indices[bad.row])
            raise bad.error from None


def _lengths(value: Any) -> Iterator[int]:
    if _is_group(value):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _lengths(part)
    elif _is_sparse(value):
        yield value.shape[0]
    elif tables.is_lazy(value):
        raise TypeError("a polars LazyFrame has no rows yet: give the Loader its collect()")
    elif isinstance(value, (str, bytes)) or not hasattr(value, "__len__"):
        raise TypeError(
            "a tuple or dict as a source holds one array or list for each part of an item, and "
            f"not a {type(value).__name__}. Give whole items in a list"
        )
    else:
        yield len(value)


def _within(column: columns.Column) -> Iterator[columns.Column]:
    if isinstance(column, columns.Group):
        for inner in column.values.values():
            yield from _within(inner)
    else:
        yield column


def _is_indexed(column: columns.Column) -> bool:
    return type(column) is columns.Column
