"""Orders in which a Loader, or PyTorch's DataLoader, can read a source.

They draw from NumPy's global generator. A Loader seeds that from its own seed and the epoch.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma._loader.arguments import whole_number
from tfplasma._tensors import Array

__all__ = ["by_length", "weighted"]

_SHORTEST_SHARE = 0.87  # No item of a batch is shorter than this share of its longest.


def weighted(weights: Any, count: int) -> Weighted:
    """Return a `sampler=` that draws items with replacement, each in proportion to its weight.

        sampler = tfplasma.samplers.weighted(1 / np.bincount(labels)[labels], len(labels))

    Args:
        weights: One number for each item of the source. They are read again for each epoch, so a
            curriculum can change an array of them in place.
        count: How many items an epoch has, for all ranks together.

    Raises:
        TypeError: The weights are not numbers, or `count` is not a whole number.
        ValueError: A weight is negative or not finite, all are 0, or `count` is below 1.
    """
    return Weighted(weights, whole_number("count", count, 1))


def by_length(lengths: Any, max_tokens: int = 4096) -> ByLength:
    """Return a `batch_sampler=` whose batches have items of like lengths, and so little padding.

        Loader(texts, batch_sampler=tfplasma.samplers.by_length(lengths), collate=pad)

    An epoch has each item once, in other batches and another order than the last. Padding takes at
    most 13% of a batch, and every epoch has the same number of batches.

    Args:
        lengths: The length of each item of the source.
        max_tokens: A batch's items times its longest length is at most this.

    Raises:
        TypeError: The lengths or `max_tokens` are not whole numbers.
        ValueError: A length is negative or over `max_tokens`, or there is none.
    """
    return ByLength(lengths, whole_number("max_tokens", max_tokens, 1))


def _vector(name: str, values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a list or an array of numbers, not {values!r:.50}")
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} must have one number for each item, not the shape {array.shape}")
    if len(bad := np.flatnonzero(~np.isfinite(array) | (array < 0))):
        raise ValueError(
            f"{name} must be finite and not negative, but item {bad[0]} has {array[bad[0]]}"
        )
    return array


class Weighted:
    """What `weighted` returns. Its `weights` and its `count` may be changed between epochs."""

    def __init__(self, weights: Any, count: int) -> None:
        self.weights, self.count = weights, count
        self._running_shares()

    @property
    def items(self) -> int:
        return len(self.weights)

    def _running_shares(self) -> Array:
        weights = _vector("weights", self.weights).astype(np.float64)
        if weights.max() == 0:
            raise ValueError("at least one of the weights must be above 0")
        sums = np.cumsum(weights / weights.max())
        return np.asarray(sums / sums[-1])

    def draw(self) -> Array:
        """Return the indices of one epoch."""
        return self._running_shares().searchsorted(np.random.random_sample(self.count), "right")

    def __iter__(self) -> Iterator[int]:
        return map(int, self.draw())

    def __len__(self) -> int:
        return self.count


class ByLength:
    """What `by_length` returns. It puts the items into buckets, and each batch comes from one."""

    def __init__(self, lengths: Any, max_tokens: int) -> None:
        given = _vector("lengths", lengths)
        if np.any(given % 1):
            raise TypeError(f"lengths must be whole numbers, unlike {given[given % 1 > 0][0]}")
        if given.max() > max_tokens:
            raise ValueError(
                f"item {given.argmax()} has length {given.max()}, which is over "
                f"max_tokens={max_tokens}. Raise that, or shorten the item"
            )
        self.items, self._sorted = len(given), np.argsort(given, kind="stable")
        ascending = given[self._sorted]
        self._buckets: list[slice] = []
        cuts, end = [np.zeros(1, np.int64)], len(given)
        while end > 0:
            longest = int(ascending[end - 1])
            start = int(ascending.searchsorted(longest * _SHORTEST_SHARE))
            batches = -(-(end - start) // (max_tokens // max(longest, 1)))
            cuts.append(start + np.arange(1, batches + 1) * (end - start) // batches)
            self._buckets.append(slice(start, end))
            end = start
        self._cuts = np.sort(np.concatenate(cuts))

    def draw(self) -> tuple[Array, Array]:
        """Return the indices of one epoch, and the places at which its batches begin and end."""
        indices = self._sorted.copy()
        for bucket in self._buckets:
            np.random.shuffle(indices[bucket])
        batches = np.random.permutation(len(self))
        sizes = np.diff(self._cuts)[batches]
        cuts = np.concatenate([[0], np.cumsum(sizes)])
        moves = np.repeat(self._cuts[batches] - cuts[:-1], sizes)
        return indices[np.arange(self.items) + moves], cuts

    def __iter__(self) -> Iterator[list[int]]:
        indices, cuts = self.draw()
        return (batch.tolist() for batch in np.split(indices, cuts[1:-1]))

    def __len__(self) -> int:
        return len(self._cuts) - 1
