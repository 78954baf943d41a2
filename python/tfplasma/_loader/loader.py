"""The public class."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tfplasma._errors import PlasmaObjectNotFound
from tfplasma._loader import advice, arguments, fetch
from tfplasma._loader import state as states
from tfplasma._loader.arguments import MOST_SOURCE_SHARDS, whole_number
from tfplasma._loader.batch import Batch
from tfplasma._loader.deliver import tensors
from tfplasma._loader.deliver.arrays import AsArrays
from tfplasma._loader.fetch.plan import Place
from tfplasma._loader.fetch.reachable import Unsearched
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.order.pickers import picker_of
from tfplasma._loader.recipe import Recipe
from tfplasma._loader.schedule import Schedule
from tfplasma._loader.workers.backend import Backend, Upload
from tfplasma._loader.workers.in_caller import InCaller

if TYPE_CHECKING:
    import tensorflow as tf
    from typing_extensions import Self

    from tfplasma._queues import StagingArea


class Loader(Unsearched):
    """Makes batches from Python data code in worker processes, and hands them over with no copy.

        model.fit(tfplasma.Loader(source, batch_size=32, shuffle=True).keras(), epochs=10)

    Each iterator is a pass: it reads one epoch, whole and in order, from the source and the process
    as they are at its first read. Any number of workers gives what `workers=0` gives. The batches
    are NumPy arrays that can be written to, nested as the items are.

    Args:
        source: A list of items; an array or a table, or a tuple or dict of them; anything with
            `__len__` and `__getitem__`; Keras's `PyDataset`; PyTorch's `IterableDataset`; or a
            function that takes `(index, count)` and returns an iterator over part `index` of
            `count` parts of the data. The function may also take `epoch`.
        batch_size: How many items to stack. With None, each item is a batch already.
        shuffle: Read the items in another order in each epoch. A function does its own shuffling.
        seed: Fixes the order, and every random draw of the source and of `collate`. By default
            `torch.manual_seed` or `random.seed` fixes it. With `shard` the default is 0.
        sampler: An iterable of indices that gives each epoch's order, as PyTorch's samplers do.
        batch_sampler: An iterable of lists of indices, one for each batch.
        workers: How many processes make batches. With 0, the source runs in the caller. By default
            there is one for each core, up to 8, and more are added while the trainer waits and
            cores are idle.
        drop_remainder: Leave out a short last batch.
        collate: Makes a batch from a list of items, in place of stacking them.
        shard: `(index, count)` reads only that part of each epoch, for one of several trainers.
            "auto" takes them from torch.distributed, JAX, TF_CONFIG, or RANK and WORLD_SIZE. One of
            several such ranks must give it.
        store: A store's socket. The default is $TFPLASMA_SOCKET, or else a store of its own.
        source_shards: Into how many parts a function or an `IterableDataset` is split.
        persistent: Keep the workers, with their caches, from pass to pass. They then ignore later
            changes to the source.
        length: How many batches a function or an `IterableDataset` gives this shard in an epoch.
        on_error: With "skip", an item that raises is left out of its batch, with a warning. A pass
            in which nearly all do so fails all the same.
        timeout: An item that has not returned after this many seconds fails its pass.
        worker_init: Each worker calls it with its own number, before its first item.
        prefetch: The most batches that are made and not yet read. The default is two for each
            worker and at least 8, or as many small ones as fit in 16 MiB.

    Raises:
        TypeError: The source is of no known kind, or an argument has the wrong type.
        ValueError: An argument is out of range, or does not suit the source.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        workers: int | None = None,
        drop_remainder: bool = False,
        collate: Callable[[Any], Any] | None = None,
        shard: tuple[int, int] | str | None = None,
        store: str | os.PathLike[str] = "",
        source_shards: int = 8,
        persistent: bool = False,
        length: int | None = None,
        on_error: str = "raise",
        timeout: float | None = None,
        worker_init: Callable[[int], object] | None = None,
        prefetch: int | None = None,
    ) -> None:
        recipe = Recipe(
            arguments.optional_count("batch_size", batch_size),
            batch_size is not None or batch_sampler is not None,
            bool(shuffle),
            bool(drop_remainder),
            arguments.optional_function("collate", collate),
            arguments.shard_of(shard),
            whole_number("source_shards", source_shards, 1, MOST_SOURCE_SHARDS),
            arguments.optional_count("length", length),
            arguments.skips_errors(on_error),
            arguments.optional_seconds("timeout", timeout),
            arguments.optional_function("worker_init", worker_init),
            arguments.optional_count("prefetch", prefetch, arguments.MOST_PREFETCH),
            os.path.abspath(store) if store else "",
        )
        self._source = fetch.adapt(source, recipe)
        items = self._source.count_items()
        is_sampled = sampler is not None or batch_sampler is not None
        if is_sampled and (self._source.strands or items == ENDLESS):
            raise ValueError("a sampler needs a source that has a length, and items by index")
        picker = picker_of(recipe, items, sampler, batch_sampler)
        self._schedule = Schedule(self._source, picker, arguments.seed_of(seed, shard is not None))
        self._workers = min(arguments.workers_of(workers), self._source.strands or ENDLESS)
        self._chooses_workers = workers is None
        if recipe.timeout and self._workers == 0:
            raise ValueError("timeout= needs workers: with workers=0 no one could stop the item")
        self._socket = recipe.store or os.environ.get("TFPLASMA_SOCKET", "")
        self._persistent, self._closed = bool(persistent), False
        self._totals = advice.Totals()
        self._backend: Backend | None = None
        self._pid = os.getpid()

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[Schedule]:
        """Lock the schedule, which then counts what every reader has taken."""
        if self._pid != os.getpid():  # A forked child leaves its parent's workers alone.
            self._pid, self._backend, self._schedule.lock = os.getpid(), None, threading.RLock()
        with self._schedule.lock:
            if self._backend is not None:
                self._totals = self._backend.catch_up()
            yield self._schedule

    def _started(self) -> Backend:
        with self._up_to_date() as schedule:
            if self._closed:
                raise ValueError("the Loader is closed")
            if self._backend is None and self._workers == 0:
                self._backend = InCaller(schedule)
            elif self._backend is None:
                # `import tfplasma` need not pay for what only workers need.
                from tfplasma._loader.workers.pool import Pool
                from tfplasma._loader.workers.staffing import Staffing

                staffing = Staffing(self._workers, may_grow=self._chooses_workers)
                self._backend = Pool(schedule, staffing, self._socket, self._persistent)
                weakref.finalize(self, self._backend.close)
            return self._backend

    def __iter__(self) -> Iterator[Any]:
        """Yield the batches of one epoch. The first read starts the pass, and advances the epoch.

        Raises:
            ProducerFailed: An item raised, or keeps killing workers. It comes in place of that
                batch, names the item, has the traceback, and is also of the error's built-in class.
            ValueError: The loader is closed, or its source has changed into one that it refuses.
        """
        return self._read(AsArrays())

    def _read(
        self,
        deliver: Callable[[Batch], Any],
        is_preview: bool = False,
        upload: Upload | None = None,
    ) -> Iterator[Any]:
        """Yield the next pass's batches. A preview starts no pass, and counts for nothing."""
        try:
            backend = self._started()
            batches = (
                backend.sample(*self._schedule.preview()) if is_preview else backend.read(upload)
            )
            with contextlib.closing(batches):
                yield from map(deliver, batches)
        except (ConnectionError, PlasmaObjectNotFound):
            if self._closed:
                raise ValueError("the Loader is closed") from None
            raise

    def __len__(self) -> int:
        """Return the number of batches in an epoch of the source as it is now.

        Raises:
            TypeError: The source has no end, or is a stream and was given no `length`.
        """
        length = self._count_batches()
        if length is None or length == ENDLESS:
            raise TypeError(
                "a Loader does not know how many batches this source will give. For a function or "
                "an IterableDataset, say so with length="
            )
        return length

    def _count_batches(self) -> int | None:
        if self._source.strands:
            return self._source.recipe.length
        with self._up_to_date() as schedule:
            schedule.settle()
            return schedule.count_batches()

    def _has_its_own_order(self) -> bool:
        source = self._source
        return bool(source.recipe.shuffle or source.strands or self._schedule.picker.kind)

    def _begin_epoch(self) -> None:
        with self._up_to_date() as schedule:
            self._source.begin_epoch(schedule.next.seed, schedule.next.epoch)

    def _end_epoch(self) -> None:
        with self._up_to_date() as schedule:
            schedule.settle()

    def __bool__(self) -> bool:
        return True

    def dataset(self, *, shapes: Any = None, device: Any = None) -> tf.data.Dataset:
        """Return a tf.data.Dataset, each of whose iterators is a pass. It waits for a few batches.

        Its cardinality is known if the loader has a length. A failed item is an AbortedError. Dates
        and durations are int64 counts of their unit.

        Args:
            shapes: The shapes of a batch, nested as it is, with None for a size that varies. The
                default is what the first eight batches have in common, and None where `collate`
                pads.
            device: A GPU, such as "/GPU:0", to which each batch is uploaded beside the running
                step. Only `prefetch` may follow. The default is the CPU, with no copy.

        Raises:
            ValueError: There is no batch, the loader is closed, or `device` is not a device's name.
            TypeError: A part of the batch is something that no tensor can hold.
            ProducerFailed: The first batch failed.
        """
        from tfplasma._loader.deliver.dataset import dataset_of

        return dataset_of(self, self._schedule, self._started(), shapes, device)

    def keras(self) -> Any:
        """Return data for `fit`, `evaluate` or `predict`, on any of Keras's back ends.

        Each Keras epoch is one pass. On TensorFlow it is `dataset()`, and raises as that does.
        """
        import keras

        if keras.config.backend() == "tensorflow":
            return self.dataset()
        from tfplasma._loader.deliver.keras_batches import KerasBatches

        return KerasBatches(self)

    def torch(self, device: Any = None) -> tensors.Batches:
        """Return an iterable of PyTorch's tensors with this loader's length. An iterator is a pass.

        Text comes in lists, and dates and durations as int64 counts of their unit.

        Args:
            device: Where the tensors are to be, such as "cuda". Each batch is uploaded to a GPU
                beside the running step. The default is the CPU, with no copy.

        Raises:
            ValueError: `device` is not a device that this machine has.
        """
        return tensors.Batches(self, tensors.ForTorch(device))

    def jax(self, device: Any = None) -> tensors.Batches:
        """Return an iterable of JAX's arrays with this loader's length. An iterator is a pass.

        Unless JAX has 64 bits enabled, it gives float32 for float64 and int32 for int64, and a
        batch with an integer that does not fit raises OverflowError. Text stays in NumPy's arrays.

        Args:
            device: A device or a sharding. The default is JAX's default device. Each batch is
                uploaded to a GPU beside the running step.

        Raises:
            TypeError: `device` is neither.
        """
        return tensors.Batches(self, tensors.ForJax(device))

    def feed(self, area: StagingArea, epochs: int = 1) -> None:
        """Be a producer of a staging area, and put this many epochs of batches into it.

        If the area has reader groups, each trainer's process gets every batch, made once. It
        returns early if the area is closed, and raises as iterating and `area.put` do.
        """
        with area.producer(stop_quietly=True) as producer:
            for _ in range(whole_number("epochs", epochs, 0)):
                for batch in self:
                    producer.put(batch)
                producer.end_epoch()

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass read this epoch, counted from 0, from its start.

        After `load_state_dict`, setting the epoch that was loaded keeps the place in it.
        """
        epoch = whole_number("epoch", epoch, 0)
        with self._up_to_date() as schedule:
            self._move_to(schedule.start_of(epoch))

    def _move_to(self, place: Place) -> None:
        if self._backend is not None:
            self._backend.expect(place)
        self._schedule.move_to(place)

    def state_dict(self) -> dict[str, Any]:
        """Return the seed, and the place after the last batch that was read, as plain JSON values.

        What tf.data has read ahead counts as read. For Keras, use `checkpoint_callback`.
        """
        with self._up_to_date() as schedule:
            return states.save(schedule.now(), self._source, schedule.picker)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from a `state_dict`, with its seed.

        The workers and the rank may differ. For a source by index, so may the number of ranks and
        the batch size: the rest of the epoch has the items that no rank had read.

        Raises:
            ValueError: It is no such state, or is that of a loader with another order of items.
        """
        with self._up_to_date() as schedule:
            self._move_to(states.load(state, self._source, schedule.picker))

    def checkpoint_callback(self, directory: str | os.PathLike[str], every: int = 1000) -> Any:
        """Return a Keras callback that saves the training, and resumes it in mid-epoch.

        Call `fit` again with the same callback after a crash, and it ends as it would have. One
        Keras epoch must be one pass over this loader, and one step must be one of its batches.

        Args:
            directory: Gets one file with the state of the model, its optimizer and metrics, the
                loader, Keras's callbacks, and any that has `state_dict` and `load_state_dict`.
            every: Save after this many steps, as well as after each epoch.
        """
        from tfplasma._loader.deliver.checkpoint import Checkpoint

        return Checkpoint(self, directory, whole_number("every", every, 1))

    def stats(self) -> dict[str, Any]:
        """Return who has waited for whom since the first batch, and what to change.

        Returns:
            A dict of `batches`, `batches_per_second`, `trainer_wait` as a share of the time,
            `workers`, `lost_workers`, the `bottleneck` ("workers", "trainer", or None while it is
            too early to say), `advice`, and the `socket` to give `tfplasma top -s`. `skipped`
            counts the bad items that all passes have left out, and `skipped_items` has the errors
            of the newest pass's, by index.
        """
        with self._up_to_date() as schedule:
            workers = max(self._workers, self._totals.workers * self._chooses_workers)
            return {
                **advice.report(self._totals, workers, self._source.strands, self._chooses_workers),
                "skipped": schedule.skipped.count,
                "skipped_items": dict(schedule.skipped.newest),
                "socket": self._backend and self._backend.socket,
            }

    def close(self) -> None:
        """End the workers, and the store if it is the loader's own. Batches stay valid."""
        with self._up_to_date():
            backend, self._backend, self._closed = self._backend, None, True
        if backend is not None:
            backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Loader cannot be pickled: make one in each process, with shard=")
