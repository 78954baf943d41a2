"""Joins items into a flat batch."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfplasma import _native, _nests, _records
from tfplasma._loader.batch import (
    ARRAY,
    OBJECT,
    Batch,
    Deferred,
    Nest,
    Path,
    spell,
    tuple_of_arrays,
)
from tfplasma._loader.fetch import leaves
from tfplasma._loader.fetch.cursor import NO_ITEM, Cursor
from tfplasma._loader.recipe import Recipe
from tfplasma._paths import DICT, TUPLE
from tfplasma._tensors import Array

_USE_COLLATE = "To pad or otherwise join such items, give the Loader a function as collate="


class BadRow(Exception):
    """One of a batch's items cannot be stacked, for the reason that `error` gives."""

    def __init__(self, row: int, error: Exception) -> None:
        self.row, self.error = row, error


def _mismatch(row: int, path: Path, has: str, other_has: str) -> BadRow:
    text = f"the item{spell(path)} has {has}, but another of its batch has {other_has}"
    return BadRow(row, ValueError(f"{text}. {_USE_COLLATE}"))


class _Stacked(Deferred):
    def __init__(self, rows: Sequence[Array]) -> None:
        super().__init__((len(rows), *rows[0].shape), rows[0].dtype)
        self._rows = tuple(rows)

    def copy_to(self, out: Array) -> None:
        if out.dtype == self.dtype and _native.rows_are_alike(self._rows):
            _native.copy_rows(self._rows, out)
        else:
            out[...] = self._rows


class _StackedTensors(Deferred):
    """PyTorch stacks its own tensors in less time than it takes to view each as an array."""

    def __init__(self, rows: Sequence[Any], first: Array) -> None:
        super().__init__((len(rows), *first.shape), first.dtype)
        self._rows = rows

    def copy_to(self, out: Array) -> None:
        torch = sys.modules["torch"]
        torch.stack(self._rows, out=torch.from_numpy(out))


def join(items: list[Any], indices: Sequence[int], recipe: Recipe, cursor: Cursor) -> Batch:
    """Return the batch of these items, by stacking them or through the recipe's `collate`.

    If an item is to blame for an error, the cursor is left at its entry in `indices`.
    """
    if not recipe.is_batched:
        cursor.move_to(indices[0])
        return flatten(recipe.collate(items[0]) if recipe.collate else items[0])
    cursor.move_to(NO_ITEM)
    if recipe.collate:
        return flatten(recipe.collate(items))
    found: list[Any] = []
    try:
        return Batch(stack(items, (), found), found)
    except BadRow as bad:
        cursor.move_to(indices[bad.row])
        raise bad.error from None


def container_of(value: Any) -> tuple[str, Mapping[Any, Any]] | None:
    """Return a container's kind and what it holds, by key or index. A leaf gives None.

    A list of arrays is a container, as `[image, label]` is. A list of numbers is one array.
    """
    if type(value) is np.ndarray or type(value) in leaves.PYTHON_NUMBERS:
        return None
    is_listed = isinstance(value, list) and leaves.scalar_types(value) is None
    if (is_listed or isinstance(value, (tuple, Mapping))) and (found := _nests.take_apart(value)):
        return (TUPLE, found[1]) if is_listed else found
    from tfplasma._loader.fetch import tables  # Its columns are stacked here.

    return (DICT, columns) if (columns := tables.unlike_columns(value)) else None


def flatten(value: Any) -> Batch:
    """Return the flat form of a value that is a batch already."""
    if type(value) is tuple and set(map(type, value)) == {np.ndarray}:  # Most batches are so.
        return Batch(tuple_of_arrays(len(value)), list(value))
    found: list[Any] = []
    return Batch(flatten_into(value, found), found)


def flatten_into(value: Any, found: list[Any]) -> Nest:
    """Add the leaves of a value to `found`, and return how they nest."""

    def visit(part: Any, _: Path) -> Nest | _nests.Container:
        nest = ARRAY
        if type(part) is not np.ndarray:
            if container := container_of(part) or _records.take_apart(part):
                return container
            try:
                nest, part = leaves.from_value(part)
            except (TypeError, ValueError):
                nest = OBJECT
        found.append(part)
        return nest

    return _nests.walk(value, visit)


def stack(items: Sequence[Any], path: Path, found: list[Any]) -> Nest:
    """Add to `found` an array for each leaf of the items, with a row for each item.

    Returns:
        How those arrays nest.

    Raises:
        BadRow: An item differs from the others in its nesting, a shape or a dtype, or has
            something that is no array.
    """
    if (container := container_of(items[0])) is None:
        nest, leaf = _stack_leaves(items, path)
        found.append(leaf)
        return nest
    kind, first = container
    columns = zip(first, _columns(items, first, path), strict=True)
    return Nest(kind, tuple(first), tuple([stack(c, (*path, key), found) for key, c in columns]))


def _columns(items: Sequence[Any], first: Mapping[Any, Any], path: Path) -> list[Sequence[Any]]:
    types = set(map(type, items))
    if types == {tuple} and set(map(len, items)) == {len(first)}:
        return list(zip(*items, strict=True))
    rows = items if types == {dict} else [(container_of(item) or ("", {}))[1] for item in items]
    for row, parts in enumerate(rows):
        if parts.keys() != first.keys():
            raise _mismatch(row, path, f"the parts {list(parts)}", str(list(first)))
    return [[parts[key] for parts in rows] for key in first]


def _stack_leaves(values: Sequence[Any], path: Path) -> tuple[Nest, Any]:
    if _native.rows_are_alike(rows := tuple(values)):
        return ARRAY, _Stacked(rows)
    if (first := leaves.first_of_alike_tensors(values)) is not None:
        return ARRAY, _StackedTensors(values, first)
    types = None if type(values[0]) is np.ndarray else leaves.scalar_types(list(values))
    if types is not None and (len(types) == 1 or not any(issubclass(t, np.generic) for t in types)):
        with contextlib.suppress(ValueError):  # The loops below find the item to blame.
            return leaves.from_scalars(list(values), types)
    if set(map(type, values)) != {np.ndarray} or len({(a.shape, a.dtype) for a in values}) > 1:
        values = _alike_arrays(values, path)
    return ARRAY, np.stack(values) if values[0].dtype.hasobject else _Stacked(values)


def _alike_arrays(values: Sequence[Any], path: Path) -> list[Array]:
    """Return arrays of one shape and dtype. Python's numbers take the dtype of the other values."""
    kinds, arrays = [], []
    for row, value in enumerate(values):
        try:
            kind, array = leaves.from_value(value)
        except (TypeError, ValueError) as error:
            text = f"the item{spell(path)} cannot be stacked: {error}. {_USE_COLLATE}"
            raise BadRow(row, type(error)(text)) from None
        kinds.append(kind)
        arrays.append(leaves.standard(array))
    if ARRAY in kinds:
        dtype = arrays[kinds.index(ARRAY)].dtype
    else:
        dtype = np.result_type(*{array.dtype for array in arrays})
    for row, (kind, array) in enumerate(zip(kinds, arrays, strict=True)):
        if array.shape != arrays[0].shape:
            raise _mismatch(row, path, f"shape {array.shape}", str(arrays[0].shape))
        if array.dtype == dtype:
            continue
        if kind is ARRAY:
            raise _mismatch(row, path, f"dtype {array.dtype}", str(dtype))
        if (cast := leaves.cast_exactly(array, dtype)) is None:
            has = f"the value {values[row]!r:.100}"
            raise _mismatch(row, path, has, f"dtype {dtype}, which cannot hold that exactly")
        arrays[row] = cast
    return arrays
