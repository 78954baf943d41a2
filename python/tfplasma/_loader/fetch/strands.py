"""Makes the batches of a stream, whose parts take turns."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any, TypeVar

from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch import stacking
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import NO_ITEM
from tfplasma._loader.fetch.ledger import Ending
from tfplasma._loader.fetch.makers import SeedingMaker
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.seeding import States
from tfplasma._loader.fetch.source import Part, Reserve, Stream

_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 0.05  # After this, a worker that waits for others sees to its other passes.


class NotYet(BaseException):
    """The batch needs those before it, and other workers have not made them yet."""


@dataclasses.dataclass
class _Strand:
    part: Part
    position: int  # The items are those of this position.
    items: list[Any] = dataclasses.field(default_factory=list)
    has_ended: bool = False
    previewed: States | None = None  # The items are unused, and the generators were like this.


class StreamMaker(SeedingMaker):
    """Position `p` is the next batch of strand `p % strands`.

    A strand's last items are too few for a batch. They join those of the strands that ended before
    it, and whichever strand ends last gives the one short batch.
    """

    source: Stream

    def preview(self, plan: Plan, position: int) -> Batch | None:
        with self._leaving_no_trace():
            strand = self._strand_at(plan, 0)
            strand.previewed = self._seeder.states()
            return self._join(Copier().each(strand.items), 0) if strand.items else None

    def _make(self, plan: Plan, position: int, reserve: Reserve | None) -> Batch | None:
        assert plan.ledger is not None
        while True:
            strand = self._strand_at(plan, position)
            if strand.has_ended:
                batch = self._from_leftovers(plan, strand, position)
            else:
                plan.ledger.note_full_batch(position)
                items, strand.items = strand.items, []
                batch = self._join(items, position // plan.strands * len(items))
            if not self._drew_unseeded():
                return batch
            del plan.open_strands[position % plan.strands]

    def _join(self, items: list[Any], first: int | None) -> Batch:
        indices = [NO_ITEM] * len(items) if first is None else range(first, first + len(items))
        return stacking.join(items, indices, self._recipe, self.cursor)

    def _strand_at(self, plan: Plan, position: int) -> _Strand:
        """Return a strand that has just taken the items of a position, or has ended before."""
        number = position % plan.strands
        # It is put back only if all goes well.
        strand: _Strand | None = plan.open_strands.pop(number, None)
        if strand and strand.position == position and strand.previewed is not None:
            self._seeder.restore(strand.previewed)
        elif strand and strand.position + (not strand.has_ended) > position:
            strand = None
        while strand is None or (strand.position < position and not strand.has_ended):
            # A new worker first repeats what a dead one had made.
            strand = self._advance(plan, strand) if strand else self._start(plan, number)
            if self._drew_unseeded():
                strand = None
        strand.previewed, plan.open_strands[number] = None, strand
        return strand

    def _start(self, plan: Plan, number: int) -> _Strand:
        shard, place = self._recipe.shard.part(number, plan.strands), plan.place
        self.cursor.move_to(0)
        part = self.source.start(shard, place.seed, place.epoch, self._seeder)
        return _Strand(part, number - plan.strands)

    def _advance(self, plan: Plan, strand: _Strand) -> _Strand:
        size = self._recipe.batch_size or 1
        strand.position += plan.strands
        self._seed(plan, strand.position)
        self.cursor.move_to(strand.position // plan.strands * size)
        strand.items = strand.part.take(size, self.cursor)
        strand.has_ended = len(strand.items) < size
        self.cursor.move_to(NO_ITEM)
        return strand

    def _from_leftovers(self, plan: Plan, strand: _Strand, position: int) -> Batch | None:
        assert plan.ledger is not None
        recipe, size = self._recipe, self._recipe.batch_size or 1
        step = (position - strand.position) // plan.strands  # This many positions follow its end.
        if plan.place.unmerged_parts or (size == 1 and recipe.length is None):
            endings, is_last = [Ending(strand.position, len(strand.items))], True
            leftovers: Callable[[Ending], list[Any]] = lambda _: strand.items  # noqa: E731
        else:
            plan.ledger.note_ending(strand.position, strand.items, not self._seeder.in_caller)
            endings = _patiently(functools.partial(plan.ledger.endings_up_to, strand.position))
            is_last, leftovers = len(endings) == plan.strands, plan.ledger.leftovers
        total = sum(ending.left for ending in endings)
        first = (total - len(strand.items)) // size * size + step * size
        count = min(total - first, size)
        if count < size and (count <= 0 or recipe.drop_remainder or not is_last):
            if is_last and recipe.length is not None and not plan.place.unmerged_parts:
                raise ValueError(f"the source has ended before its length={recipe.length} batches")
            return None
        self._seed(plan, position, "leftovers")
        return self._join(Copier().each(_slice(endings, leftovers, first, count)), None)


def _slice(
    endings: list[Ending], leftovers: Callable[[Ending], list[Any]], first: int, count: int
) -> list[Any]:
    """Return some of the leftovers of these endings, as if they were in one list."""
    items: list[Any] = []
    for ending in endings:
        if first < ending.left and len(items) < count:
            items += leftovers(ending)[max(first, 0) :][: count - len(items)]
        first -= ending.left
    return items


def _patiently(attempt: Callable[[], _Result | None]) -> _Result:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (result := attempt()) is None:
        if time.monotonic() > deadline:
            raise NotYet
        time.sleep(0.0003)
    return result
