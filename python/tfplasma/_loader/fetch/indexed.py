"""Sources with `__len__` and `__getitem__`."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.batch import (
    Batch,
)
from tfplasma._loader.fetch import rows, stacking
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import NO_ITEM, Cursor
from tfplasma._loader.fetch.leaves import is_torch_tensor
from tfplasma._loader.fetch.source import ByIndex, Reserve
from tfplasma._tensors import Array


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
                cursor.move_to(chosen[0])
                first = self.source[chosen[0]]
                if not self.recipe.is_batched:
                    return stacking.flatten(first)
                made = rows.stack_as_made(self.source, first, chosen, cursor, reserve)
                if isinstance(made, Batch):
                    return made
                items = made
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
        blamed = chosen if len(items) == len(chosen) else [NO_ITEM] * len(items)
        return stacking.join(list(items), blamed, self.recipe, cursor)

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
        return rows_of(columns, count)


def rows_of(columns: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """Cut columns into rows, as a Hugging Face dataset's `__getitems__` does."""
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
