"""The trainer's side of a Loader that has workers."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
import threading
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from tfplasma._errors import QueueClosed, StreamWarning
from tfplasma._loader import failures
from tfplasma._loader.advice import Totals
from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.plan import Place, Plan
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.reading import Reading
from tfplasma._loader.schedule import Schedule
from tfplasma._loader.workers.backend import Upload
from tfplasma._loader.workers.packing import Packing, SelfDescribing, unpack
from tfplasma._loader.workers.passes import KeptCrew, Pass
from tfplasma._loader.workers.read_ahead import ReadAhead
from tfplasma._loader.workers.sequence import GONE, Sequence, own_sequence
from tfplasma._loader.workers.staffing import Staffing
from tfplasma._loader.workers.writer import Assignment
from tfplasma._protocol import PassState

_LEAST_BATCHES_AHEAD = 8
_FOR_PYTHON = SelfDescribing()
_reader_numbers = itertools.count(1)


class Dataset(NamedTuple):
    """A reader whose iterators take their batches from the store without Python."""

    packing: Packing
    count_taken: Callable[[int], int]  # Given the reader's number, it asks its newest iterator.


class Pool:
    """A `Backend` with worker processes. With no `socket`, it also runs a store of its own."""

    def __init__(
        self, schedule: Schedule, staffing: Staffing, socket: str, persistent: bool
    ) -> None:
        self._schedule, self._staffing = schedule, staffing
        self._kept = KeptCrew() if persistent and not schedule.source.changes_itself else None
        self._prepared: Pass | None = None  # Kept workers begin the next pass early.
        self._datasets: dict[int, Dataset] = {}
        self._dataset_passes: dict[int, tuple[Pass, Reading]] = {}
        self._totals = Totals()
        self.sequence, self._close = own_sequence(socket, _LEAST_BATCHES_AHEAD, staffing.close)
        self.socket: str | None = self.sequence.address.socket

    def read(self, upload: Upload | None = None) -> Generator[Batch, None, None]:
        with self._schedule.lock:
            current = self._claim_prepared() or self._open(0, next(_reader_numbers), _FOR_PYTHON)
            reading = self._schedule.begin(current.plan)
        take: Callable[[], Any] = current.take
        if upload is not None:
            take = ReadAhead(
                current.take, lambda arrays, holder: upload(unpack(arrays), holder)
            ).take
        try:
            with contextlib.closing(current), contextlib.closing(reading):
                for count in itertools.count():
                    if (taken := take()) is None:
                        break
                    reading.advance()
                    yield taken if upload else unpack(taken)
                    del taken
                    if count == 0:
                        self._prepare(next(_reader_numbers), _FOR_PYTHON)
                reading.end()
        finally:
            if upload is not None and not reading.is_over:
                self.sequence.release_page_locks()
        self._schedule.settle()

    def sample(self, source: Source, plan: Plan) -> Generator[Batch, None, None]:
        sequence = Sequence.create(self.sequence.address.socket, _LEAST_BATCHES_AHEAD)
        try:
            assignment = Assignment(plan, _FOR_PYTHON)
            with contextlib.closing(
                Pass(sequence, 0, 1, source, assignment, self._staffing)
            ) as brief:
                yield from map(unpack, iter(brief.take, None))
        finally:
            sequence.delete()

    def _open(self, number: int, reader: int, packing: Packing) -> Pass:
        """Return a pass from the schedule's next place. Its workers start when it is first read."""
        source, plan = self._schedule.prepare(self._schedule.next)
        if self._kept is not None:
            self._schedule.freeze(source, plan.items)
        task = Assignment(plan, packing)
        return Pass(self.sequence, number, reader, source, task, self._staffing, self._kept)

    def _prepare(self, reader: int, packing: Packing) -> None:
        if self._schedule.picker.kind is not None:  # A sampler is read at its pass's start.
            return
        with self._schedule.lock:
            if self._prepared is None and self._kept is not None and self._kept.crew is not None:
                self._prepared = self._open(0, reader, packing)
                self._prepared.join_kept_crew()

    def _claim_prepared(self) -> Pass | None:
        if self._prepared is None or self._prepared.reader in self._datasets:
            self._withdraw_prepared()
        prepared, self._prepared = self._prepared, None
        return prepared

    def _withdraw_prepared(self) -> None:
        """Drop the prepared pass, unless a dataset's iterator turns out to have started it."""
        if self._prepared is not None:
            self.sequence.leave(self._prepared.reader)
        if self._datasets:
            self._follow_datasets(is_withdrawing=True)
        if self._prepared is not None:
            self._prepared.release()
            self._prepared = None

    def expect(self, place: Place) -> None:
        if self._prepared is not None and self._prepared.plan.place != place:
            with contextlib.suppress(*GONE):
                self._withdraw_prepared()

    def catch_up(self) -> Totals:
        with self._schedule.lock:
            try:
                self._follow_datasets()
            except GONE:
                self._ask_the_iterators()
            return self._totals

    def add_dataset(self, dataset: Dataset) -> int:
        """Return the number of a new reader, and start a pass for each of its iterators."""
        with self._schedule.lock:
            if not self._datasets:
                # The workers get NumPy's and `decimal`'s settings from the thread that forks them.
                attend = functools.partial(contextvars.copy_context().run, self._attend_to_datasets)
                threading.Thread(target=attend, name="tfplasma Loader", daemon=True).start()
            self._datasets[reader := next(_reader_numbers)] = dataset
            return reader

    def _attend_to_datasets(self) -> None:
        changes = 0
        with contextlib.suppress(*GONE):
            while True:
                changes = self.sequence.progress(changes + 1).changes
                with self._schedule.lock:
                    states = self._follow_datasets()
                for state in states:
                    if state.reader in self._datasets and state.started and not state.dropped:
                        self._attend(state)

    def _attend(self, state: PassState) -> None:
        packing = self._datasets[state.reader].packing
        try:
            if state.stalled:
                self._dataset_pass(state, packing).attend()
            self._prepare(state.reader, packing)
        except QueueClosed:
            pass  # Its iterator has gone.
        except BaseException as error:
            with contextlib.suppress(QueueClosed):
                self.sequence.plan(state.pass_number, state.reader, None)
                head = self.sequence.progress().passes.get(state.pass_number, state).head
                self.sequence.settle(
                    state.pass_number, head, failures.to_text(error, "the Loader's pass")
                )

    def _dataset_pass(self, state: PassState, packing: Packing) -> Pass:
        with self._schedule.lock:
            if state.pass_number not in self._dataset_passes:
                self._withdraw_prepared()
                opened = self._open(state.pass_number, state.reader, packing)
                self._dataset_passes[state.pass_number] = opened, self._schedule.begin(opened.plan)
            return self._dataset_passes[state.pass_number][0]

    def _follow_datasets(self, is_withdrawing: bool = False) -> list[PassState]:
        """Ask the store which passes the datasets' iterators have started, read and dropped."""
        _, states, self._totals = self.sequence.progress()
        if (prepared := self._prepared) is not None and prepared.reader in self._datasets:
            state = states.get(prepared.number)
            if state.started if state else not is_withdrawing:
                self._prepared = None
                self._dataset_passes[prepared.number] = (
                    prepared,
                    self._schedule.begin(prepared.plan),
                )
        for number, (current, reading) in list(self._dataset_passes.items()):
            state = states.get(number)
            if has_gone := state is None or state.dropped:
                del self._dataset_passes[number]
                current.release()
            # A filter may make a warning an error, and this thread has no one to raise it to.
            with contextlib.suppress(StreamWarning):
                if state is not None:
                    reading.move_to(state.counted)
                if state is not None and state.over:
                    reading.end()
                if has_gone or reading.is_over:
                    reading.close()
        return list(states.values())

    def _ask_the_iterators(self) -> None:
        for current, reading in self._dataset_passes.values():
            taken = self._datasets[current.reader].count_taken(current.reader)
            reading.move_to(max(reading.count, reading.position_after(taken)))

    def close(self) -> None:
        self._close()
