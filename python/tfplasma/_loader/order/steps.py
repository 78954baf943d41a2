"""Cuts an epoch into steps, in each of which every rank gets one batch.

All ranks make the same number of steps, and no item is lost. An item is repeated only if there are
too few to give each batch one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfplasma._loader.order import ENDLESS, Drawn
from tfplasma._loader.recipe import Recipe, Shard
from tfplasma._tensors import Array


class Geometry(NamedTuple):
    """The arguments of a Loader that say how its epochs are cut."""

    batch_size: int | None
    drop_remainder: bool
    shard: Shard

    @classmethod
    def of(cls, recipe: Recipe) -> Geometry:
        return cls(recipe.batch_size, recipe.drop_remainder, recipe.shard)


class Steps:
    """One rank's batches of an epoch.

    Attributes:
        first: The position of its first batch. An epoch that was begun with another geometry starts
            later than 0, and so ends at the usual position.
    """

    drawn: Drawn
    first: int
    _length: int

    def __len__(self) -> int:
        return self._length

    def indices(self, position: int) -> Array:
        """Return the indices of this rank's items in one step."""
        raise NotImplementedError

    def count_before(self, position: int) -> int:
        """Return how many items of the epoch all ranks together have had before a step."""
        raise NotImplementedError


def steps_of(drawn: Drawn, geometry: Geometry, done: int = 0) -> Steps:
    """Return the steps of an epoch, but for its first `done` items."""
    return (_OfOneSize if drawn.cuts is None else _AsSampled)(drawn, geometry, done)


def count_steps(size: int, geometry: Geometry) -> int:
    """Return how many steps it takes to read this many items in batches of one size."""
    span = (geometry.batch_size or 1) * geometry.shard.count
    if size == ENDLESS:
        return ENDLESS
    return size // span if geometry.drop_remainder else -(-size // span)


class _OfOneSize(Steps):
    """Within a step, the items are dealt out to the ranks in turn."""

    def __init__(self, drawn: Drawn, geometry: Geometry, done: int) -> None:
        self.drawn, self._shard, self._done = drawn, geometry.shard, done
        ranks, left = geometry.shard.count, drawn.size - done
        self._span = (geometry.batch_size or 1) * ranks
        self._length = count_steps(drawn.size, geometry)
        steps = count_steps(left, geometry)
        self.first = done // self._span if drawn.size == ENDLESS else self._length - steps
        self._last_start = done + (steps - 1) * self._span
        # If the last step would have no item for some rank, it shares those of the step before.
        if drawn.size - self._last_start < ranks < self._span and steps > 1:
            before = self._last_start - self._span
            self._last_start = before + (drawn.size - before) // 2 // ranks * ranks

    def count_before(self, position: int) -> int:
        if position == self._length - 1 >= self.first:
            return self._last_start
        return min(self._done + (position - self.first) * self._span, self.drawn.size)

    def indices(self, position: int) -> Array:
        first = self.count_before(position) + self._shard.index
        end, drawn = self.count_before(position + 1), self.drawn
        if first >= end:
            return drawn.at(np.array([first % drawn.size]))
        if drawn.indices is None:
            return np.arange(first, end, self._shard.count)
        return drawn.indices[first : end : self._shard.count].astype(np.int64)


class _AsSampled(Steps):
    """A batch sampler's batches are dealt out in turn. The last are split to go round."""

    def __init__(self, drawn: Drawn, geometry: Geometry, done: int) -> None:
        assert drawn.cuts is not None
        self.drawn, self._shard, ranks = drawn, geometry.shard, geometry.shard.count
        cuts = np.concatenate([[done], drawn.cuts[drawn.cuts > done]])
        self._length, steps = -(-(len(drawn.cuts) - 1) // ranks), -(-(len(cuts) - 1) // ranks)
        self.first = self._length - steps
        for _ in range(steps * ranks - (len(cuts) - 1)):
            sizes = np.diff(cuts)
            if len(last := np.flatnonzero(sizes > 1)[-ranks:]) == 0:
                break
            largest = last[np.argmax(sizes[last])]
            cuts = np.insert(cuts, largest + 1, cuts[largest] + sizes[largest] // 2)
        self._cuts = cuts

    def count_before(self, position: int) -> int:
        return int(
            self._cuts[min((position - self.first) * self._shard.count, len(self._cuts) - 1)]
        )

    def indices(self, position: int) -> Array:
        batch = (position - self.first) * self._shard.count + self._shard.index
        if (beyond := batch - (len(self._cuts) - 1)) >= 0:
            return self.drawn.at(np.array([beyond % self.drawn.size]))
        return self.drawn.at(np.arange(self._cuts[batch], self._cuts[batch + 1]))
