"""The trainer's account of one epoch of a DataLoader, which outlives the epoch's iterator."""

from __future__ import annotations

import collections
import copy
from typing import Any

from tfplasma._loader.fetch.draws import Draws
from tfplasma._loader.pytorch.keys import Keys
from tfplasma._loader.pytorch.reader import Reader
from tfplasma._loader.pytorch.results import Outcome
from tfplasma._loader.pytorch.tasks import Task, TaskLog, TaskLogs, Verb


class Epoch:
    """What is common to an epoch with workers and one without.

    Attributes:
        seeds: The `base_seed` of the workers, and the `shared_seed` of a DataPipe.
        yielded: How many batches it has given.
    """

    def __init__(self, keys: Keys, seeds: dict[str, Any], yielded: int) -> None:
        self.keys, self.seeds, self.yielded, self.is_over = keys, seeds, yielded, False

    def state(self) -> dict[str, Any]:
        return self.seeds | {
            "yielded": self.yielded,
            "is_over": self.is_over,
            "keys": self.keys.state(self.is_over),
        }


class InCallerEpoch(Epoch):
    def begin(self, reader: Reader, saved: dict[str, Any]) -> None:
        """Start to read the dataset, or go on from a checkpoint such as a `Replica` makes."""
        self._reader, self._at_start = reader, None
        self._known_draws: Draws | None = None
        draws = self._draws() if reader.is_iterable or saved else Draws({})
        draws.restore(saved.get("draws", {}))
        now = draws.states()
        draws.restore(saved.get("at_start") or {})
        self._at_start = draws.states()
        reader.begin(saved.get("reader"))
        if reader.must_start_over:
            reader.skip(saved.get("skipped", 0))
        if "reader" in saved and not saved["reader"].get("is_over"):
            draws.restore(now)

    def _draws(self) -> Draws:
        draws = self._known_draws or Draws.of(self._reader.roots())
        # A dataset may make a generator on first use.
        self._known_draws = draws if self._reader.fetched else None
        return draws

    def state(self) -> dict[str, Any]:
        reader = self._reader
        # The state has the global generators already, and knows whether they are this rank's.
        draws = {name: state for name, state in self._draws().states().items() if "/" in name}
        saved: dict[str, Any] = {"draws": draws, "reader": copy.deepcopy(reader.state())}
        saved["reader"]["is_over"] = self.is_over
        if reader.must_start_over and not self.is_over:
            saved |= {"at_start": self._at_start, "skipped": reader.fetched}
        return super().state() | {"workers": [saved], "next_worker": 0}


class _Share:
    """One worker's part in an epoch."""

    def __init__(self, log: TaskLog, saved: dict[str, Any], place: int) -> None:
        self.log, self.saved, self.place = log, saved, place
        self.turns = self.fetched = 0  # It has been given so many tasks, and delivered so many.
        self.pending = collections.deque[
            tuple[int, int | None]
        ]()  # Each has a place and a key's number.
        self.has_ended = False


class WorkersEpoch(Epoch):
    """Gives out tasks as PyTorch does: some to each worker, and then one for each result."""

    def begin(
        self, logs: TaskLogs, number: int, is_iterable: bool, saved: list[dict[str, Any]]
    ) -> None:
        """Have the workers begin their epoch of this number, each from its checkpoint."""
        self._number, self._is_iterable, self._shares = number, is_iterable, list[_Share]()
        self.outstanding = self._next_worker = 0
        self._results: dict[tuple[int, int], tuple[int, Any]] = {}  # By worker and place.
        self._logs = logs  # It keeps their file open.
        for log, own in zip(logs.logs, saved, strict=True):
            # The worker still does the tasks that are left of the epoch before, as PyTorch's does.
            log.delivered = log.add(Task(Verb.BEGIN, number, -1, (self.seeds["shared_seed"], own)))
            self._shares.append(_Share(log, own, log.delivered))

    def give_first_tasks(self, depth: int, next_worker: int, in_order: bool) -> None:
        self._next_worker, count = next_worker, len(self._shares)
        for share in self._shares[:next_worker] if in_order else ():
            self._give(share, Verb.PASS, None, None)
        for turn in range(depth * count):
            self._give_next(self._shares[(next_worker + turn) % count])

    def _give_next(self, share: _Share) -> None:
        if self._is_iterable:
            self._give(share, Verb.FETCH, None, None)
        elif taken := self.keys.take():
            self._give(share, Verb.FETCH, *taken)

    def _give(self, share: _Share, verb: Verb, number: int | None, key: Any) -> None:
        share.pending.append((share.log.add(Task(verb, self._number, share.turns, key)), number))
        share.turns += 1
        self.outstanding += 1

    def receive(self, place: int, worker: int, outcome: int, value: Any) -> None:
        """Take a result from the store. Out of order, a replacement may send one a second time."""
        if place > self._shares[worker].place:
            self._results[worker, place] = outcome, value

    def deliver(self) -> tuple[int, Any] | None:
        """Return the outcome and value of a result that is its worker's next, if one has come."""
        for worker, place in self._results:
            if (share := self._shares[worker]).pending[0][0] == place:
                break
        else:
            return None
        outcome, value = self._results.pop((worker, place))
        share.log.delivered, number = share.pending.popleft()
        share.place = place
        self.outstanding -= 1
        if outcome == Outcome.END:
            self.outstanding -= len(share.pending)
            share.pending.clear()
            share.has_ended = True
        elif outcome != Outcome.NOTHING:
            share.fetched += 1
            self._next_worker = (worker + 1) % len(self._shares)
            if number is not None:
                self.keys.note_delivered(number)
            self._give_next(share)
        return outcome, value

    def state(self) -> dict[str, Any]:
        workers = [self._checkpoint_of(share) for share in self._shares]
        return super().state() | {"workers": workers, "next_worker": self._next_worker}

    def _checkpoint_of(self, share: _Share) -> dict[str, Any]:
        """Return a worker's state as of the last batch that it has delivered."""
        if share.saved and not share.fetched and not share.has_ended:
            return share.saved
        _, found = share.log.checkpoint_at(share.place) or (0, {})
        if "failure" in found:
            raise RuntimeError(f"the dataset's state_dict has failed: {found['failure']}")
        saved = {name: found[name] for name in ("draws", "reader") if name in found}
        if self._is_iterable and found.get("epoch") != self._number:
            saved.pop("reader", None)
        if self.is_over and "reader" in saved:
            saved["reader"]["is_over"] = True
        elif self._is_iterable and not share.has_ended:
            saved["skipped"] = share.saved.get("skipped", 0) + share.fetched
        return saved
