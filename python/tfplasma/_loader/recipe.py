"""The arguments of a Loader that say what its batches are, and how they are made."""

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

    batch_size: int | None = None
    is_batched: bool = False  # Items are joined into batches, and are not batches already.
    shuffle: bool = False
    drop_remainder: bool = False
    collate: Callable[[Any], Any] | None = None
    shard: Shard = Shard(0, 1)
    source_shards: int = 1
    length: int | None = None
    skips_errors: bool = False
    timeout: float | None = None
    worker_init: Callable[[int], object] | None = None
    prefetch: int | None = None
    store: str = ""
