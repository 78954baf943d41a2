"""Computes the batch at a position, from nothing but the source, the seed and the epoch."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfplasma._loader import batches, sources
from tfplasma._loader.seeding import Seeder
from tfplasma._loader.sources import Shard
from tfplasma._tensors import Array

NO_ITEM = -1
END = object()  # It stands for the batch after the last of one of a function's shards.
_KEPT_PASSES = 4


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that a batch depends on, apart from its `Place`."""

    source: Any
    items: int  # It is 0 for a function.
    batch_size: int | None
    shuffle: bool
    drop_remainder: bool
    collate: Callable[[Any], Any] | None
    shard: Shard
    # A function is read as this many shards, whose batches take turns. It is 0 for other sources.
    strands: int

    @property
    def length(self) -> int:
        """The number of batches in an epoch, or 0 for a function."""
        size = self.batch_size or 1
        if self.drop_remainder:  # Every shard then has the same number.
            return self.items // self.shard.count // size
        return -(-len(range(self.shard.index, self.items, self.shard.count)) // size)


class Place(NamedTuple):
    pass_number: int
    seed: int
    epoch: int
    position: int


@functools.lru_cache(maxsize=2)
def _shuffled(items: int, seed: int, epoch: int) -> Array:
    # Unlike NumPy's newer generator, this one gives the same order in every version.
    words = [seed >> 32, seed & 0xFFFFFFFF, epoch >> 32, epoch & 0xFFFFFFFF]
    return np.random.RandomState(words).permutation(items)


@dataclasses.dataclass
class _Strand:
    items: Iterator[Any]
    batches_made: int = 0


class Maker:
    """Makes batches, in any order.

    Args:
        load: Returns the recipe. Each call must give a source whose epoch hooks have not run.
        in_worker: Whether this process is a worker, whose generators need not be restored.
        progress: Its last number is kept at the index of the item that is being made.
    """

    def __init__(
        self, load: Callable[[], Recipe], in_worker: bool, progress: MutableSequence[int]
    ) -> None:
        self._load, self._in_worker, self._progress = load, in_worker, progress
        self._strands: dict[int, dict[int, _Strand]] = {}  # They are by pass, and then by strand.
        self._start_afresh()
        self._has_hooks = sources.has_epoch_hooks(self.recipe.source)

    def _start_afresh(self) -> None:
        self.recipe = self._load()
        self._seeder = Seeder([self.recipe.source, self.recipe.collate], self._in_worker)
        self._hooks_seed, self._hooks_epoch = 0, -1

    def make(self, place: Place, stack: Callable[[Iterator[Any], int], Any] | None = None) -> Any:
        """Return the batch, or END.

        Args:
            stack: May stack the items, given their number, faster than `batches.stack`. It returns
                None if it cannot.
        """
        self._progress[-1] = NO_ITEM
        if self._has_hooks:
            self._run_hooks(place.seed, place.epoch)
        with contextlib.nullcontext() if self._in_worker else self._seeder.restoring():
            batch = self._make(place, stack)
        if self._seeder.notice_imports():  # The source has drawn from a generator with no seed.
            self._strands.clear()
            return self.make(place, stack)
        return batch

    def _make(self, place: Place, stack: Callable[[Iterator[Any], int], Any] | None) -> Any:
        recipe = self.recipe
        if recipe.strands:
            return self._from_function(place)
        indices = self._indices(place)
        stacks = recipe.batch_size is not None and recipe.collate is None
        if stacks and isinstance(recipe.source, sources.Columns):
            with self._blaming(indices):
                return recipe.source.batch(np.asarray(indices))
        if stacks and stack is not None:
            self._seed(place)
            if (batch := stack(self._items(indices), len(indices))) is not None:
                return batch
        self._seed(place)
        return self._join(list(self._items(indices)), indices)

    def _seed(self, place: Place) -> None:
        self._seeder.seed(place.seed, place.epoch, place.position, self.recipe.shard.index)

    def _indices(self, place: Place) -> Sequence[int]:
        recipe, (index, count) = self.recipe, self.recipe.shard
        span = (recipe.batch_size or 1) * count
        chosen = slice(place.position * span + index, (place.position + 1) * span, count)
        if recipe.shuffle:
            indices: list[int] = _shuffled(recipe.items, place.seed, place.epoch)[chosen].tolist()
            return indices
        return range(recipe.items)[chosen]

    def _items(self, indices: Sequence[int]) -> Iterator[Any]:
        source = self.recipe.source
        for index in indices:
            self._progress[-1] = index
            try:
                item = source[index]
            except StopIteration as error:
                raise RuntimeError("the source's __getitem__ raised StopIteration") from error
            yield item

    def _join(self, items: list[Any], indices: Sequence[int]) -> Any:
        collate = self.recipe.collate
        if self.recipe.batch_size is None:
            return batches.as_batch(collate(items[0]) if collate else items[0])
        self._progress[-1] = NO_ITEM
        with self._blaming(indices):
            return batches.as_batch(collate(items)) if collate else batches.stack(items)

    @contextlib.contextmanager
    def _blaming(self, indices: Sequence[int]) -> Iterator[None]:
        try:
            yield
        except batches.Mismatch as error:
            self._progress[-1] = indices[error.row]
            raise
        except batches.BadItem as error:
            self._progress[-1] = indices[error.row]
            raise error.__cause__ or error from None

    def _run_hooks(self, seed: int, epoch: int) -> None:
        """Bring the source to an epoch. Every worker runs the hooks, with the same draws."""
        if self._hooks_epoch > epoch or (self._hooks_epoch >= 0 and self._hooks_seed != seed):
            self._start_afresh()
        while self._hooks_epoch < epoch:
            source, finished = self.recipe.source, self._hooks_epoch
            # If a hook fails, this epoch makes it all start over.
            self._hooks_seed, self._hooks_epoch = seed, 2**63
            with self._seeder.restoring():
                self._seeder.seed(seed, finished, "hooks")
                if finished >= 0 and hasattr(source, "on_epoch_end"):
                    source.on_epoch_end()
                if hasattr(source, "on_epoch_begin"):
                    source.on_epoch_begin()
            if (items := sources.length_of(source)) != self.recipe.items:
                raise ValueError(f"the source's length changed from {self.recipe.items} to {items}")
            self._hooks_epoch = finished + 1

    def _from_function(self, place: Place) -> Any:
        recipe, size = self.recipe, self.recipe.batch_size or 1
        wanted, number = divmod(place.position, recipe.strands)
        strands = self._strands[place.pass_number] = self._strands.pop(place.pass_number, {})
        if len(self._strands) > _KEPT_PASSES:
            del self._strands[next(iter(self._strands))]
        strand = strands.pop(number, None)  # It is kept only if all goes well.
        if strand is None or strand.batches_made > wanted:
            shard = Shard(
                recipe.shard.index * recipe.strands + number, recipe.shard.count * recipe.strands
            )
            self._seeder.seed(place.seed, place.epoch, shard.index, "start")
            strand = _Strand(recipe.source.start(shard, place.epoch))
        while strand.batches_made <= wanted:  # A new worker first repeats what a dead one had made.
            self._seed(place._replace(position=strand.batches_made * recipe.strands + number))
            first, items = strand.batches_made * size, []
            self._progress[-1] = first
            for item in itertools.islice(strand.items, size):
                items.append(item)
                self._progress[-1] += 1
            strand.batches_made += 1
        strands[number] = strand
        if not items or (len(items) < size and recipe.drop_remainder):
            return END
        self._progress[-1] = first
        return self._join(items, range(first, first + size))


def describe(recipe: Recipe, epoch: int, position: int, item: int) -> str:
    """Return how an error refers to the item, or else to the batch, that was being made."""
    what = f"item {item}"
    if item == NO_ITEM:
        what = f"batch {position // (recipe.strands or 1)}"
    if recipe.strands > 1 or (recipe.strands and recipe.shard.count > 1):
        what += f" of shard {recipe.shard.index * recipe.strands + position % recipe.strands}"
    return f"the Loader's {what}, in epoch {epoch}"
