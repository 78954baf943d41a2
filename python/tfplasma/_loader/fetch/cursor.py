"""Keeps track of the item that is being made, so that an error, a crash or a hang can name it."""

from __future__ import annotations

from typing import NamedTuple

from tfplasma._loader.recipe import Shard

NO_ITEM = -1
_FIRST_OF_BATCH = -2  # This and lower numbers stand for a batch, by the index of its first item.


class Cursor:
    """Three numbers, which may lie in memory that a supervisor can read.

    Attributes:
        memory: Has the item.
        waits: Has 1 while the worker waits for the trainer or the store, and not for the source.
        task: Tells apart the earlier batches that a worker repeats on its way to one.
    """

    def __init__(self, numbers: memoryview | None = None) -> None:
        numbers = memoryview(bytearray(24)).cast("q") if numbers is None else numbers
        self.memory, self.waits, self.task = numbers[:1], numbers[1:2], numbers[2:]

    def get(self) -> int:
        return self.memory[0]

    def move_to(self, item: int) -> None:
        self.memory[0] = item

    def move_to_batch(self, first_item: int) -> None:
        self.memory[0] = _FIRST_OF_BATCH - first_item


class Naming(NamedTuple):
    """All that it takes to put a place in a pass into words."""

    epoch: int
    strands: int
    shard: Shard

    def describe(self, position: int, item: int) -> str:
        """Return how a message refers to what a cursor was at."""
        what = f"item {item}"
        if item <= NO_ITEM:
            what = f"batch {position // (self.strands or 1)}"
        if item <= _FIRST_OF_BATCH:
            what += f", which starts with item {_FIRST_OF_BATCH - item}"
        if self.strands * self.shard.count > 1:
            what += f" of shard {self.shard.part(position % self.strands, self.strands).index}"
        return f"the Loader's {what}, in epoch {self.epoch}"
