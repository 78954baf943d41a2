"""The columns of a source that is plain data. Item `i` is row `i` of each."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.batch import ARRAY, Batch, Deferred, Nest, Path, rebuild
from tfplasma._loader.fetch import stacking
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.dtypes import CommonDtypes
from tfplasma._tensors import Array

_MOST_FORMS = 64  # This many entries of a list, each of other types, decide its dtypes.

# A worker sets this. It then reads lists without writing to them, so that they stay in memory once.
spares_pages = False


class Column:
    """Reads anything that has `__getitem__`, one row at a time."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def items(self, indices: Array) -> list[Any]:
        """Return these rows, as values that the user's code may write to."""
        return _native.fetch_items(self.values, indices.tolist(), Cursor().memory, Copier())

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        """Do as `stacking.stack` does, with these rows."""
        return stacking.stack(self.items(indices), path, found)

    def flatten(self, index: Array, found: list[Any]) -> Nest:
        """Do as `stacking.flatten_into` does, with one row that is a batch already."""
        return stacking.flatten_into(self.items(index)[0], found)


class _Rows(Deferred):
    def __init__(self, array: Array, indices: Array) -> None:
        super().__init__((len(indices), *array.shape[1:]), array.dtype)
        self._array, self._indices = array, indices

    def copy_to(self, out: Array) -> None:
        flags = self._array.flags
        if flags.c_contiguous and flags.aligned and out.dtype == self.dtype:
            # The indices are in range. The default mode would copy through a buffer to check that.
            self._array.take(self._indices, 0, out, "clip")
        else:  # `take` would first copy the whole array.
            out[...] = self._array[self._indices]


class Dense(Column):
    """An array, in any layout."""

    def items(self, indices: Array) -> list[Any]:
        return list(self.values[indices])

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        found.append(_Rows(self.values, indices))
        return ARRAY


class Sparse(Column):
    """One of SciPy's matrices, in compressed rows."""

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        return stacking.flatten_into(self.values[indices], found)


class Listed(Column):
    """A list, or a vector of objects. Its numbers get one dtype in all batches."""

    def __init__(self, values: list[Any] | Array, is_stacked: bool) -> None:
        super().__init__(values)
        self._dtypes = CommonDtypes()
        firsts = _native.first_of_each_form(values, _MOST_FORMS) if is_stacked else []
        self.unusual = firsts[1:]  # These entries have other types than the first.
        for index in firsts if self.unusual else ():
            with contextlib.suppress(Exception):  # Its batch reports the error.
                self._dtypes.note(stacking.flatten(values[index]))

    def items(self, indices: Array) -> list[Any]:
        return _native.copy_entries(self.values, indices.tolist(), spares_pages, Copier())

    def _entries(self, indices: Array) -> list[Any]:
        """Return these rows, which must not be written to."""
        return _native.copy_entries(self.values, indices.tolist(), spares_pages, None)

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        entries, leaves = self._entries(indices), list[Any]()
        try:
            nest = stacking.stack(entries, path, leaves)
        except stacking.BadRow:
            if isinstance(self.values, list) or any(map(_has_parts, entries)):
                raise
            # A table's cells may be missing, or decimals. They stay objects, as they are there.
            nest, leaves = ARRAY, [np.array(entries, object)]
        return self._add(Batch(nest, leaves), found)

    def flatten(self, index: Array, found: list[Any]) -> Nest:
        return self._add(stacking.flatten(self._entries(index)[0]), found)

    def _add(self, batch: Batch, found: list[Any]) -> Nest:
        if self.unusual:
            self._dtypes.apply(batch)
        found += batch.leaves
        return batch.nest


def _has_parts(value: Any) -> bool:
    return isinstance(value, (list, tuple, Mapping, np.ndarray))


def of_array(array: Array, is_stacked: bool) -> Column:
    """Return the column that reads an array. `is_stacked` says that there is no `collate`."""
    return Listed(array, is_stacked) if array.dtype == object and array.ndim == 1 else Dense(array)


class Group(Column):
    """Columns in a tuple, a namedtuple or a dict."""

    def __init__(self, kind: str, columns: Mapping[Any, Column]) -> None:
        super().__init__(columns)
        self._nest = Nest(kind, tuple(columns), (ARRAY,) * len(columns))

    def items(self, indices: Array) -> list[Any]:
        rows = zip(*(column.items(indices) for column in self.values.values()), strict=True)
        return [rebuild(self._nest, iter(row)) for row in rows]

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        parts = [column.stack(indices, (*path, key), found) for key, column in self.values.items()]
        return Nest(self._nest.kind, self._nest.keys, tuple(parts))

    def flatten(self, index: Array, found: list[Any]) -> Nest:
        parts = [column.flatten(index, found) for column in self.values.values()]
        return Nest(self._nest.kind, self._nest.keys, tuple(parts))
