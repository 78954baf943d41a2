"""The iterators of `tfplasma.torch.DataLoader`. PyTorch's base class draws their seeds."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import IterDataPipe, MapDataPipe, _utils, graph_settings
from torch.utils.data.dataloader import _BaseDataLoaderIter, _sharding_worker_init_fn

from tfplasma._errors import ProducerFailed
from tfplasma._loader.deliver.torch_uploads import TorchUploads, can_upload_to
from tfplasma._loader.fetch.cursor import Naming
from tfplasma._loader.fetch.plan import Place, Plan
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.pytorch import moving, results
from tfplasma._loader.pytorch.crews import Site
from tfplasma._loader.pytorch.epochs import Epoch, InCallerEpoch, WorkersEpoch
from tfplasma._loader.pytorch.keys import Keys, draws_of
from tfplasma._loader.pytorch.maker import Replicated
from tfplasma._loader.pytorch.reader import Reader
from tfplasma._loader.pytorch.replica import Identity
from tfplasma._loader.pytorch.results import Outcome
from tfplasma._loader.pytorch.tasks import TaskLogs
from tfplasma._loader.recipe import Shard
from tfplasma._loader.workers.passes import KeptCrew, Pass
from tfplasma._loader.workers.read_ahead import ReadAhead
from tfplasma._loader.workers.writer import Assignment

_reader_numbers = itertools.count(1)
_PACKING = results.AsItIs()


class _Iterator(_BaseDataLoaderIter):  # type: ignore[misc]
    """It goes on from `saved`, which is a state of an `Epoch`, if that is not empty."""

    epoch: Epoch

    def __init__(self, loader: Any, saved: dict[str, Any]) -> None:
        # The run that was saved has drawn its seeds already, and must not draw them again.
        has_seeds = saved and (not saved["is_over"] or loader.persistent_workers)
        with draws_of(loader).restoring() if has_seeds else contextlib.nullcontext():
            super().__init__(loader)
        self._base_seed: int = (has_seeds and saved.get("base_seed")) or self._base_seed
        self._device = loader._device

    def _go_on(self, keys: Keys, saved: dict[str, Any]) -> tuple[dict[str, Any], int]:
        """Start the keys, and return the epoch's seeds and how many batches it has given."""
        if saved and not saved["is_over"]:
            keys.resume(saved["keys"])
            self._shared_seed, self._num_yielded = saved["shared_seed"], saved["yielded"]
        else:
            keys.start(self._sampler_iter)
        self._sampler_iter: Any = ()  # The keys own it.
        return {"base_seed": self._base_seed, "shared_seed": self._shared_seed}, self._num_yielded

    def __next__(self) -> Any:
        # PyTorch's own method costs more than a small batch's hand-off, and has these two jobs.
        if self._IterableDataset_len_called is not None or torch.autograd._profiler_enabled():
            return super().__next__()
        batch = self._next_data()
        self._num_yielded += 1
        return batch

    def _finish(self, batch: Any) -> Any:
        self.epoch.yielded += 1
        if type(batch) is moving.Uploaded:
            return moving.to_device(batch.batch, self._device, batch.copies)
        if self._device is not None:
            return moving.to_device(batch, self._device, {})
        if self._pin_memory:
            # PyTorch keeps only its own pinned memory from reuse while a user's copy reads it.
            return _utils.pin_memory.pin_memory(batch, self._pin_memory_device)
        return batch


class InCaller(_Iterator):
    epoch: InCallerEpoch

    def __init__(self, loader: Any, saved: dict[str, Any]) -> None:
        if loader.timeout != 0:
            raise AssertionError("timeout needs num_workers > 0")
        keys = Keys(loader)
        super().__init__(loader, saved)
        self.epoch = InCallerEpoch(keys, *self._go_on(keys, saved))
        if isinstance(self._dataset, IterDataPipe) and saved:
            seeded = torch.Generator().manual_seed(self._shared_seed)
            graph_settings.apply_random_seed(self._dataset, seeded)
        if isinstance(self._dataset, (IterDataPipe, MapDataPipe)):
            graph_settings.apply_sharding(self._dataset, self._world_size, self._rank)
        self._reader = Reader(loader)
        self.epoch.begin(self._reader, (saved.get("workers") or [{}])[0])

    def _next_data(self) -> Any:
        keys, key = self.epoch.keys, None
        try:
            if not self._reader.is_iterable:
                if (taken := keys.take()) is None:
                    raise StopIteration
                number, key = taken
                keys.note_delivered(number)
            return self._finish(self._reader.fetch(key))
        except StopIteration:
            self.epoch.is_over = True
            raise


class WithWorkers(_Iterator):
    epoch: WorkersEpoch
    _pass: Pass | None = None
    _ahead: ReadAhead[tuple[int, int, int, Any]] | None = None  # It serves a GPU.

    def __init__(self, loader: Any, saved: dict[str, Any], site: Site) -> None:
        super().__init__(loader, saved)
        if loader.prefetch_factor <= 0:
            raise AssertionError("prefetch_factor must be greater than 0")
        self._site, self._depth, self._in_order = site, loader.prefetch_factor, loader.in_order
        self._timeout_ms = math.ceil(min(self._timeout * 1000, 2**53)) or -1
        worker_init = loader.worker_init_fn
        if isinstance(self._dataset, (IterDataPipe, MapDataPipe)):
            worker_init = functools.partial(
                _sharding_worker_init_fn, worker_init, self._world_size, self._rank
            )
        identity = Identity(self._num_workers, self._base_seed, worker_init)
        logs = TaskLogs.create(self._num_workers, self._depth)
        self._source = Replicated(Reader(loader), identity, logs, self._in_order)
        self._kept, self._number = KeptCrew() if self._persistent_workers else None, -1
        self._reset(loader, first_iter=True, saved=saved)

    def _reset(self, loader: Any, first_iter: bool = False, saved: Any = None) -> None:
        """Begin an epoch. PyTorch starts the first one's workers before it reads the sampler."""
        self._leave_pass()
        saved, first_seed, self._number = saved or {}, self._shared_seed, self._number + 1
        self._open_pass(loader)
        keys, is_resumed = Keys(loader), bool(saved) and not saved["is_over"]
        if not is_resumed:
            super()._reset(loader, first_iter)
            if first_iter and not (saved and self._persistent_workers):  # PyTorch's get this one.
                self._shared_seed = first_seed
        self.epoch = WorkersEpoch(keys, *self._go_on(keys, saved))
        logs, is_iterable = self._source.logs, self._source.source.is_iterable
        goes_on = is_resumed or self._persistent_workers
        checkpoints = (goes_on and saved.get("workers")) or [{}] * self._num_workers
        self.epoch.begin(logs, self._number, is_iterable, checkpoints)
        next_worker = saved["next_worker"] if is_resumed else 0
        self.epoch.give_first_tasks(self._depth, next_worker, self._in_order)

    def _open_pass(self, loader: Any) -> None:
        site, strands = self._site, self._num_workers if self._in_order else 0
        plan = Plan(Place(0, self._number), 0, ENDLESS, Naming(self._number, strands, Shard(0, 1)))
        site.staffing.context = loader.multiprocessing_context
        self._pass = Pass(
            site.sequence,
            0,
            next(_reader_numbers),
            self._source,
            Assignment(plan, _PACKING),
            site.staffing,
            self._kept,
        )
        self._pass.attend()
        if can_upload_to(loader._device):
            uploads = TorchUploads(loader._device)
            self._device = uploads.device
            self._ahead = ReadAhead(
                self._pass.take, functools.partial(moving.start_upload, uploads)
            )

    def _next_data(self) -> Any:
        epoch = self.epoch
        while epoch.outstanding:
            if (result := epoch.deliver()) is None:
                epoch.receive(*self._take())
            elif result[0] == Outcome.BATCH:
                return self._finish(result[1])
            elif result[0] == Outcome.ERROR:
                result[1].reraise()
        epoch.is_over = True
        self._leave_pass()
        raise StopIteration

    def _take(self) -> Any:
        if self._pass is None:
            raise RuntimeError("this epoch has failed, so it has no more batches")
        try:
            if self._ahead is not None:
                return self._ahead.take(self._timeout_ms)
            components: Any = self._pass.take(self._timeout_ms)
        except TimeoutError as error:
            if not isinstance(error, ProducerFailed):
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds") from None
            raise
        return results.decode(components)

    def _leave_pass(self) -> None:
        current, ahead, self._pass, self._ahead = self._pass, self._ahead, None, None
        if current is not None:
            current.close()
            if hasattr(self, "epoch"):
                self.epoch.keys.close()
                if ahead is not None and self.epoch.outstanding:
                    self._site.sequence.release_page_locks()

    def _shutdown_workers(self) -> None:
        """End the workers. Some trainers call this by the name that it has in PyTorch."""
        if self._pass is None and getattr(self, "_kept", None) is None:
            return
        self._leave_pass()
        if self._kept is not None and self._kept.crew is not None and self._site.is_own():
            self._site.staffing.dismiss(self._kept.crew)
            self._kept.crew = None

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_exiting():  # At exit, the site has ended all.
            self._shutdown_workers()
