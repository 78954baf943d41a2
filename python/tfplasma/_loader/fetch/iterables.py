"""PyTorch's and Hugging Face's `IterableDataset`.

Such a dataset is written for DataLoader's workers: each has a copy of it, may ask
`get_worker_info()` which part to give, and is seeded once. Each part here gets the same.
"""

from __future__ import annotations

import contextlib
import copy
import io
import mmap
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.fetch import reachable
from tfplasma._loader.fetch.copying import Copier
from tfplasma._loader.fetch.cursor import Cursor
from tfplasma._loader.fetch.seeding import Seeder, seed_from
from tfplasma._loader.fetch.source import Part, Source, Stream
from tfplasma._loader.recipe import Recipe, Shard

_LARGE_ARRAY = 16 << 20  # Copies of a dataset in one process share its arrays of this size.
_UNCOPYABLE = (type(threading.Lock()), type(threading.RLock()), io.FileIO, mmap.mmap)


class IterableDataset(Stream):
    """It is read in parts only if it asks how many workers there are before its first item."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        self._is_split: bool | None = None

    @staticmethod
    def accepts(source: Any) -> bool:
        return any(cls.__name__ == "IterableDataset" for cls in type(source).__mro__)

    def roots(self) -> dict[str, Any]:
        return {"1": self.recipe.collate}

    def opened(self) -> Source:
        return IterableDataset(self.source, self.recipe)

    def count_processes(self, workers: int) -> int | None:
        # A part may write to its dataset, so it needs a process of its own.
        return None if self._is_split is None else self.strands if self._is_split else 1

    def assume_processes(self, count: int) -> None:
        self._is_split = count == self.strands

    def start(self, shard: Shard, seed: int, epoch: int, seeder: Seeder) -> Part:
        number = shard.index % self.strands
        if number > 0 and self._is_split is None:
            self.start(shard._replace(index=shard.index - number), seed, epoch, seeder)
        if number > 0 and not self._is_split:
            return _Ended()
        dataset = _copy_of(self.source) if seeder.in_caller else self.source
        part = _Part(dataset, shard, Seeder({"0": dataset}, seeder.in_caller), seed, epoch)
        if number == 0:
            is_split = part.looks_ahead_and_splits()
            if not is_split and self.recipe.shard.count > 1:
                raise ValueError(
                    "with shard=, an IterableDataset must choose its part by get_worker_info(), "
                    "or each shard would get all of its items"
                )
            self._is_split = is_split
        return part


class _Ended:
    def take(self, count: int, cursor: Cursor) -> list[Any]:
        return []


class _WorkerInfo:
    """What `get_worker_info()` returns. It notices whether the dataset asks for the count."""

    def __init__(self, shard: Shard, seed: int, dataset: Any) -> None:
        self.id, self.seed, self.dataset = shard.index, seed, dataset
        self.count, self.was_asked = shard.count, False

    @property
    def num_workers(self) -> int:
        self.was_asked = True
        return self.count


class _Part:
    """One iterator, with generators whose states no other part or `collate` disturbs."""

    def __init__(self, dataset: Any, shard: Shard, seeder: Seeder, seed: int, epoch: int) -> None:
        self._seeder, self._ahead = seeder, list[Any]()
        self._info = _WorkerInfo(shard, seed_from(seed, epoch) % 2**31 + shard.index, dataset)
        with seeder.restoring():
            # The dataset's own generators often shuffle the files that the parts then divide. So
            # they are alike in all parts, or items would be repeated and lost.
            seeder.seed(seed, epoch, "all parts")
            seeder.seed_global(seed, epoch, shard.index, "start")
            self._states = seeder.states()
        with self._as_worker():
            self._items = iter(dataset)

    @contextlib.contextmanager
    def _as_worker(self) -> Iterator[None]:
        workers = vars(sys.modules.get("torch.utils.data._utils.worker", _Ended()))
        outer = workers.get("_worker_info")
        with self._seeder.restoring():
            self._seeder.restore(self._states)
            workers["_worker_info"] = self._info
            try:
                yield
            finally:
                workers["_worker_info"] = outer
                self._states = self._seeder.states()

    def looks_ahead_and_splits(self) -> bool:
        """Make the first item, and return whether the dataset has asked for the count by then."""
        self._ahead = self.take(1, Cursor())
        if not self._info.was_asked:
            self._info.count = 1  # It is the only part, even if it asks later.
        return self._info.was_asked

    def take(self, count: int, cursor: Cursor) -> list[Any]:
        items, self._ahead = self._ahead, []
        cursor.move_to(cursor.get() + len(items))
        with self._as_worker():
            rest = _native.next_items(self._items, count - len(items), cursor.memory, Copier())
        return items + rest


def _copy_of(dataset: Any) -> Any:
    """Return a copy for one part that runs in the caller, as a worker's fork would be."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", np.ndarray)
    found = reachable.search({"0": dataset}, (np.ndarray, tensor, *_UNCOPYABLE)).values()
    shared = {id(v): v for v in found if getattr(v, "nbytes", _LARGE_ARRAY) >= _LARGE_ARRAY}
    try:
        return copy.deepcopy(dataset, shared)
    except (TypeError, ValueError, RuntimeError):  # It holds a connection, or an open file.
        return copy.copy(dataset)
