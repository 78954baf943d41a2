"""Turns a source's items into a batch of arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfplasma import _elements, _records, _tensors
from tfplasma._elements import Names
from tfplasma._tensors import Array

_NUMBERS = (bool, int, float, complex)
_STRINGS = (str, bytes)


class Mismatch(ValueError):
    """One of a batch's items is unlike the first."""

    def __init__(self, row: int, where: str, has: str, first_has: str) -> None:
        super().__init__(
            f"the item{where} has {has}, but the first of its batch has {first_has}. "
            "To pad or otherwise join such items, give the Loader a function as collate="
        )
        self.row = row


class BadItem(Exception):
    """An item cannot become an array. The reason is this error's cause."""

    def __init__(self, row: int) -> None:
        self.row = row


class Rows:
    """Some rows of an array. They are copied only once, straight to where they are needed."""

    def __init__(self, array: Array, indices: Array) -> None:
        self._array, self._indices = array, indices
        self.dtype, self.shape = array.dtype, (len(indices), *array.shape[1:])

    def copy_to(self, out: Array) -> None:
        # The indices are in range, and the default mode would copy through a buffer to check that.
        self._array.take(self._indices, 0, out, "clip")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return self._array[self._indices]


def _is_one_tensor(values: list[Any]) -> bool:
    """Return whether a list has only numbers, only strings, or only lists of that kind."""
    types = set(map(type, values))
    if types == {list}:
        return all(map(_is_one_tensor, values))
    return all(issubclass(t, _STRINGS) for t in types) or all(
        issubclass(t, (*_NUMBERS, np.number, np.bool_)) for t in types
    )


def parts_of(value: Any) -> Mapping[Any, Any] | None:
    """Return what a container holds, by key or index, or None for a leaf.

    A list of arrays is a container, as `[image, label]` is. A list of numbers is one array.
    """
    if type(value) is np.ndarray or type(value) in _NUMBERS:
        return None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) or (isinstance(value, list) and not _is_one_tensor(value)):
        return dict(enumerate(value))
    return None


def like(container: Any, parts: dict[Any, Any]) -> Any:
    """Return a container of the same kind that holds `parts`. A list becomes a tuple."""
    if isinstance(container, Mapping):
        return parts
    if hasattr(container, "_fields"):
        return container._make(parts.values())
    return tuple(parts.values())


def _to_leaf(array: Array) -> Any:
    is_text = array.dtype.kind in "UT" or (
        array.dtype.kind == "O" and array.size > 0 and isinstance(array.flat[0], str)
    )
    return _records.Text(array) if is_text else array


def as_batch(value: Any) -> Any:
    """Return a value that is a batch already, with arrays for its leaves."""
    if type(value) is np.ndarray:
        return _to_leaf(value)
    if (parts := parts_of(value)) is not None:
        return like(value, {key: as_batch(part) for key, part in parts.items()})
    return value if _records.take_apart(value) else _to_leaf(_tensors.as_array(value, None))


def stack(items: Sequence[Any], where: str = "") -> Any:
    """Return a batch that nests as the items do, with a row for each in every array.

    Raises:
        Mismatch: An item differs from the first in its nesting, a shape or a dtype.
        BadItem: An item has something that is no array.
    """
    first_parts = parts_of(items[0])
    if first_parts is None:
        return _to_leaf(_stack_leaves(items, where))
    all_parts = [parts_of(item) or {} for item in items]
    for row, parts in enumerate(all_parts):
        if parts.keys() != first_parts.keys():
            raise Mismatch(row, where, f"the parts {list(parts)}", str(list(first_parts)))
    columns = {key: stack([p[key] for p in all_parts], f"{where}[{key!r}]") for key in first_parts}
    return like(items[0], columns)


def _stack_leaves(values: Sequence[Any], where: str) -> Array:
    if all(type(value) in _NUMBERS for value in values):
        return np.array(values)
    arrays: list[Array] = []
    try:
        for value in values:
            arrays.append(_tensors.as_array(value, None))
    except Exception as error:
        raise BadItem(len(arrays)) from error
    first = arrays[0]
    for row, array in enumerate(arrays):
        if array.shape != first.shape:
            raise Mismatch(row, where, f"shape {array.shape}", str(first.shape))
        if array.dtype != first.dtype and not _may_promote(values[0], values[row], first, array):
            raise Mismatch(row, where, f"dtype {array.dtype}", str(first.dtype))
    return np.stack(arrays) if first.dtype.kind == "O" else np.array(arrays)


def _may_promote(a: Any, b: Any, a_array: Array, b_array: Array) -> bool:
    """Return whether two dtypes differ only as strings' widths do, or as 1 and 1.5 do."""
    kinds = {a_array.dtype.kind, b_array.dtype.kind}
    if kinds & set("OSUT"):
        return len(kinds) == 1
    return not hasattr(a, "dtype") and not hasattr(b, "dtype")


def flatten(batch: Any) -> tuple[Names, list[Any]]:
    """Return a batch's names and leaves. The outer tuple tells a lone array from a tuple."""
    return _elements.flatten((batch,))


def rebuild(names: Names, leaves: list[Any]) -> Any:
    """Undo `flatten`."""
    return _elements.rebuild(names, leaves)[0]
