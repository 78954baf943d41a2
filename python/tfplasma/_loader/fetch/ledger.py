"""Lets the workers of a stream pool the items that are left at the end of each strand."""

from __future__ import annotations

import fcntl
import mmap
import os
import pickle
import weakref
from typing import Any, NamedTuple

from tfplasma import _native
from tfplasma._loader import pickling

# Each strand has these numbers. A position is stored plus one, so that zero stands for none.
_REACHED, _END, _COUNT, _OFFSET, _SIZE = range(_FIELDS := 5)


class Ending(NamedTuple):
    """At this position a strand had too few items for a batch, and this many were left."""

    position: int
    left: int


class Ledger:
    """A file in memory that says how far each strand has come, and has the leftover items.

    Args:
        strands: The number of strands.
        descriptor: That of an existing ledger, which this one then owns, or None for a new one.
    """

    def __init__(self, strands: int, descriptor: int | None = None) -> None:
        self._strands, size = strands, strands * _FIELDS * 8
        if descriptor is None:
            os.ftruncate(descriptor := _native.memory_file("tfplasma-ledger"), size)
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)
        self._numbers = memoryview(mmap.mmap(descriptor, size)).cast("q")
        self._own_leftovers: dict[int, list[Any]] = {}

    def _row(self, position: int) -> memoryview:
        return self._numbers[position % self._strands * _FIELDS :][:_FIELDS]

    def note_full_batch(self, position: int) -> None:
        at = position % self._strands * _FIELDS + _REACHED
        self._numbers[at] = max(self._numbers[at], position + 1)

    def note_ending(self, position: int, leftovers: list[Any], is_shared: bool) -> None:
        """Record a strand's end. `is_shared` says that other processes may need its leftovers.

        Raises:
            TypeError: The leftovers cannot be pickled.
        """
        self._own_leftovers[position], row = leftovers, self._row(position)
        if row[_END]:  # A worker that has since died got this far.
            return
        if leftovers and is_shared and self._strands > 1:
            row[_OFFSET], row[_SIZE] = self._append(_pickled(leftovers))
        row[_COUNT] = len(leftovers)
        row[_END] = position + 1  # This comes last, because it tells others that the rest is there.

    def _append(self, data: bytes) -> tuple[int, int]:
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX)
        try:
            offset = os.fstat(self.descriptor).st_size
            os.ftruncate(self.descriptor, offset + len(data))
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN)
        with mmap.mmap(self.descriptor, 0) as memory:
            memory[offset : offset + len(data)] = data
        return offset, len(data)

    def endings_up_to(self, position: int) -> list[Ending] | None:
        """Return the endings up to a position, in order, or None if a strand is not there yet."""
        endings = []
        for earlier in range(max(position - self._strands + 1, 0), position + 1):
            row = self._row(earlier)
            if 0 < row[_END] <= earlier + 1:
                endings.append(Ending(row[_END] - 1, row[_COUNT]))
            elif not row[_END] and row[_REACHED] <= earlier:
                return None
        return sorted(endings)

    def leftovers(self, ending: Ending) -> list[Any]:
        if ending.position in self._own_leftovers or ending.left == 0:
            return self._own_leftovers.get(ending.position, [])
        row = self._row(ending.position)
        with mmap.mmap(self.descriptor, 0) as memory:
            return list(pickle.loads(memory[row[_OFFSET] : row[_OFFSET] + row[_SIZE]]))


def _pickled(leftovers: list[Any]) -> bytes:
    try:
        return pickling.dumps(leftovers)
    except pickling.UNPICKLABLE as error:
        raise TypeError(
            "the items that are left at the end of each part are joined into whole batches, and "
            f"cannot be pickled for that: {error}. Yield plain data, or pass source_shards=1"
        ) from error
