"""The public class."""

from __future__ import annotations

import contextlib
import operator
import os
import random
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tfplasma._errors import PlasmaObjectNotFound
from tfplasma._loader import sources
from tfplasma._loader.backend import Backend, Progress
from tfplasma._loader.in_caller import InCaller
from tfplasma._loader.maker import Recipe
from tfplasma._loader.sources import Shard

if TYPE_CHECKING:
    import tensorflow as tf
    from typing_extensions import Self

    from tfplasma._queues import StagingArea

_STATE_VERSION = 1
_DEFAULT_MOST_WORKERS = 8
_MOST_WORKERS = 1024
_MOST_SOURCE_SHARDS = 4096
_LARGEST_NUMBER = 2**62
_NOTICEABLE_WAIT = 0.05


def _whole_number(name: str, value: Any, least: int, most: int = _LARGEST_NUMBER) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r:.50}") from None
    if not least <= number <= most:
        limits = f"at least {least}" if number < least else f"at most {most}"
        raise ValueError(f"{name} must be {limits}, not {number}")
    return number


def _checked_shard(shard: Any) -> Shard:
    if shard is None:
        return Shard(0, 1)
    if not isinstance(shard, (tuple, list)) or len(shard) != 2:
        raise TypeError(f"shard must be a pair (index, count), not {shard!r:.50}")
    count = _whole_number("the count in shard=(index, count)", shard[1], 1)
    return Shard(_whole_number("the index in shard=(index, count)", shard[0], 0, count - 1), count)


class Loader:
    """Makes batches from Python data code in worker processes, and hands them over with no copy.

        model.fit(tfplasma.Loader(source, batch_size=32, shuffle=True).dataset(), epochs=10)

    Each iterator is a pass: it reads one epoch, whole and in order. The batches are NumPy arrays
    that can be written to, nested as the items are. They depend on the seed, never on the workers.
    The workers start on first use, and end with `close`, with the loader, or with this process.

    Args:
        source: A list of items; an array, or a tuple or dict of arrays; anything with `__len__` and
            `__getitem__`; or a function that takes `(index, count)` and returns an iterator over
            part `index` of `count` parts of the data. The function may also take `epoch`.
        batch_size: How many items to stack. With None, each item is a batch already.
        shuffle: Read the items in another order in each epoch. A function does its own shuffling.
        seed: Fixes the order, and every random draw of the source and of `collate`. By default it
            is drawn from Python's `random`, or is 0 with `shard`, so that all shards agree.
        workers: How many processes make batches. The default is one for each core, up to 8. With 0,
            the source runs in the caller.
        drop_remainder: Leave out a short last batch.
        collate: Makes a batch from a list of items, in place of stacking them.
        shard: `(index, count)` reads only that part of each epoch, for one of several trainers.
        store: A store's socket. The default is $TFPLASMA_SOCKET, or else a store of its own.
        source_shards: Into how many parts a function's data is split. It limits the workers.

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
        workers: int | None = None,
        drop_remainder: bool = False,
        collate: Callable[[Any], Any] | None = None,
        shard: tuple[int, int] | None = None,
        store: str | os.PathLike[str] = "",
        source_shards: int = 8,
    ) -> None:
        source, own_shard = sources.adapt(source), _checked_shard(shard)
        if batch_size is not None:
            batch_size = _whole_number("batch_size", batch_size, 1)
        if collate is not None and not callable(collate):
            raise TypeError(f"collate must be a function, not {collate!r:.50}")
        strands = _whole_number("source_shards", source_shards, 1, _MOST_SOURCE_SHARDS)
        if not isinstance(source, sources.Function):
            strands = 0
        elif shuffle:
            raise ValueError("a function gives its own order: shuffle its shard's items inside it")
        elif not source.takes_shard:
            if own_shard.count > 1:
                raise ValueError("with shard=, the source's function must take (index, count)")
            strands = 1
        items = 0 if strands else sources.length_of(source)
        self._recipe = Recipe(
            source,
            items,
            batch_size,
            bool(shuffle),
            bool(drop_remainder),
            collate,
            own_shard,
            strands,
        )
        if seed is None:
            seed = random.getrandbits(53) if shard is None else 0
        self._seed = _whole_number("seed", seed, 0, 2**64 - 1)
        if workers is None:
            workers = min(len(os.sched_getaffinity(0)), _DEFAULT_MOST_WORKERS)
        workers = _whole_number("workers", workers, 0, _MOST_WORKERS)
        self._workers = min(workers, strands) if strands else workers
        self._socket = os.fspath(store or "") or os.environ.get("TFPLASMA_SOCKET", "")
        self._progress = Progress(0, 0)  # It counts only while there is no backend.
        self._backend: Backend | None = None
        self._loaded_place: tuple[int, ...] = ()  # It matches until a batch is read.
        self._closed = False
        self._lock = threading.RLock()

    def _started(self) -> Backend:
        with self._lock:
            if self._closed:
                raise ValueError("the Loader is closed")
            if self._backend is None:
                # `import tfplasma` need not pay for what only workers need.
                from tfplasma._loader.pool import Pool

                recipe, workers = self._recipe, self._workers
                backend = Pool(recipe, workers, self._socket) if workers else InCaller(recipe)
                self._finalizer = weakref.finalize(self, backend.close)
                backend.plan(self._seed, self._progress.epoch, self._progress.batch)
                self._backend = backend
            return self._backend

    def __iter__(self) -> Iterator[Any]:
        """Yield the batches of one epoch. The first read starts the pass, and advances the epoch.

        Raises:
            ProducerFailed: An item raised, or keeps killing workers. It comes in place of that
                batch, names the item, has the traceback, and is also of the error's built-in class.
            TypeError: The source cannot be sent to the workers.
            ValueError: The loader is closed.
        """
        try:
            yield from self._started().read_pass()
        except (ConnectionError, PlasmaObjectNotFound):
            if self._closed:
                raise ValueError("the Loader is closed") from None
            raise

    def __len__(self) -> int:
        """Return the number of batches in an epoch. For a function it raises TypeError."""
        if self._recipe.strands:
            raise TypeError("a Loader does not know how many batches a function will give")
        return self._recipe.length

    def __bool__(self) -> bool:
        return True

    def dataset(self, *, shapes: Any = None, device: Any = None) -> tf.data.Dataset:
        """Return a tf.data.Dataset, each of whose iterators is a pass. It waits for a few batches.

        Its cardinality is known unless the source is a function. A failed item is an AbortedError.

        Args:
            shapes: The shapes of a batch, nested as it is, with None for a size that varies. The
                default is what the first eight batches have in common.
            device: A GPU, such as "/GPU:0", to which each batch is uploaded beside the running
                step. Only `prefetch` may follow. The default is the CPU, with no copy.

        Raises:
            ValueError: There is no batch, the loader is closed, or `device` is not a device's name.
            ProducerFailed: The first batch failed.
        """
        from tfplasma.tensorflow._loader_dataset import dataset_of

        return dataset_of(self, self._started(), self._recipe, shapes, device)

    def feed(self, area: StagingArea, epochs: int = 1) -> None:
        """Be a producer of a staging area, and put this many epochs of batches into it.

        If the area has reader groups, each trainer's process gets every batch, made once. It
        returns early if the area is closed, and raises as iterating and `area.put` do.
        """
        with area.producer(stop_quietly=True) as producer:
            for _ in range(_whole_number("epochs", epochs, 0)):
                for batch in self:
                    producer.put(batch)
                producer.end_epoch()

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass read this epoch, counted from 0, from its start.

        After `load_state_dict`, setting the epoch that was loaded keeps the place in it.
        """
        epoch = _whole_number("epoch", epoch, 0)
        with self._lock:
            now = self._now()
            if now.epoch != epoch or now[:3] != self._loaded_place:
                self._plan(epoch, 0)

    def _plan(self, epoch: int, batch: int) -> None:
        with self._lock:
            self._progress = self._progress._replace(epoch=epoch, batch=batch)
            if self._backend is not None:
                self._backend.plan(self._seed, epoch, batch)

    def _now(self) -> Progress:
        with self._lock:
            return self._progress if self._backend is None else self._backend.progress()

    def _settings(self) -> dict[str, Any]:
        """Return what must be equal for a saved position to mean the same batches."""
        recipe = self._recipe
        return {
            "items": recipe.items,
            "batch_size": recipe.batch_size,
            "shuffle": recipe.shuffle,
            "drop_remainder": recipe.drop_remainder,
            "shard": list(recipe.shard),
            "source_shards": recipe.strands,
        }

    def state_dict(self) -> dict[str, Any]:
        """Return the seed, and the place after the last batch that was read, as plain JSON values.

        What tf.data has read ahead counts as read. For Keras, use `checkpoint_callback`.
        """
        now = self._now()
        place = {"seed": self._seed, "epoch": now.epoch, "batch": now.batch}
        return {"version": _STATE_VERSION, **place, **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from a `state_dict`, with its seed. The workers may differ.

        Raises:
            ValueError: It is no such state, or is that of a loader with other batches.
        """
        settings = self._settings()
        needed = {"seed", "epoch", "batch", *settings}
        if not isinstance(state, Mapping) or not needed.issubset(state):
            raise ValueError(f"this is not what a Loader's state_dict returns: {state!r:.200}")
        if state.get("version") != _STATE_VERSION:
            raise ValueError(f"this release cannot load a state of version {state.get('version')}")
        for name, value in settings.items():
            if (list(state[name]) if isinstance(state[name], tuple) else state[name]) != value:
                raise ValueError(
                    f"the state was saved with {name} {state[name]}, but this Loader has {value}, "
                    "so its batches would differ"
                )
        seed = _whole_number("the state's seed", state["seed"], 0, 2**64 - 1)
        epoch = _whole_number("the state's epoch", state["epoch"], 0)
        length = _LARGEST_NUMBER if self._recipe.strands else self._recipe.length
        batch = _whole_number("the state's batch", state["batch"], 0, length)
        with self._lock:
            self._seed = seed
            self._plan(*((epoch + 1, 0) if 0 < batch == length else (epoch, batch)))
            self._loaded_place = self._now()[:3]

    def checkpoint_callback(self, directory: str | os.PathLike[str], every: int = 1000) -> Any:
        """Return a Keras callback that saves the training, and resumes it in mid-epoch.

        Call `fit` again with the same callback after a crash, and it ends with the weights that it
        would have had. One Keras epoch must be one pass over this loader's dataset.

        Args:
            directory: Gets one file with the weights, the optimizer's state and the loader's.
            every: Save after this many steps, as well as after each epoch.
        """
        from tfplasma.tensorflow._checkpoint import Checkpoint

        return Checkpoint(self, directory, _whole_number("every", every, 1))

    def stats(self) -> dict[str, Any]:
        """Return who has waited for whom since the first batch, and what to change.

        Returns:
            A dict of `batches`, `batches_per_second`, `trainer_wait` as a share of the time,
            `workers`, `lost_workers`, the `bottleneck` ("workers", "trainer", or None while it is
            too early to say), `advice`, and the `socket` to give `tfplasma top -s`.
        """
        now = self._now()
        seconds = now.reading_time / 1e9
        waited = now.reader_wait / now.reading_time if now.reading_time else 0.0
        bottleneck = "workers" if waited >= _NOTICEABLE_WAIT else "trainer"
        return {
            "batches": now.batches_taken,
            "batches_per_second": (now.batches_taken - 1) / seconds if seconds else 0.0,
            "trainer_wait": waited,
            "workers": self._workers,
            "lost_workers": now.lost_workers,
            "bottleneck": bottleneck if seconds else None,
            "advice": self._advice(bottleneck, waited) if seconds else "Read some batches first.",
            "socket": getattr(self._backend, "socket", None),
        }

    def _advice(self, bottleneck: str, waited: float) -> str:
        cores = len(os.sched_getaffinity(0))
        if bottleneck == "trainer":
            return "Batches are ready in time, so speed up the trainer. More workers gain nothing."
        remedy = "Every core has a worker, so make the source faster, or use more cores."
        if self._workers < cores:
            remedy = f"Raise workers= from {self._workers}, up to the {cores} cores."
        if 0 < self._recipe.strands <= self._workers:
            remedy = "Each shard of the function has a worker: split it into more source_shards=."
        return f"The trainer waits for batches {waited:.0%} of the time. {remedy}"

    def close(self) -> None:
        """End the workers, and the store if it is the loader's own. Batches stay valid."""
        with self._lock:
            if self._backend is not None:
                with contextlib.suppress(ConnectionError, PlasmaObjectNotFound):
                    self._progress = self._backend.progress()
                self._closed = True
                self._finalizer()
            self._backend, self._closed = None, True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Loader cannot be pickled: make one in each process, with shard=")
