"""Says which items each batch of an epoch has.

A `picker` draws an epoch's one global order, which is the same in all ranks. `steps` cuts that into
batches, and deals them out to the ranks.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from tfplasma._tensors import Array

ENDLESS = 2**62  # A source with no end has this many items, and a pass over it this many batches.


class Drawn(NamedTuple):
    """The items of one epoch, for all ranks, in order."""

    size: int
    indices: Array | None = None  # With None they are 0, 1, 2 and so on.
    cuts: Array | None = None  # A batch sampler's batch `i` is `indices[cuts[i] : cuts[i + 1]]`.

    def at(self, places: Array) -> Array:
        """Return the indices of the items at these places in the order."""
        return places if self.indices is None else self.indices[places].astype(np.int64)

    def checksum(self) -> int:
        return 0 if self.indices is None else zlib.crc32(self.indices.data)


class Order(Protocol):
    drawn: Drawn

    def __len__(self) -> int:
        """Return the position after the last batch."""

    def indices(self, position: int) -> Array:
        """Return the indices of one batch's items."""


class Listed:
    """Batches whose indices are given. They stand for the epoch that is `drawn`."""

    def __init__(self, batches: Sequence[Array], drawn: Drawn) -> None:
        self._batches, self.drawn = batches, drawn

    def __len__(self) -> int:
        return len(self._batches)

    def indices(self, position: int) -> Array:
        return self._batches[position]


def spread_over(drawn: Drawn, count: int) -> Array:
    """Return the indices of this many items from all over an epoch. They are always the same."""
    size = drawn.size if drawn.size < ENDLESS else 100 * count
    return drawn.at(np.random.RandomState(0).randint(size, size=count))
