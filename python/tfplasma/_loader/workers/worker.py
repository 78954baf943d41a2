"""A process that leases positions from the store, and writes their batches there."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import signal
import time
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from tfplasma._errors import StreamWarning
from tfplasma._loader import failures, pickling
from tfplasma._loader.fetch import columns
from tfplasma._loader.fetch.cursor import NO_ITEM, Cursor
from tfplasma._loader.fetch.ledger import Ledger
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.skips import SkipLog
from tfplasma._loader.fetch.strands import NotYet
from tfplasma._loader.workers import hangs, parcel
from tfplasma._loader.workers.in_caller import materialized
from tfplasma._loader.workers.messages import AskForPass, Channel, Failed, Job, Preview, Unfit, Way
from tfplasma._loader.workers.nursery import Nursery
from tfplasma._loader.workers.sequence import GONE, Sequence
from tfplasma._loader.workers.writer import Assignment, Refused, Writer
from tfplasma._protocol import lease_request

# A worker shares these numbers with its supervisor: the pass, the position, and its cursor's three.
PROGRESS_NUMBERS = 5
IDLE, STARTING = 0, -1  # No pass has these numbers.
# A lease covers about this much work, so that asking for one costs little even for tiny batches.
_LEASE_SECONDS = 0.005
_LONGEST_LEASE = 256
_REMEDY_FOR_FORKS = (
    "A worker is a fork of the trainer, and cannot use a connection, a pipe or a GPU that the "
    "trainer has opened. Open it in worker_init=, or on first use in each process, or pass "
    "workers=0"
)


class _Stopped(BaseException):
    """The supervisor has asked the worker to end. This lets the source release its locks."""


def _stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise _Stopped


class Worker:
    """Works until it is stopped, or the store or the queue has gone.

    Args:
        job: Its supervisor's.
        index: Which of the workers it is.
        supervisor: Its channel to the supervisor.
        progress: Its shared numbers.
        assignments: Those that it has inherited, by the numbers of their passes.
    """

    def __init__(
        self,
        job: Job,
        index: int,
        supervisor: Channel,
        progress: memoryview,
        assignments: dict[int, Assignment],
    ) -> None:
        self._job, self._index, self._supervisor = job, index, supervisor
        self._progress, self._assignments = progress, assignments
        self._naming = job.naming

    def run(self, load: Callable[[], Maker], processes: int | None) -> None:
        """Work with what `load` returns. With no number of `processes`, first find that out."""
        warnings.simplefilter("ignore", StreamWarning)  # For a worker, a long wait is no fault.
        columns.spares_pages = True
        if hangs.tensorflow_has_started() and self._job.way != Way.AS_IN_PYTORCH:
            hangs.trap_tensorflow(lambda: self._give_up(Unfit(f"{self._what()} calls TensorFlow")))
        with contextlib.suppress(_Stopped):
            signal.signal(signal.SIGTERM, _stop)
            with contextlib.suppress(*GONE):
                self._maker = self._start(load)
                self._lease_and_make(self._preview() if processes is None else processes)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def _start(self, load: Callable[[], Maker]) -> Maker:
        cursor = Cursor(self._progress[2:])
        cursor.waits[0] = 1  # Imports may take longer than an item may.
        try:
            maker = load()
        except Exception as error:
            if self._job.way == Way.AS_IN_PYTORCH:
                self._give_up(Failed(failures.to_text(error, "a worker cannot load the dataset")))
            self._give_up(Unfit(f"a fresh worker cannot load the source ({error!r:.300})"))
        maker.cursor, cursor.waits[0] = cursor, 0
        try:
            maker.start_worker(self._index)
        except Exception as error:
            self._give_up(Failed(self._failure_of(error, "the Loader's worker_init")))
        return maker

    def _give_up(self, message: Unfit | Failed) -> NoReturn:
        self._supervisor.send(message)
        while True:
            signal.pause()

    def _what(self) -> str:
        if self._progress[0] == STARTING:
            return "the start of a worker"
        return self._naming.describe(self._progress[1], self._progress[2]) + ","

    def _failure_of(self, error: BaseException, what: str) -> str:
        """Return the text of an error, unless another way of making batches might not meet it."""
        if self._job.way.gives_way_to_hangs and failures.is_due_to_fork(error):
            failure = failures.to_text(error, what, _REMEDY_FOR_FORKS)
            self._give_up(Unfit(f"{what} failed in a forked worker", failure))
        return failures.to_text(error, what)

    def _preview(self) -> int:
        job, pickled = self._job, None
        if (assignment := self._assignment_of(job.first_pass)) is not None:
            self._note(job.first_pass, job.first_position)
            try:
                batch = self._maker.preview(assignment.plan, job.first_position)
                if job.way != Way.FORKED:
                    pickled = pickling.dumps(batch and materialized(batch))
            except (Exception, SystemExit) as error:  # It comes again when its position is leased.
                self._failure_of(error, self._what().rstrip(","))
        processes = self._maker.source.count_processes(job.workers) or 1
        self._supervisor.send(Preview(processes, pickled))
        return processes

    def _note(self, number: int, position: int) -> None:
        progress = self._progress
        progress[3], progress[2], progress[1], progress[0] = 0, NO_ITEM, position, number

    def _lease_and_make(self, processes: int) -> None:
        sequence, most, gives_back = Sequence(self._job.address), 1, False
        lease = functools.partial(lease_request, sequence.client, sequence.spec, self._job.crew)
        self._maker.source.assume_processes(processes)
        self._nursery = Nursery()
        while True:
            most = 1 if self._maker.make_ahead() else most
            self._progress[0] = IDLE
            number, first, count, step = lease(most, self._index, processes, gives_back).lease
            start, gives_back = time.perf_counter(), True
            if (assignment := self._assignment_of(number)) is None:
                continue
            self._naming = assignment.plan.naming
            try:
                for position in range(first, first + count * step, step):
                    self._note(number, position)
                    self._serve(sequence, assignment, number, position)
            except (Refused, NotYet):
                continue
            most = math.ceil(_LEASE_SECONDS * count / (time.perf_counter() - start))
            # No other worker could take the positions of a worker's only strand.
            most, gives_back = most if step == 1 else _LONGEST_LEASE, False

    def _serve(self, sequence: Sequence, task: Assignment, number: int, position: int) -> None:
        try:
            Writer(sequence, task, number, position).make_and_write(self._maker, self._nursery)
        except (Refused, NotYet, _Stopped):
            raise
        except BaseException as error:  # A source may also call sys.exit.
            sequence.settle(number, position, self._failure_of(error, self._what().rstrip(",")))

    def _assignment_of(self, number: int) -> Assignment | None:
        """Return a pass's assignment, or None if the pass has been dropped."""
        if number not in self._assignments:
            self._supervisor.send(AskForPass(number))
            left, descriptors = self._supervisor.receive()
            self._assignments = {n: a for n, a in self._assignments.items() if n in (left or ())}
            if descriptors:
                self._assignments[number] = _unpack(*descriptors)
        return self._assignments.get(number)


def pack(assignment: Assignment) -> list[int]:
    """Return new descriptors from which a worker can get the assignment."""
    plan = assignment.plan
    packed, file = (
        parcel.pack(assignment._replace(plan=plan.without_files())),
        plan.ledger or plan.skips,
    )
    return [packed, *([os.dup(file.descriptor)] if file else [])]


def _unpack(packed: int, file: int | None = None) -> Assignment:
    assignment: Any = parcel.unpack(packed)
    os.close(packed)
    if file is not None and assignment.plan.strands:
        assignment.plan.ledger = Ledger(assignment.plan.strands, file)
    elif file is not None:
        assignment.plan.skips = SkipLog(file)
    return Assignment(*assignment)
