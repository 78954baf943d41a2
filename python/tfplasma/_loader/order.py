"""Says which items each batch of an epoch has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tfplasma._loader.recipe import Recipe
from tfplasma._tensors import Array

ENDLESS = 2**62  # A source with no end has this many items, and a pass over it this many batches.


class Order(Protocol):
    def __len__(self) -> int:
        """Return the number of batches."""

    def indices(self, position: int) -> Array:
        """Return the indices of one batch's items."""


def count_batches(recipe: Recipe, items: int) -> int:
    """Return the number of batches that this shard has in an epoch."""
    size, shard = recipe.batch_size or 1, recipe.shard
    if items == ENDLESS:
        return ENDLESS
    if recipe.drop_remainder:  # Every shard then has the same number.
        return items // shard.count // size
    return -(-len(range(shard.index, items, shard.count)) // size)


class EpochOrder:
    """Deals the items out to the shards in turn, shuffled if the recipe says so."""

    def __init__(self, recipe: Recipe, items: int, seed: int, epoch: int) -> None:
        self._items, self._length = items, count_batches(recipe, items)
        self._shard, self._span = recipe.shard, (recipe.batch_size or 1) * recipe.shard.count
        self._shuffled = _shuffled(items, seed, epoch) if recipe.shuffle else None

    def __len__(self) -> int:
        return self._length

    def indices(self, position: int) -> Array:
        start = position * self._span
        first, end = start + self._shard.index, min(start + self._span, self._items)
        if self._shuffled is None:
            return np.arange(first, end, self._shard.count)
        return self._shuffled[first : end : self._shard.count]


def _shuffled(items: int, seed: int, epoch: int) -> Array:
    # Unlike NumPy's newer generator, this one gives the same order in every version. Saved states
    # depend on that.
    words = [seed >> 32, seed & 0xFFFFFFFF, epoch >> 32, epoch & 0xFFFFFFFF]
    return np.random.RandomState(words).permutation(items)


class Listed:
    """Batches whose indices are given."""

    def __init__(self, batches: Sequence[Array]) -> None:
        self._batches = batches

    def __len__(self) -> int:
        return len(self._batches)

    def indices(self, position: int) -> Array:
        return self._batches[position]
