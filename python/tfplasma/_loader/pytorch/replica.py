"""One worker's copy of the dataset, which behaves as in PyTorch's worker loop."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch._utils import ExceptionWrapper
from torch.utils.data import IterDataPipe
from torch.utils.data._utils import worker as pytorch_worker
from torch.utils.data.graph_settings import apply_random_seed

from tfplasma._loader.fetch.draws import Draws
from tfplasma._loader.pytorch import collating
from tfplasma._loader.pytorch.reader import Reader
from tfplasma._loader.pytorch.results import Outcome


class Identity(NamedTuple):
    """What all the workers of one iterator are told."""

    workers: int
    base_seed: int
    worker_init: Callable[[int], object] | None


class Replica:
    """Making one seeds this process, and so turns it into worker number `index`.

    A checkpoint is a dict with the states of the generators as `draws`, and the `reader`'s state.
    For a reader that must start over, the draws are those at the epoch's start, and the trainer
    adds how many batches are to be `skipped`.
    """

    def __init__(self, reader: Reader, identity: Identity, index: int) -> None:
        self.reader, self._identity, self._index = reader, identity, index
        self.has_ended, self._is_introduced = False, False
        self._error: Any = None  # The next batch fails with this, as do all if no epoch has begun.
        self._draws, self._saved_marks = Draws({}), list[Any]()
        self._unrestored: dict[str, Any] = {}
        torch.set_num_threads(1)
        random.seed(identity.base_seed + index)
        torch.manual_seed(identity.base_seed + index)
        np.random.seed(pytorch_worker._generate_state(identity.base_seed, index))
        collating.stack_without_files()

    def wrap_error(self) -> Any:
        """Return the exception that is being handled, in a form that the trainer can raise."""
        return ExceptionWrapper(where=f"in DataLoader worker process {self._index}")

    def begin(self, shared_seed: int | None, saved: dict[str, Any]) -> dict[str, Any] | None:
        """Start an epoch, or go on from a checkpoint. Return a checkpoint if one is due."""
        reader, self.has_ended = self.reader, False
        if isinstance(reader.dataset, IterDataPipe) and shared_seed is not None:
            apply_random_seed(reader.dataset, torch.Generator().manual_seed(shared_seed))
        try:
            self._introduce()
            self._restore(saved.get("draws"))
            at_start = self._search().states() if reader.is_iterable else None
            reader.begin(saved.get("reader"))
        except Exception:
            self._error = self.wrap_error()
            return None
        if reader.must_start_over:
            reader.skip(saved.get("skipped", 0))
            return {"draws": at_start, "reader": {}}
        if "reader" in saved:  # To make its iterator may have drawn again.
            self._restore(saved.get("draws"))
        return None

    def _introduce(self) -> None:
        if not self._is_introduced:
            self._is_introduced, (workers, base_seed, worker_init) = True, self._identity
            pytorch_worker._worker_info = pytorch_worker.WorkerInfo(
                id=self._index,
                num_workers=workers,
                seed=base_seed + self._index,
                dataset=self.reader.dataset,
            )
            if worker_init is not None:
                worker_init(self._index)

    def fetch(self, key: Any) -> tuple[Outcome, Any]:
        """Make the batch that has this key."""
        reader = self.reader
        if (error := self._error) is not None:
            self._error = None if reader.has_begun else error
            return Outcome.ERROR, error
        if self._unrestored and not reader.is_iterable:
            with contextlib.suppress(Exception):  # The dataset makes a generator on first use.
                reader.fetch(key)
            self._restore(self._unrestored)
            self._unrestored, reader.fetched = {}, 0
        try:
            return Outcome.BATCH, reader.fetch(key)
        except Exception as error:
            self.has_ended = isinstance(error, StopIteration) and reader.is_iterable
            return (Outcome.END, None) if self.has_ended else (Outcome.ERROR, self.wrap_error())

    def checkpoint(self) -> dict[str, Any] | None:
        """Return the state after a batch, or None if the last checkpoint still holds."""
        reader = self.reader
        if reader.must_start_over and not self.has_ended:
            return None
        draws = self._search() if reader.fetched <= 1 else self._draws
        marks, self._saved_marks = self._saved_marks, draws.marks()
        if marks == self._saved_marks and not (reader.is_iterable or reader.has_own_state):
            return None
        return {"draws": draws.states(), "reader": reader.state()}

    def _search(self) -> Draws:
        self._draws = Draws.of(self.reader.roots())
        return self._draws

    def _restore(self, states: dict[str, Any] | None) -> None:
        if states:
            self._search().restore(states)
            self._unrestored = {} if states.keys() <= self._draws.names else states
