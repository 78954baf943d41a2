"""The arguments of a Loader that say what its batches are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Shard(NamedTuple):
    """Part `index` of `count` equal parts."""

    index: int  # type: ignore[assignment]
    count: int  # type: ignore[assignment]

    def part(self, number: int, parts: int) -> Shard:
        """Return one of this shard's own parts."""
        return Shard(self.index * parts + number, self.count * parts)


class Recipe(NamedTuple):
    """`Loader` explains each field."""

    batch_size: int | None
    shuffle: bool
    drop_remainder: bool
    collate: Callable[[Any], Any] | None
    shard: Shard
    source_shards: int
    length: int | None
    worker_init: Callable[[int], object] | None
