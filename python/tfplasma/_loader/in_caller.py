"""A Loader with no workers, whose source runs where a debugger can see it."""

from __future__ import annotations

import copy
import itertools
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma import _native, _tensors
from tfplasma._elements import Names
from tfplasma._errors import ProducerFailed
from tfplasma._loader import batches, failures, maker, sources
from tfplasma._loader.backend import Progress
from tfplasma._loader.maker import Maker, Place, Recipe
from tfplasma._protocol import SAMPLE_SIZE
from tfplasma._tensors import Array

# Seeding changes the whole process's generators, so one batch is made at a time.
_making = threading.RLock()


def _as_from_the_store(leaf: Any) -> Array:
    """Return a copy that can be written to, as a worker's reader would have got it."""
    array = np.asarray(leaf)
    code, shape, contents = _tensors.encode(array)
    if isinstance(contents, np.ndarray):
        return contents.copy()
    strings = [_tensors.to_bytes(item) for item in array.ravel().tolist()]
    return _tensors.array_over(None, code, shape, strings)


class InCaller:
    """A `Backend` that makes each batch when it is asked for."""

    def __init__(self, recipe: Recipe) -> None:
        self._item = [maker.NO_ITEM]
        has_hooks = sources.has_epoch_hooks(recipe.source)
        # Hooks change a source, and an earlier epoch then needs it as it was.
        self._maker = Maker(
            lambda: copy.deepcopy(recipe) if has_hooks else recipe, False, self._item
        )
        self._pass_numbers = itertools.count(1)
        self._progress = Progress(0, 0)
        self._first_batch_at = 0

    def plan(self, seed: int, epoch: int, batch: int) -> None:
        self._next_pass, self._newest_pass = (seed, epoch, batch), 0
        self._progress = self._progress._replace(epoch=epoch, batch=batch)

    def _leaves(
        self, number: int, seed: int, epoch: int, skip: int
    ) -> Iterator[tuple[Names, list[Array]]]:
        recipe = self._maker.recipe
        if not recipe.strands:
            for position in range(skip, recipe.length):
                yield self._make(Place(number, seed, epoch, position))
            return
        unended = set(range(recipe.strands))
        for position in itertools.takewhile(lambda _: unended, itertools.count()):
            if position % recipe.strands in unended:
                made = self._make(Place(number, seed, epoch, position))
                if made is maker.END:
                    unended.remove(position % recipe.strands)
                elif (skip := skip - 1) < 0:
                    yield made

    def _make(self, place: Place) -> Any:
        with _making:
            try:
                batch = self._maker.make(place)
                if batch is maker.END:
                    return batch
                names, leaves = batches.flatten(batch)
                return names, list(map(_as_from_the_store, leaves))
            except Exception as error:
                what = maker.describe(
                    self._maker.recipe, place.epoch, place.position, self._item[0]
                )
                raise failures.from_text(failures.to_text(error, what)) from error

    def read_leaves(self) -> Iterator[tuple[Names, list[Array]]]:
        """Do as `read_pass` does, for each batch's names and leaves."""
        (seed, epoch, count), number = self._next_pass, next(self._pass_numbers)
        self.plan(seed, epoch, count)
        self._next_pass, self._newest_pass = (seed, epoch + 1, 0), number
        asked_at = time.perf_counter_ns()
        for made in self._leaves(number, seed, epoch, count):
            count += 1
            self._count_batch(asked_at)
            is_last = count == self._maker.recipe.length
            self._move(number, *((epoch + 1, 0) if is_last else (epoch, count)))
            yield made
            asked_at = time.perf_counter_ns()
        self._move(number, epoch + 1, 0)

    def _move(self, number: int, epoch: int, batch: int) -> None:
        if number == self._newest_pass:
            self._progress = self._progress._replace(epoch=epoch, batch=batch)

    def _count_batch(self, asked_at: int) -> None:
        now, before = time.perf_counter_ns(), self._progress
        self._first_batch_at = self._first_batch_at or now
        self._progress = before._replace(
            batches_taken=before.batches_taken + 1,
            reading_time=now - self._first_batch_at,
            reader_wait=before.reader_wait + now - max(asked_at, self._first_batch_at),
        )

    def read_pass(self) -> Iterator[Any]:
        return (batches.rebuild(*made) for made in self.read_leaves())

    def components(self) -> list[_native.Component]:
        seed, epoch, _ = self._next_pass
        sample: list[tuple[Names, list[Array]]] = []
        try:
            made = self._leaves(next(self._pass_numbers), seed, epoch, 0)
            sample.extend(itertools.islice(made, SAMPLE_SIZE))
        except ProducerFailed:
            if not sample:  # Otherwise the error comes when its batch is read.
                raise
        if not sample:
            return []
        names, first = sample[0]
        alike = [leaves for its_names, leaves in sample if its_names == names]
        return [
            (name, _tensors.code_of(first[i].dtype), _common_shape([leaves[i] for leaves in alike]))
            for i, name in enumerate(names)
        ]

    def progress(self) -> Progress:
        return self._progress

    def close(self) -> None:
        pass


def _common_shape(arrays: list[Array]) -> list[int] | None:
    if len({array.ndim for array in arrays}) > 1:
        return None
    sizes = [set(axis) for axis in zip(*(array.shape for array in arrays), strict=True)]
    return [-1 if axis == 0 or len(s) > 1 else s.pop() for axis, s in enumerate(sizes)]
