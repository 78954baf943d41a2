"""Records the items that a pass leaves out, where the trainer can read them."""

from __future__ import annotations

import fcntl
import json
import os
import weakref
from typing import NamedTuple

from tfplasma import _native


class Skip(NamedTuple):
    """The bad items of one batch."""

    errors: dict[int, str]  # They are keyed by the items' indices.
    is_whole: bool  # The batch has no other item.


class SkipLog:
    """A file in memory with a line of JSON for each batch that has bad items.

    A worker adds the line before it hands over the batch, so a reader that has the batch finds it.

    Args:
        descriptor: That of an existing log, which this one then owns, or None for a new one.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        if descriptor is None:
            descriptor = _native.memory_file("tfplasma-skips")
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
        self.descriptor, self._size_read = descriptor, 0
        self._by_position: dict[int, Skip] = {}
        weakref.finalize(self, os.close, descriptor)

    def add(self, position: int, skip: Skip) -> None:
        line = json.dumps([position, list(skip.errors.items()), skip.is_whole])
        os.write(self.descriptor, f"\n{line}\n".encode())

    def at(self, position: int) -> Skip | None:
        """Return what a batch that has been made has left out."""
        if (unread := os.fstat(self.descriptor).st_size - self._size_read) > 0:
            text = os.pread(self.descriptor, unread, self._size_read).rpartition(b"\n")[0]
            self._size_read += len(text)
            # A worker that was killed as it wrote has left half a line.
            for line in text.split(b"\n"):
                if line.endswith((b"], true]", b"], false]")):
                    at, errors, is_whole = json.loads(line)
                    self._by_position[at] = Skip(dict(errors), is_whole)
        return self._by_position.get(position)


def position_after(batches: int, position: int, skips: SkipLog | None) -> int:
    """Return where so many more batches end. One that is left out whole does not count."""
    if skips is None:
        return position + batches
    while batches > 0:
        if not ((skip := skips.at(position)) and skip.is_whole):
            batches -= 1
        position += 1
    return position
