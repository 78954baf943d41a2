"""Does the tasks in a worker's log, and gives each result to its position in the pass.

A replacement for a killed worker does the whole log again, and so has the same draws and the same
dataset. If that would take long, it starts from the last checkpoint instead, unless the dataset is
iterable and cannot save its place.
"""

from __future__ import annotations

import time
from typing import Any

from tfplasma._loader import pickling
from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch import maker_of
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.source import Reserve, Source
from tfplasma._loader.fetch.strands import NotYet
from tfplasma._loader.pytorch import results
from tfplasma._loader.pytorch.reader import Reader
from tfplasma._loader.pytorch.replica import Identity, Replica
from tfplasma._loader.pytorch.results import Outcome
from tfplasma._loader.pytorch.tasks import TaskLogs, Verb
from tfplasma._loader.recipe import Recipe


class Replicated(Source):
    """A dataset of which each worker reads its own copy."""

    def __init__(self, reader: Reader, identity: Identity, logs: TaskLogs, in_order: bool) -> None:
        super().__init__(reader, Recipe())
        self.identity, self.logs, self.in_order = identity, logs, in_order


class _ReplicaMaker(Maker):
    """In order, each worker is one strand. Out of order, a result takes the first free position."""

    source: Replicated

    def start_worker(self, index: int) -> None:
        source = self.source
        self._replica = Replica(source.source, source.identity, index)
        self._index, self._log = index, source.logs.logs[index]
        self._place, self._epoch, self._turn = 0, -1, -1  # They are those of the last task.
        self._ahead: Batch | None = None
        if self._log.is_long:
            self._step()
            self._jump_to_checkpoint()

    def _jump_to_checkpoint(self) -> None:
        replica, place = self._replica, self._log.settled
        found = self._log.checkpoint_at(place)
        if found is None or replica.reader.must_start_over:
            return
        own_place, checkpoint = found
        if "failure" not in checkpoint:
            replica.begin(None, checkpoint)
            self._place = own_place if replica.reader.is_iterable else place
            self._epoch, replica.has_ended = checkpoint["epoch"], checkpoint["has_ended"]
        elif not replica.reader.is_iterable:
            raise RuntimeError(f"the dataset's state_dict has failed: {checkpoint['failure']}")

    def make_ahead(self) -> bool:
        while not self.source.in_order and self._ahead is None:
            self._ahead = self._step()
        return self._ahead is not None

    def make(self, plan: Plan, position: int, reserve: Reserve | None = None) -> Batch | None:
        epoch = plan.place.epoch
        if not self.source.in_order:
            batch, self._ahead = self._ahead, None
            if self._epoch == epoch:
                return batch
            raise NotYet
        while self._epoch <= epoch:
            if self._epoch == epoch and self._replica.has_ended:
                return None
            batch = self._step()
            if batch and self._epoch == epoch and self._turn == position // plan.strands:
                return batch
        raise NotYet  # The trainer has dropped that epoch.

    def _step(self) -> Batch | None:
        """Do the next task, and return its result if the trainer may want one."""
        log, replica, waits = self._log, self._replica, self.cursor.waits
        if not log.has_task_at(self._place):
            waits[0] = 1
            log.wait_for_task_at(self._place)
            waits[0] = 0
        start = time.perf_counter_ns()
        (verb, self._epoch, self._turn, value), self._place = log.read(self._place)
        outcome, self.cursor.task[0] = None, self._place
        if verb == Verb.BEGIN:
            self._keep(replica.begin(*value))
        elif verb == Verb.PASS:
            outcome = Outcome.NOTHING
        elif not replica.has_ended:
            outcome, value = replica.fetch(value)
            try:
                self._keep(replica.checkpoint())
            except Exception as error:  # It matters only to whoever needs the checkpoint.
                self._keep({"failure": f"{type(error).__name__}: {error}"})
        log.note_done(self._place, time.perf_counter_ns() - start)
        if not replica.reader.is_iterable:
            log.drop_settled()
        if outcome is None or self._place <= log.delivered:
            return None
        try:
            return results.encode(self._place, self._index, outcome, value)
        except Exception:
            return results.encode(self._place, self._index, Outcome.ERROR, replica.wrap_error())

    def _keep(self, checkpoint: dict[str, Any] | None) -> None:
        if checkpoint is not None:
            checkpoint |= {"epoch": self._epoch, "has_ended": self._replica.has_ended}
            self._log.save_checkpoint(self._place, pickling.dumps(checkpoint))


maker_of.register(Replicated, lambda source, in_caller: _ReplicaMaker(source))
