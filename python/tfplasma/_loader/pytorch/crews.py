"""Starts a DataLoader's workers, by a fork or as its `multiprocessing_context` says."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import weakref
from multiprocessing import reduction
from typing import Any

from tfplasma._loader.pytorch.maker import Replicated
from tfplasma._loader.workers import forking, supervisor
from tfplasma._loader.workers.crew import Crew, fork_crew
from tfplasma._loader.workers.messages import Channel, Job, Way
from tfplasma._loader.workers.sequence import own_sequence
from tfplasma._loader.workers.staffing import Opening, Staffing, crew_numbers
from tfplasma._loader.workers.writer import Assignment

_LEAST_WINDOW = 64  # The workers' tasks limit how far they run ahead, so their leases can be long.


class Site:
    """The queue and the processes of one DataLoader. They end when nothing refers to this.

    The queue is in the store at $TFPLASMA_SOCKET, or else in one of its own.
    """

    def __init__(self, depth: int) -> None:
        self._owner, self.staffing = os.getpid(), _AsInPyTorch()
        socket, window = os.environ.get("TFPLASMA_SOCKET", ""), max(2 * depth, _LEAST_WINDOW)
        self.sequence, close = own_sequence(socket, window, self.staffing.close)
        weakref.finalize(self, close)

    def is_own(self) -> bool:
        """Return False in a forked child."""
        return os.getpid() == self._owner


class _AsInPyTorch(Staffing):
    """Its `context` is that of `multiprocessing` for the next crew, or None for the default."""

    def __init__(self) -> None:
        super().__init__(0)
        self._way, self.context = Way.AS_IN_PYTORCH, None

    def _launch(self, opening: Opening) -> Crew:
        source = opening.source
        assert isinstance(source, Replicated)
        naming, workers = opening.assignment.plan.naming, source.identity.workers
        job = Job(
            opening.address, next(crew_numbers), self._way, workers, opening.number, 0, naming
        )
        method = multiprocessing.get_start_method(allow_none=True) or "fork"
        context: Any = self.context or multiprocessing.get_context(method)
        if context.get_start_method() == "fork":
            return fork_crew(job, source, opening.assignment)

        def launch(channel: Channel, lifeline: tuple[int, int]) -> None:
            sent = _Sent(source, [channel.fileno(), *lifeline])
            arguments = (job, opening.assignment, sent)
            context.Process(target=_supervise, args=arguments, daemon=True).start()

        return Crew(job, launch)


class _Sent:
    """Arrives in a new process as the source's pickle, and descriptors that can be detached.

    Locks, queues and descriptors can be pickled only while that process is being started.
    """

    def __init__(self, source: Any, descriptors: list[int]) -> None:
        self._source, self._descriptors = source, descriptors

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = bytes(reduction.ForkingPickler.dumps(self._source))
        return tuple, ([pickled, [reduction.DupFd(fd) for fd in self._descriptors]],)


def _supervise(job: Job, assignment: Assignment, sent: tuple[bytes, list[Any]]) -> None:
    channel, own_end, trainers_end = (descriptor.detach() for descriptor in sent[1])
    forking.leave_trainer((own_end, trainers_end))
    # Each worker loads the dataset for itself, which may start threads or a GPU.
    load = lambda: pickle.loads(sent[0])  # noqa: E731
    supervisor.supervise(job, Channel.of(channel), load, {job.first_pass: assignment})
