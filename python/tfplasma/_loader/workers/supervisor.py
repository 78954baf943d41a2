"""A process that holds the source as it was at a pass's start, and keeps workers running on it."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import gc
import math
import mmap
import multiprocessing.popen_fork  # Each supervisor would otherwise import it for itself.
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any, NoReturn

from tfplasma._loader import failures
from tfplasma._loader.fetch import maker_of, seeding
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.workers import descriptors, forking, hangs, messages, worker
from tfplasma._loader.workers.growth import Growth
from tfplasma._loader.workers.messages import Channel, Failed, Job, Preview, Unfit, Way
from tfplasma._loader.workers.sequence import GONE, Sequence
from tfplasma._loader.workers.worker import IDLE, PROGRESS_NUMBERS, STARTING
from tfplasma._loader.workers.writer import Assignment

_MOST_DEATHS = 3  # An item that has killed this many workers fails its pass.
_LOOK_SECONDS = 0.05
_SLOW_SECONDS = 5  # The store tells a reader of such an item once it has waited long itself.
_GRACE_SECONDS = 0.5  # Workers have this long to end by themselves.
# A new worker repeats all that a strand has made, so a crew with strands grows only at first.
_STRANDS_GROW_SECONDS = 10
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT)


class _Finished(Exception):
    """The supervisor is to end. Its argument, if it has one, is for the trainer."""


@dataclasses.dataclass
class _Watched:
    """One worker."""

    process: Any
    channel: Channel
    progress: memoryview
    last_seen: tuple[int, ...] = ()
    since: float = 0  # Its progress has been the same from this time on.
    hang_watch: hangs.HangWatch | None = None
    is_slow: bool = False  # The store has been told so.
    is_overdue: bool = False  # Its batch has been failed.


def supervise(
    job: Job, trainer: Channel, load: Callable[[], Source], assignments: dict[int, Assignment]
) -> NoReturn:
    """Be a supervisor, and then kill this process's group.

    Args:
        job: What to do.
        trainer: The channel to the trainer.
        load: Returns the source.
        assignments: Those that this process has inherited. The trainer sends the others.
    """
    supervisor = _Supervisor(job, trainer, assignments)
    try:
        supervisor.run(load)
    except _Finished as finished:
        for message in finished.args:
            trainer.send(message)
    except GONE:
        pass
    except BaseException as error:
        trainer.send(Failed(failures.to_text(error, "the supervisor of the Loader's workers")))
    supervisor.stop()
    os.killpg(0, signal.SIGKILL)
    raise AssertionError("SIGKILL was survived")


class _Supervisor:
    def __init__(self, job: Job, trainer: Channel, assignments: dict[int, Assignment]) -> None:
        self._job, self._trainer, self._assignments = job, trainer, assignments
        self._parent, self._sequence = os.getppid(), Sequence(job.address)
        self._namings, self._parcels = {job.first_pass: job.naming}, dict[int, list[int]]()
        self._workers: dict[int, _Watched] = {}
        self._processes = None if job.needs_preview else job.workers
        self._deaths = collections.Counter[tuple[int, ...]]()
        self._growth = Growth(lambda: self._sequence.progress().totals, job.most_workers)
        self._grows_until = time.monotonic() + (
            _STRANDS_GROW_SECONDS if job.naming.strands else math.inf
        )

    def run(self, load: Callable[[], Source]) -> None:
        self._sequence.supervise(self._job.crew, self._processes or 0)
        self._load = self._loaded_once(load)
        forking.tune_for_workers()
        self._trainer.send(messages.Ready(os.getpid()))
        self._start_missing()
        while os.getppid() == self._parent:
            workers = list(self._workers.values())
            ends = [end for w in workers for end in (w.channel.fileno(), w.process.sentinel)]
            wait([self._trainer.fileno(), *ends], _LOOK_SECONDS)
            self._hear_trainer()
            for index, watched in list(self._workers.items()):
                self._hear(watched)
                if watched.process.exitcode is None:
                    self._look_at(watched)
                else:
                    self._bury(index)
            if self._processes == len(self._workers) and time.monotonic() < self._grows_until:
                pids = [watched.process.pid for watched in self._workers.values()]
                busy = sum(w.progress[0] > IDLE and not w.progress[3] for w in workers)
                self._set_processes(self._growth.count_wanted(pids, busy))
            self._start_missing()

    def _set_processes(self, count: int) -> None:
        if count != self._processes:
            self._processes = count
            self._sequence.supervise(self._job.crew, count)

    def _loaded_once(self, load: Callable[[], Source]) -> Callable[[], Maker]:
        """Return how a worker gets its Maker. If it can be, that is made here for all of them."""
        if self._job.way >= Way.FRESH_APART:
            gc.freeze()
            return lambda: maker_of(load(), in_caller=False)
        try:
            source = load()
        except Exception as error:
            raise _Finished(
                Unfit(f"a fresh worker cannot load the source ({error!r:.300})")
            ) from None
        if self._job.way == Way.FRESH and hangs.has_threads_to_lose():
            raise _Finished(Unfit("loading the source starts threads"))
        seeding.may_run_tensorflow = not hangs.tensorflow_has_started()
        maker = maker_of(source, in_caller=False)
        gc.freeze()
        return lambda: maker

    def _start_missing(self) -> None:
        for index in range(self._processes or 1):
            if index not in self._workers:
                self._workers[index] = self._start(index)

    def _start(self, index: int) -> _Watched:
        progress = memoryview(mmap.mmap(-1, PROGRESS_NUMBERS * 8)).cast("q")
        progress[0] = STARTING
        own_end, workers_end = Channel.pair()
        inherited = descriptors.survey([workers_end.fileno()], self._job.way != Way.AS_IN_PYTORCH)
        working = worker.Worker(self._job, index, workers_end, progress, self._assignments)
        run = functools.partial(working.run, self._load, self._processes)
        # `multiprocessing` prepares its queues and proxies for the child, and flushes them later.
        arguments = (inherited, self._parcels, sys.stdin, list(warnings.filters), run)
        process = multiprocessing.get_context("fork").Process(target=_in_worker, args=arguments)
        with forking.no_warnings():
            process.start()
        workers_end.close()
        return _Watched(process, own_end, progress)

    def _hear_trainer(self) -> None:
        while self._trainer.poll():
            message, attached = self._trainer.receive()
            if isinstance(message, messages.AddPass):
                self._namings[message.number], self._parcels[message.number] = (
                    message.naming,
                    attached,
                )
            elif isinstance(message, messages.DropPass):
                self._namings.pop(message.number, None)
                self._assignments.pop(message.number, None)
                for descriptor in self._parcels.pop(message.number, ()):
                    os.close(descriptor)
            else:
                raise _Finished

    def _hear(self, watched: _Watched) -> None:
        message, _ = watched.channel.receive() if watched.channel.poll() else (None, [])
        if isinstance(message, messages.AskForPass):
            self._hear_trainer()
            watched.channel.send(list(self._namings), self._parcels.get(message.number, ()))
        elif isinstance(message, Preview):
            self._end_preview(message)
        elif message is not None:
            raise _Finished(message)

    def _end_preview(self, preview: Preview) -> None:
        self._set_processes(preview.processes)
        if self._job.way != Way.FORKED:
            self._trainer.send(preview)

    def _describe(self, progress: memoryview) -> str:
        if progress[0] not in self._namings:
            return "the start of a worker"
        return self._namings[progress[0]].describe(progress[1], progress[2]) + ","

    def _look_at(self, watched: _Watched) -> None:
        """Notice a worker that hangs, or is slow."""
        seen, now = tuple(watched.progress), time.monotonic()
        number, position, _, waits, _ = seen
        if seen != watched.last_seen or number == IDLE or waits:
            watched.last_seen, watched.since, watched.hang_watch = seen, now, None
            watched.is_slow = watched.is_overdue = False
            return
        what, pid = self._describe(watched.progress), watched.process.pid
        if watched.is_overdue:
            if number not in self._namings:  # Later passes need a worker in its place.
                watched.process.kill()
            return
        watched.hang_watch = watched.hang_watch or hangs.HangWatch(pid)
        if self._job.way.gives_way_to_hangs and watched.hang_watch.hangs():
            raise _Finished(Unfit(f"{what} hangs in a forked worker"))
        if now - watched.since > (self._job.timeout or math.inf):
            failure = f"TimeoutError: {what} has not returned in timeout={self._job.timeout:g} s"
            if number == STARTING or self._processes is None:
                raise _Finished(Failed(failure))
            watched.is_overdue = True
            self._sequence.settle(number, position, failure)
        elif now - watched.since > _SLOW_SECONDS and number != STARTING and not watched.is_slow:
            watched.is_slow = True
            text = f"{what} has not returned in process {pid}"
            self._sequence.remark(number, position, text)
            if self._processes is None and self._job.way != Way.FORKED:
                self._trainer.send(messages.Slow(text))

    def _bury(self, index: int) -> None:
        watched = self._workers.pop(index)
        code, what = watched.process.exitcode, self._describe(watched.progress)
        watched.channel.close()
        watched.process.close()
        self._sequence.progress()  # This raises if the Loader has closed, which ends every worker.
        number, position, *_, task = watched.progress
        blamed, at_start = (number, position, task), (STARTING, index, 0)
        if number == STARTING:
            blamed = (STARTING, index, task)
        if blamed != at_start:  # So starting is not what kills this worker.
            self._deaths.pop(at_start, None)
        self._deaths[blamed] += 1
        if number == IDLE or watched.is_overdue or self._deaths[blamed] < _MOST_DEATHS:
            return
        how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        failure = (
            f"RuntimeError: {what} has killed {_MOST_DEATHS} workers, the last with {how}. "
            f"To debug it, pass {'num_' * (self._job.way == Way.AS_IN_PYTORCH)}workers=0"
        )
        if code in _CRASHES and self._job.way == Way.FORKED:
            raise _Finished(Unfit(f"{what} crashes forked workers", failure))
        if number == STARTING:
            raise _Finished(Failed(failure))
        self._sequence.settle(number, position, failure)
        if self._processes is None:
            self._end_preview(Preview(1, None, was_fatal=True))

    def stop(self) -> None:
        """Leave the queue, so that the workers' ends are not taken for deaths, and end them."""
        self._sequence.client.disconnect()
        processes = [watched.process for watched in self._workers.values()]
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
        for process in processes:
            process.join()


def _in_worker(
    inherited: list[descriptors.Inherited],
    parcels: dict[int, list[int]],
    closed_stdin: Any,
    filters: list[Any],
    run: Callable[[], None],
) -> None:
    descriptors.separate(inherited)
    for descriptor in (d for attached in parcels.values() for d in attached):
        with contextlib.suppress(OSError):
            os.close(descriptor)
    sys.stdin = (
        closed_stdin  # In place of an empty one, which would pass for a source with no items.
    )
    warnings.filters = filters  # The fork took place with all warnings ignored.
    run()
