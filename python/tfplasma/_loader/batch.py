"""A flat batch: its leaves in a list, and apart from them how they nest."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfplasma import _records
from tfplasma._nests import Nest as Nest
from tfplasma._nests import Path as Path
from tfplasma._paths import DICT, TUPLE
from tfplasma._tensors import Array

ARRAY = Nest("array")
# These two are arrays that were made from Python's own values, which have no dtype. The Loader may
# give them the dtype that other batches have.
NUMBERS, EMPTY = Nest("numbers"), Nest("empty")
OBJECT = Nest("object")  # It is no array, and arrives as it is.
_LEAVES = frozenset(leaf.kind for leaf in (ARRAY, NUMBERS, EMPTY, OBJECT))


class Batch(NamedTuple):
    """Its leaves are arrays, `Deferred` arrays and objects, in the order of `leaves_of(nest)`."""

    nest: Nest
    leaves: list[Any]


class Deferred:
    """An array whose rows are copied only once, straight to where they are needed."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype

    def copy_to(self, out: Array) -> None:
        """Fill an array of this shape and dtype. This class itself only stands for a shape."""
        raise TypeError("the array has no contents yet")

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        self.copy_to(out := np.empty(self.shape, self.dtype))
        return out


class Layout(NamedTuple):
    """How a batch of arrays nests, and the shape and the dtype of each."""

    nest: Nest
    arrays: list[tuple[tuple[int, ...], np.dtype[Any]]]

    def blank(self) -> Batch:
        return Batch(self.nest, [Deferred(*array) for array in self.arrays])


def layout_of(batch: Batch) -> Layout | None:
    """Return None if one of the leaves is no array."""
    if not all(type(leaf) is np.ndarray or isinstance(leaf, Deferred) for leaf in batch.leaves):
        return None
    return Layout(batch.nest, [(leaf.shape, leaf.dtype) for leaf in batch.leaves])


@functools.lru_cache(maxsize=64)
def leaves_of(nest: Nest) -> dict[Path, Nest]:
    """Return the path and the kind of each leaf, in order."""
    if nest.kind in _LEAVES:
        return {(): nest}
    pairs = zip(nest.keys, nest.parts, strict=True)
    return {(key, *path): leaf for key, part in pairs for path, leaf in leaves_of(part).items()}


@functools.lru_cache(maxsize=64)
def tuple_of_arrays(count: int) -> Nest:
    return Nest(TUPLE, tuple(range(count)), (ARRAY,) * count)


def spell(path: Path) -> str:
    """Return a path as Python's subscripts, such as `['image'][0]`."""
    return "".join(f"[{key!r}]" for key in path)


def rebuild(
    nest: Nest,
    leaves: Iterator[Any],
    record: Callable[[str, tuple[str, ...], list[Any]], Any] = _records.rebuild,
) -> Any:
    """Return the next leaves, nested. `record` makes a record from its kind, keys and fields."""
    if nest.kind in _LEAVES:
        return next(leaves)
    parts = [rebuild(part, leaves, record) for part in nest.parts]
    if nest.kind == TUPLE:
        return tuple(parts)
    if nest.kind == DICT:
        return dict(zip(nest.keys, parts, strict=True))
    return record(nest.kind, nest.keys, parts)


def builder_of(nest: Nest) -> Callable[[list[Any]], Any]:
    """Return a function that does as `rebuild` does, with less work for the usual nests."""
    if nest.kind in _LEAVES:
        return operator.itemgetter(0)
    if nest.kind in (TUPLE, DICT) and all(part.kind in _LEAVES for part in nest.parts):
        keys = nest.keys
        return tuple if nest.kind == TUPLE else lambda leaves: dict(zip(keys, leaves, strict=True))
    return lambda leaves: rebuild(nest, iter(leaves))
