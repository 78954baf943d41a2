"""Has a batch's large arrays made in the store, where they would otherwise be copied to.

An element's layout must be known before its memory is. So a worker expects each batch to be laid
out as the last two were, reserves that, and has NumPy's allocator hand out the reserved arrays at
the turns at which the last batch's were made. python/native/nursery.cc is that allocator.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.batch import Batch, Layout, layout_of

_LONGEST_PAUSE = 256


class Nursery:
    """Serves one worker, whose allocator it replaces.

    Attributes:
        expected: The layout of the next batch, if it is worth reserving.
    """

    def __init__(self) -> None:
        _native.nursery_open()
        self.expected: Layout | None = None
        self._last: Layout | None = None
        self._turns: list[int] = []
        self._lent: list[Any] = []  # The user's arrays may lie in these.
        self._pause, self._next_pause = 0, 1

    def begin(self, cots: list[Any] | None) -> None:
        """Start a batch. `cots` has the store's arrays for the expected layout, if there is one."""
        _native.nursery_begin(cots or [], self._turns)
        self._lent += cots or ()

    def learn_from(self, batch: Batch) -> None:
        """Take note of a batch that has just been made."""
        self.expected = None
        for leaf in batch.leaves:
            if type(leaf) is np.ndarray and leaf.nbytes >= _native.SMALLEST_PLACED:
                break
        else:
            return
        self._turns = [
            _native.nursery_turn(leaf) if is_whole(leaf) else -1 for leaf in batch.leaves
        ]
        last, self._last = self._last, layout_of(batch)
        self._pause -= 1
        if last == self._last and max(self._turns) >= 0 and self._pause < 0:
            self.expected = last

    def end(self) -> bool:
        """Lend no more, and return whether no array lies in the store's memory any longer."""
        if self._lent and _native.nursery_end():
            self.expected = None  # A source that keeps its arrays would fill the store.
            return False
        self._lent.clear()
        return True

    def note_miss(self) -> None:
        """Expect nothing for a while, since the reserved memory has been of no use."""
        self.expected, self._pause = None, self._next_pause
        self._next_pause = min(2 * self._next_pause, _LONGEST_PAUSE)

    def note_hit(self) -> None:
        self._next_pause = 1


def is_whole(leaf: Any) -> bool:
    """Return whether a leaf is an array that can fill a component just as it lies."""
    return type(leaf) is np.ndarray and leaf.flags.c_contiguous
