"""Computes the batch at a position, from nothing but the source and the pass's plan."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.cursor import NO_ITEM, Cursor
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.seeding import Seeder
from tfplasma._loader.fetch.source import ByIndex, Reserve, Source

# Seeding changes the whole process's generators, so the caller makes one batch at a time.
_making = threading.RLock()
os.register_at_fork(after_in_child=_making._at_fork_reinit)  # type: ignore[attr-defined]

# While a Loader that was given `store=` makes batches in this process, this is that socket.
store_of_loader = ""


class Maker:
    """What a worker needs in order to make batches.

    Attributes:
        source: What `Source.opened` has returned.
        cursor: It is kept at the item that is being made.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.cursor = source, Cursor()

    def start_worker(self, index: int) -> None:
        """Prepare a new worker's process."""

    def make_ahead(self) -> bool:
        """Make a batch that can take any position, if there are such. Return whether it has."""
        return False

    def make(self, plan: Plan, position: int, reserve: Reserve | None = None) -> Batch | None:
        """Return a batch, or None if there is none here. It may use `reserve`, as `fetch` does.

        Raises:
            strands.NotYet: It can be made later.
        """
        raise NotImplementedError

    def preview(self, plan: Plan, position: int) -> Batch | None:
        """Return the batch at a position, or a stream's first, with no effect on the pass."""
        return self.make(plan, position)


class SeedingMaker(Maker):
    """Seeds the generators for each batch, so that batches can be made in any order.

    Args:
        source: What `Source.opened` has returned.
        in_caller: Whether this is the user's own process, whose generators must stay as they are.
    """

    def __init__(self, source: Source, in_caller: bool) -> None:
        super().__init__(source)
        self._recipe, self._seeder = source.recipe, Seeder(source.roots(), in_caller)
        self._is_first_batch = True

    def make(self, plan: Plan, position: int, reserve: Reserve | None = None) -> Batch | None:
        self.cursor.move_to(NO_ITEM)
        if self._seeder.in_caller:
            with self._leaving_no_trace():
                batch = self._make(plan, position, reserve)
        else:
            batch = self._make(plan, position, reserve)
        self._is_first_batch = False
        return batch

    def start_worker(self, index: int) -> None:
        """Call the recipe's `worker_init`, and find the generators that it has made."""
        global store_of_loader
        store_of_loader = self._recipe.store
        if self._recipe.worker_init is not None:
            self._recipe.worker_init(index)
            self._seeder = Seeder(self.source.roots(), in_caller=False)

    def _make(self, plan: Plan, position: int, reserve: Reserve | None) -> Batch | None:
        raise NotImplementedError

    @contextlib.contextmanager
    def _leaving_no_trace(self) -> Iterator[None]:
        global store_of_loader
        with _making, self._seeder.restoring():
            outer, store_of_loader = store_of_loader, self._recipe.store
            try:
                yield
            finally:
                store_of_loader = outer

    def _seed(self, plan: Plan, position: int, *purpose: str) -> None:
        place = plan.place
        self._seeder.seed(place.seed, place.epoch, position, self._recipe.shard.index, *purpose)

    def _drew_unseeded(self) -> bool:
        """Return whether the work has made or imported a generator, and must be done again."""
        return self._seeder.finds_new_generators(self._is_first_batch)


class IndexMaker(SeedingMaker):
    """The plan's order says which items each position has."""

    source: ByIndex

    def _make(self, plan: Plan, position: int, reserve: Reserve | None) -> Batch:
        assert plan.order is not None
        while True:
            self._seed(plan, position)
            batch = self.source.fetch(plan.order.indices(position), self.cursor, reserve)
            if not self._drew_unseeded():
                return batch
            del batch  # It may have taken the store's last room.
