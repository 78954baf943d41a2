"""What every kind of source offers. A source has items either by index, or as streams."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.seeding import Seeder
from tfplasma._loader.recipe import Recipe, Shard
from tfplasma._tensors import Array

# Given a batch of `Deferred` leaves, it returns arrays in the store for them, or None if it cannot.
Reserve: TypeAlias = Callable[[Batch], "list[Array] | None"]


class Source:
    """Wraps the user's source. Its constructor refuses one that cannot be read with the recipe."""

    strands = 0  # A stream is read as this many iterators, whose batches take turns.
    changes_itself = False  # Each epoch changes the source, so workers cannot be kept.

    def __init__(self, source: Any, recipe: Recipe) -> None:
        self.source, self.recipe = source, recipe

    @staticmethod
    def accepts(source: Any) -> bool:
        """Return whether the user's source is of this kind."""
        raise NotImplementedError

    def count_items(self) -> int:
        """Return how many items the source has now, or 0 for a stream."""
        return 0

    def roots(self) -> dict[str, Any]:
        """Return the objects whose random generators are seeded for each batch.

        A generator's seed depends on the name of its root, so saved states rely on these names.
        """
        return {"0": self.source, "1": self.recipe.collate}

    def unusual_items(self) -> list[int]:
        """Return the indices of some items that are known to be unlike the first."""
        return []

    def begin_epoch(self, seed: int, epoch: int) -> None:
        """Bring the user's source to the start of an epoch, if it is not there yet."""

    def end_epoch(self, seed: int, epoch: int) -> None:
        """Tell the user's source that this epoch has been read, unless it knows."""

    def count_processes(self, workers: int) -> int | None:
        """Return how many processes are to read the source, or None if its first item will tell."""
        return workers

    def assume_processes(self, count: int) -> None:
        """Accept what `count_processes` has returned in another process."""

    def opened(self) -> Source:
        """Return what the workers of one pass read. It runs in the caller, at the pass's start."""
        return self


class ByIndex(Source):
    """A source with a length, whose items can be made in any order."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        if recipe.length is not None:
            raise ValueError(
                "length= is for a function or an IterableDataset: this source has its own length"
            )

    def fetch(self, indices: Array, cursor: Cursor, reserve: Reserve | None) -> Batch:
        """Return the batch of these items. It may use `reserve` to make that in the store."""
        raise NotImplementedError

    def fetch_leaving_out(
        self, indices: Array, cursor: Cursor, leave_out: Callable[[int, Exception], None]
    ) -> Batch | None:
        """Do as `fetch` does. It may pass an item that fails to `leave_out`, and go on without it.

        Returns:
            The batch, or None if it has left out every item.
        """
        return self.fetch(indices, cursor, None)


class Part(Protocol):
    """One of a stream's iterators."""

    def take(self, count: int, cursor: Cursor) -> list[Any]:
        """Return the next items. There are fewer than `count` only at the end."""


class Stream(Source):
    """A source whose items come from iterators, each of which gives one part of the data."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        self.strands = recipe.source_shards
        if recipe.shuffle:
            raise ValueError(
                "a function or an IterableDataset gives its own order: shuffle its items inside it"
            )
        if recipe.skips_errors:
            raise ValueError(
                'on_error="skip" cannot go on in a function or an IterableDataset, because an '
                "error ends its iterator. Catch the error inside it"
            )
        if recipe.drop_remainder and recipe.shard.count > 1 and recipe.length is None:
            raise ValueError(
                "the shards of a function or an IterableDataset may differ in size, and trainers "
                "with unequal numbers of steps wait for each other for ever. Give length=, the "
                "number of batches that each shard is to have"
            )

    def start(self, shard: Shard, seed: int, epoch: int, seeder: Seeder) -> Part:
        """Return the iterator over one part of an epoch."""
        raise NotImplementedError

    def count_processes(self, workers: int) -> int | None:
        return min(workers, self.strands)
