"""Sources with `__len__` and `__getitem__`."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.batch import (
    ARRAY,
    OBJECT,
    Batch,
    Deferred,
    Nest,
    layout_of,
    leaves_of,
    rebuild,
)
from tfplasma._loader.fetch import stacking
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import NO_ITEM, Cursor
from tfplasma._loader.fetch.leaves import is_torch_tensor
from tfplasma._loader.fetch.source import ByIndex, Reserve
from tfplasma._paths import DICT, TUPLE
from tfplasma._tensors import Array

_LARGE_ITEM = 32 << 10  # Below this, stacking item by item costs more than it saves.


class Indexed(ByIndex):
    """Item `i` is `source[i]`."""

    @staticmethod
    def accepts(source: Any) -> bool:
        return hasattr(source, "__len__") and hasattr(source, "__getitem__")

    def count_items(self) -> int:
        return len(self.source)

    def fetch(self, indices: Array, cursor: Cursor, reserve: Reserve | None) -> Batch:
        chosen: list[int] = indices.tolist()
        items: list[Any] = []
        try:
            if self.recipe.collate is None:  # Its first item is used at once, and needs no copy.
                first = self._item(chosen[0], cursor)
                if not self.recipe.is_batched:
                    return stacking.flatten(first)
                rest = map(self._item, chosen[1:], itertools.repeat(cursor))
                if batch := _stack_in_place(first, rest, len(chosen), reserve, items):
                    return batch
            items += _native.fetch_items(self.source, chosen[len(items) :], cursor.memory, Copier())
        except StopIteration as error:
            raise RuntimeError("the source's __getitem__ raised StopIteration") from error
        return stacking.join(items, chosen, self.recipe, cursor)

    def fetch_leaving_out(
        self, indices: Array, cursor: Cursor, leave_out: Callable[[int, Exception], None]
    ) -> Batch | None:
        items, good, copier = list[Any](), list[int](), Copier()
        for index in indices.tolist():
            try:
                items += _native.fetch_items(self.source, [index], cursor.memory, copier)
                good.append(index)
            except Exception as error:
                leave_out(index, error)
        return stacking.join(items, good, self.recipe, cursor) if good else None

    def _item(self, index: int, cursor: Cursor) -> Any:
        cursor.move_to(index)
        return self.source[index]


def _stack_in_place(
    first: Any, rest: Iterator[Any], count: int, reserve: Reserve | None, items: list[Any]
) -> Batch | None:
    """Copy each large item into the store while it is still in the processor's cache.

    If the items are not all large and alike, it returns None, and adds those that it has made to
    `items`.
    """
    nest, leaves = stacking.flatten(first)
    arrays = None
    if reserve and _is_dense(nest) and sum(leaf.nbytes for leaf in leaves) >= _LARGE_ITEM:
        blanks = [Deferred((count, *leaf.shape), leaf.dtype) for leaf in leaves]
        arrays = reserve(Batch(nest, blanks))
    if arrays is None:
        items += Copier().each([first])
        return None
    layout = layout_of(Batch(nest, leaves))
    for row in range(count):
        if row > 0:
            item = next(rest)
            if layout_of(flat := stacking.flatten(item)) != layout:
                items += [_item_at(earlier, Batch(nest, arrays)) for earlier in range(row)]
                items += Copier().each([item])
                return None
            leaves = flat.leaves
        for array, leaf in zip(arrays, leaves, strict=True):
            array[row] = leaf
    return Batch(nest, arrays)


def _is_dense(nest: Nest) -> bool:
    """Return whether the nest has only arrays, in tuples, dicts and namedtuples."""
    if not nest.parts:
        return nest != OBJECT
    return (nest.kind in (TUPLE, DICT) or ":" in nest.kind) and all(map(_is_dense, nest.parts))


def _item_at(row: int, batch: Batch) -> Any:
    pairs = zip(leaves_of(batch.nest).values(), batch.leaves, strict=True)
    return rebuild(
        batch.nest, (a[row, ...].copy() if kind == ARRAY else a[row].tolist() for kind, a in pairs)
    )


class IndexedByBatch(Indexed):
    """A batch's items are `source.__getitems__(indices)`, as in PyTorch."""

    @staticmethod
    def accepts(source: Any) -> bool:
        # A subclass that replaces only `__getitem__` would be ignored by its base's `__getitems__`.
        for cls in type(source).__mro__:
            if cls.__name__ == "Subset" and cls.__module__.startswith("torch."):
                return IndexedByBatch.accepts(source.dataset)  # Otherwise it is only a loop.
            if "__getitems__" in vars(cls):
                return Indexed.accepts(source) and callable(source.__getitems__)
            if "__getitem__" in vars(cls):
                break
        return False

    def fetch(self, indices: Array, cursor: Cursor, reserve: Reserve | None) -> Batch:
        if not self.recipe.is_batched:
            return super().fetch(indices, cursor, reserve)
        chosen: list[int] = indices.tolist()
        cursor.move_to_batch(chosen[0])
        try:
            items = self._get_items(chosen.copy())
        except Exception:
            self._blame_an_item(chosen, cursor)
            raise
        if self.recipe.collate:
            is_list = type(items) is list
            return stacking.flatten(self.recipe.collate(Copier().each(items) if is_list else items))
        if _is_stacked(items, len(chosen)):
            return stacking.flatten(items)
        rows = chosen if len(items) == len(chosen) else [NO_ITEM] * len(items)
        return stacking.join(list(items), rows, self.recipe, cursor)

    def _get_items(self, indices: list[int]) -> Any:
        return self.source.__getitems__(indices)

    fetch_leaving_out = ByIndex.fetch_leaving_out

    def _blame_an_item(self, indices: list[int], cursor: Cursor) -> None:
        """Leave the cursor at the first item that fails alone, or else at the batch."""
        with contextlib.suppress(Exception):
            for index in indices:
                cursor.move_to(index)
                self.source.__getitems__([index])
            cursor.move_to_batch(indices[0])


class HuggingFace(IndexedByBatch):
    """Its `__getitems__` reads whole columns, and only cuts them into rows that we would stack."""

    @staticmethod
    def accepts(source: Any) -> bool:
        module = getattr(getattr(type(source), "__getitems__", None), "__module__", None)
        return module == "datasets.arrow_dataset" and IndexedByBatch.accepts(source)

    def _get_items(self, indices: list[int]) -> Any:
        if self.recipe.collate:
            return super()._get_items(indices)
        columns = self.source[indices]
        count = len(columns[next(iter(columns))])
        if all(_is_dense_column(column, count) for column in columns.values()):
            return dict(columns)
        return [{name: column[row] for name, column in columns.items()} for row in range(count)]


def _is_dense_column(column: Any, count: int) -> bool:
    is_numeric = type(column) is np.ndarray and column.dtype.kind in "biufc"
    return (is_numeric or is_torch_tensor(column)) and column.shape[:1] == (count,)


def _is_stacked(result: Any, count: int) -> bool:
    """Return whether `__getitems__` has returned a batch, and not a list of items."""
    if isinstance(result, tuple):
        lengths = [getattr(part, "shape", ())[:1] for part in result]
        return len(result) != count or all(math.prod(length) == count > 1 for length in lengths)
    return isinstance(result, Mapping) or not isinstance(result, list)
