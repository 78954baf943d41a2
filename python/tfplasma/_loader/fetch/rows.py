"""Copies each item into its row of a batch as soon as it is made.

The item is then still in the processor's cache, and the next one can reuse its memory.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfplasma import _native, _tensors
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
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.source import Reserve
from tfplasma._paths import DICT, TUPLE
from tfplasma._protocol import INLINE_LIMIT
from tfplasma._tensors import Array

_LARGE_ITEM = 32 << 10  # From this size on, even a loop in Python saves more than it costs.


class _Plan(NamedTuple):
    """How to make a batch of so many items that are like one."""

    rows: int
    blank: Batch
    stacker: _native.RowStacker | None  # It is None for large items.
    is_tiny: bool  # A plain write then costs less than to reserve memory in the store.


_last_plan: _Plan | None = None  # To work one out costs more than to copy a hundred small items.


def stack_as_made(
    source: Any, first: Any, indices: list[int], cursor: Cursor, reserve: Reserve | None
) -> Batch | list[Any]:
    """Return the batch whose first item is `first`.

    If the items are not plain and alike, it returns copies of those that it has made instead.
    """
    global _last_plan
    if reserve is None:
        return Copier().each([first])
    plan = _last_plan
    if not (plan and plan.stacker and plan.rows == len(indices) and plan.stacker.fits(first)):
        plan = _last_plan = _plan_for(first, len(indices))
    if plan and plan.is_tiny:
        arrays: list[Array] | None = [np.empty(a.shape, a.dtype) for a in plan.blank.leaves]
    else:
        arrays = reserve(plan.blank) if plan else None
    if plan is None or arrays is None:
        return Copier().each([first])
    fill = plan.stacker.fill if plan.stacker else _fill
    batch, unlike = (
        Batch(plan.blank.nest, arrays),
        fill(source, first, indices, cursor.memory, arrays),
    )
    if unlike is None:
        return batch
    row, item = unlike
    return [_item_at(earlier, batch) for earlier in range(row)] + Copier().each([item])


def _plan_for(first: Any, rows: int) -> _Plan | None:
    nest, leaves = stacking.flatten(first)
    if not _is_dense(nest):
        return None
    blank = Batch(nest, [Deferred((rows, *leaf.shape), leaf.dtype) for leaf in leaves])
    if (size := sum(leaf.nbytes for leaf in leaves)) >= _LARGE_ITEM:
        return _Plan(rows, blank, None, False)
    # The second kind is ml_dtypes', whose scalars do not show their bytes.
    if any(not _tensors.has_code(leaf.dtype) or leaf.dtype.isbuiltin == 2 for leaf in leaves):
        return None
    layouts = [(_tensors.numeric_code(leaf.dtype), leaf.shape, leaf.nbytes) for leaf in leaves]
    stacker = _native.row_stacker_for(first, layouts, np.generic)
    return _Plan(rows, blank, stacker, size * rows <= INLINE_LIMIT) if stacker else None


def _fill(
    source: Any, first: Any, indices: list[int], cursor: memoryview, arrays: list[Array]
) -> tuple[int, Any] | None:
    """Do as `RowStacker.fill` does, for items of any type."""
    layout = layout_of(flat := stacking.flatten(first))
    for row, index in enumerate(indices):
        if row > 0:
            cursor[0] = index
            if layout_of(flat := stacking.flatten(item := source[index])) != layout:
                return row, item
        for array, leaf in zip(arrays, flat.leaves, strict=True):
            array[row] = leaf
    return None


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
