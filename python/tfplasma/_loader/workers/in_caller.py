"""A Loader with no workers, whose source runs where a debugger can see it."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from tfplasma._loader import failures
from tfplasma._loader.advice import Totals
from tfplasma._loader.batch import OBJECT, Batch, Deferred, leaves_of
from tfplasma._loader.fetch import maker_of
from tfplasma._loader.fetch.leaves import standard
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.plan import Place, Plan
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.schedule import Schedule
from tfplasma._loader.workers.backend import Upload


def _own_copy(leaf: Any) -> Any:
    return standard(np.asarray(leaf) if isinstance(leaf, Deferred) else leaf.copy())


def materialized(batch: Batch) -> Batch:
    """Return a batch as a worker's reader would get it, with arrays that can be written to."""
    pairs = zip(leaves_of(batch.nest).values(), batch.leaves, strict=True)
    return Batch(batch.nest, [leaf if kind == OBJECT else _own_copy(leaf) for kind, leaf in pairs])


class InCaller:
    """A `Backend` that makes each batch when it is asked for."""

    socket: str | None = None

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._totals, self._first_batch_at = schedule, Totals(), 0

    def read(self, upload: Upload | None = None) -> Generator[Batch, None, None]:
        asked_at, schedule = time.perf_counter_ns(), self._schedule
        with schedule.lock:
            source, plan = schedule.prepare(schedule.next)
            reading = schedule.begin(plan)
        with contextlib.closing(reading):
            for made in self.sample(source, plan):
                batch = made if upload is None else upload(made, None)()
                reading.advance()
                self._count_batch(asked_at)
                yield batch
                asked_at = time.perf_counter_ns()
            reading.end()
        schedule.settle()

    def sample(self, source: Source, plan: Plan) -> Generator[Batch, None, None]:
        maker, skip = maker_of(source, in_caller=True), plan.place.batch
        if plan.strands:  # Strands can only be made from their starts.
            yield from itertools.islice(self._of_strands(maker, plan), skip, plan.length)
            return
        for position in range(skip, plan.length):
            if (batch := self._make(maker, plan, position)) is not None:
                yield batch

    def _of_strands(self, maker: Maker, plan: Plan) -> Iterator[Batch]:
        unended = set(range(plan.strands))
        for position in itertools.takewhile(lambda _: unended, itertools.count()):
            if position % plan.strands not in unended:
                continue
            if (batch := self._make(maker, plan, position)) is None:
                unended.remove(position % plan.strands)
            else:
                yield batch

    def _make(self, maker: Maker, plan: Plan, position: int) -> Batch | None:
        if self._schedule.source.changes_itself:  # Another pass may have moved it to its own epoch.
            with self._schedule.lock:
                self._schedule.source.begin_epoch(plan.place.seed, plan.place.epoch)
        try:
            batch = maker.make(plan, position)
            return batch and materialized(batch)
        except Exception as error:
            what = plan.naming.describe(position, maker.cursor.get())
            raise failures.from_text(failures.to_text(error, what)) from error

    def _count_batch(self, asked_at: int) -> None:
        now, before = time.perf_counter_ns(), self._totals
        self._first_batch_at = self._first_batch_at or now
        waited = now - max(asked_at, self._first_batch_at)
        self._totals = Totals(
            before.batches + 1, 0, now - self._first_batch_at, before.reader_wait + waited
        )

    def catch_up(self) -> Totals:
        return self._totals

    def expect(self, place: Place) -> None:
        pass

    def close(self) -> None:
        pass
