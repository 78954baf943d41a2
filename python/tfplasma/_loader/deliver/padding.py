"""Finds the axes that a `collate` pads, by giving it an item that has been made longer.

The first batches cannot show that, since a longer text may come at any time. To declare every size
as unknown would not do either, because a Keras model takes its first layer's size from its data.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma._loader.batch import OBJECT, Batch, Nest, Path, leaves_of, rebuild
from tfplasma._loader.fetch import stacking
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.recipe import Recipe

_LONG = 1025  # An axis is stretched to this size at least, which passes most buckets.
_MOST_ENTRIES, _MOST_LENGTHS = 1 << 22, 8
_TEXT = -1  # It stands for the length of any string.


class _Axes:
    """The axes of each leaf that vary. It is a leaf of a probed batch."""

    def __init__(self, by_path: dict[Path, set[int]]) -> None:
        self.by_path = by_path


def split(probed: Batch) -> tuple[Batch, dict[Path, set[int]]]:
    """Return the real batch in a `Probe`'s result, and the axes that are padded."""
    return Batch(probed.nest.parts[0], probed.leaves[:-1]), probed.leaves[-1].by_path


class Probe:
    """Takes the place of a recipe's `collate`."""

    def __init__(self, recipe: Recipe) -> None:
        assert recipe.collate is not None
        self._collate, self._takes_list = recipe.collate, recipe.is_batched

    def __call__(self, given: Any) -> tuple[Any, _Axes]:
        has_items = type(given) is list or not self._takes_list
        items = Copier().each((given * 2)[:2] if self._takes_list and has_items else [given])
        axes = self._padded_axes(items) if has_items else None
        batch = self._collate(given)
        return batch, _Axes(_likely_axes(stacking.flatten(batch)) if axes is None else axes)

    def _shapes(self, items: list[Any]) -> dict[Path, tuple[int, ...]]:
        items = Copier().each(items)
        nest, leaves = stacking.flatten(self._collate(items if self._takes_list else items[0]))
        return {
            p: getattr(leaf, "shape", ()) for p, leaf in zip(leaves_of(nest), leaves, strict=True)
        }

    def _padded_axes(self, items: list[Any]) -> dict[Path, set[int]] | None:
        """Return None if the items have nothing whose length the batch's sizes could come from."""
        # With no other item beside it, any array could be stretched, and would seem to be padded.
        lengths = list(dict.fromkeys(_lengths(items[0], self._takes_list)))[:_MOST_LENGTHS]
        axes: dict[Path, set[int]] = {}
        has_evidence = any(length != _TEXT for length in lengths)
        for length in lengths:
            with contextlib.suppress(Exception):  # It refuses items of different lengths.
                before = self._shapes(items)
                for path, shape in self._shapes([_stretched(items[0], length), *items[1:]]).items():
                    pairs = enumerate(zip(before[path], shape, strict=False))
                    axes.setdefault(path, set()).update(axis for axis, (a, b) in pairs if a != b)
                has_evidence = True
        return axes if has_evidence else None


def _likely_axes(batch: Batch) -> dict[Path, set[int]]:
    """Take each matrix of integers or strings for tokens, and what is as wide for their masks."""
    pairs = zip(leaves_of(batch.nest).items(), batch.leaves, strict=True)
    arrays = {path: leaf for (path, kind), leaf in pairs if kind != OBJECT and leaf.ndim > 1}
    widths = {a.shape[1] for a in arrays.values() if a.ndim == 2 and a.dtype.kind not in "fc"}
    return {p: {i for i, n in enumerate(a.shape) if n in widths} for p, a in arrays.items()}


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and hasattr(value, "shape")


def _lengths(item: Any, with_arrays: bool) -> Iterator[int]:
    if container := stacking.container_of(item):
        for part in container[1].values():
            yield from _lengths(part, with_arrays)
    elif isinstance(item, (str, bytes)):
        yield _TEXT
    elif isinstance(item, list) or (with_arrays and _is_array(item)):
        yield from filter(None, [len(item)] if isinstance(item, list) else item.shape)


def _stretched(item: Any, length: int) -> Any:
    """Return the item with all axes of this length made longer, so tokens and masks agree."""
    if container := stacking.container_of(item):
        kind, parts = container
        nest = Nest(kind, tuple(parts), (OBJECT,) * len(parts))
        stretched = rebuild(nest, (_stretched(part, length) for part in parts.values()))
        return list(stretched) if isinstance(item, list) else stretched
    longer = max(2 * length + 1, _LONG)
    if isinstance(item, (str, bytes)) and length == _TEXT:
        space: Any = " " if isinstance(item, str) else b" "
        return space.join([item] * (_LONG // max(len(item.split()), 1) + 2))
    if isinstance(item, list) and len(item) == length:
        return [item[i % length] for i in range(longer)]
    for axis, size in enumerate(item.shape if _is_array(item) else ()):
        if size == length:
            is_small = math.prod(item.shape) // length * longer <= _MOST_ENTRIES
            rows = np.arange(longer if is_small else length + 33) % length
            item = item[(*[slice(None)] * axis, rows)]
    return item
