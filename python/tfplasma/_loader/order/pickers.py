"""Draws the one global order of an epoch: in turn, shuffled, or from a sampler."""

from __future__ import annotations

import copy
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.fetch.seeding import Seeder
from tfplasma._loader.foreign import with_inner_samplers
from tfplasma._loader.order import Drawn
from tfplasma._loader.order.steps import Geometry, count_steps, steps_of
from tfplasma._loader.recipe import Recipe
from tfplasma._tensors import Array
from tfplasma.samplers import ByLength, Weighted

# A sampler with no length is taken to have no end once it has given this many indices more than ten
# times the source's items.
_SPARE_INDICES = 10_000_000
_MOST_INDICES = 2**32


class Picker:
    """Gives each item once, shuffled if the recipe says so."""

    kind: str | None = None  # It is the name of the argument that has given a sampler.

    def __init__(self, recipe: Recipe) -> None:
        self._geometry, self._shuffles = Geometry.of(recipe), recipe.shuffle

    def draw(self, items: int, seed: int, epoch: int, is_preview: bool = False) -> Drawn:
        """Return an epoch of a source with this many items. A preview leaves a sampler as it is.

        Raises:
            TypeError: A sampler has given something that is no index.
            ValueError: A sampler has given an index that the source lacks, or has no end.
        """
        if not self._shuffles:
            return Drawn(items)
        # Saved states depend on this order, which is the one of NumPy's older generator.
        words = [seed >> 32, seed & 0xFFFFFFFF, epoch >> 32, epoch & 0xFFFFFFFF]
        if items > _MOST_INDICES:
            return Drawn(items, np.random.RandomState(words).permutation(items))
        _native.permute(order := np.empty(items, np.uint32), np.array(words, np.uint32).tobytes())
        return Drawn(items, order)

    def outline(self, items: int, seed: int, epoch: int) -> Drawn:
        """Return what has an epoch's size and cuts, and perhaps not its indices."""
        return Drawn(items)

    def count_batches(self, items: int, seed: int, epoch: int) -> int:
        """Return the number of batches that each rank has in an epoch."""
        return len(steps_of(self.outline(items, seed, epoch), self._geometry))


class _Sampled(Picker):
    """Reads a sampler whole at a pass's start, with generators that the seed and the epoch fix."""

    kind = "sampler"

    def __init__(self, recipe: Recipe, sampler: Any) -> None:
        super().__init__(recipe)
        self._sampler = sampler
        self._epochs_set = [0] * len(with_inner_samplers(sampler))

    def draw(self, items: int, seed: int, epoch: int, is_preview: bool = False) -> Drawn:
        sampler = self._sampler
        self._set_epoch(epoch)
        seeder = Seeder({"sampler": sampler}, in_caller=True)
        with seeder.restoring():
            seeder.seed(seed, epoch, "sampler")
            # A sampler may count its own iterators, and take that for the epoch.
            drawn = self._read(copy.copy(sampler) if is_preview else sampler, items)
        assert drawn.indices is not None
        if drawn.size and not 0 <= drawn.indices.min() <= drawn.indices.max() < items:
            bad = drawn.indices[(drawn.indices < 0) | (drawn.indices >= items)][0]
            raise ValueError(
                f"the {self.kind} has given the index {bad}, but the source has {items} items"
            )
        return drawn

    def _set_epoch(self, epoch: int) -> None:
        """Tell the samplers the epoch, but for one that the user has told another."""
        for i, sampler in enumerate(with_inner_samplers(self._sampler)[: len(self._epochs_set)]):
            known = getattr(sampler, "epoch", None)
            if hasattr(sampler, "set_epoch") and known in (None, self._epochs_set[i]):
                sampler.set_epoch(epoch)
                self._epochs_set[i] = epoch

    def _read(self, sampler: Any, items: int) -> Drawn:
        if isinstance(sampler, Weighted):
            return Drawn(len(sampler), sampler.draw())
        indices = self._to_indices(sampler, _length_of(sampler) or _most_indices(items))
        return Drawn(len(indices), indices)

    def _to_indices(self, given: Iterable[Any], most: int) -> Array:
        most = min(max(most, _SPARE_INDICES), _MOST_INDICES)
        indices = np.fromiter(self._checked(itertools.islice(given, most + 1)), np.int64)
        if len(indices) > most:
            raise ValueError(
                f"the {self.kind} has given over {most:,} indices, and the Loader reads it whole "
                "at each pass's start. Let it end after one epoch, and give it a __len__"
            )
        return indices

    def _checked(self, given: Iterator[Any]) -> Iterator[int]:
        while some := list(itertools.islice(given, 4096)):
            try:
                yield from map(operator.index, some)
            except TypeError as error:
                raise TypeError(
                    f"the {self.kind} must give whole numbers, but {error}. A sampler of lists "
                    "goes in batch_sampler=, and tfplasma.torch.DataLoader takes keys of any type"
                ) from None

    def outline(self, items: int, seed: int, epoch: int) -> Drawn:
        return self.draw(items, seed, epoch, is_preview=True)

    def count_batches(self, items: int, seed: int, epoch: int) -> int:
        self._set_epoch(epoch)
        if (length := _length_of(self._sampler)) is None:
            return super().count_batches(items, seed, epoch)
        return count_steps(length, self._geometry)


class _BatchSampled(_Sampled):
    kind = "batch_sampler"

    def _read(self, sampler: Any, items: int) -> Drawn:
        if isinstance(sampler, ByLength):
            indices, cuts = sampler.draw()
            return Drawn(len(indices), indices, cuts)
        sizes = [0]

        def each_index() -> Iterator[Any]:
            for batch in sampler:
                if not isinstance(batch, Iterable) or not (listed := list(batch)):
                    raise (ValueError if isinstance(batch, Iterable) else TypeError)(
                        "the batch_sampler must give lists with at least one index, and not "
                        f"{batch!r:.50}. A sampler of single indices goes in sampler="
                    )
                sizes.append(len(listed))
                yield from listed

        most = _most_indices(items) if _length_of(sampler) is None else _MOST_INDICES
        indices = self._to_indices(each_index(), most)
        return Drawn(len(indices), indices, np.cumsum(sizes))


def _most_indices(items: int) -> int:
    return 10 * items + _SPARE_INDICES


def _length_of(sampler: Any) -> int | None:
    try:
        return len(sampler)
    except (TypeError, NotImplementedError):
        return None


def picker_of(recipe: Recipe, items: int, sampler: Any, batch_sampler: Any) -> Picker:
    """Return what draws the epochs of a source that has this many items now.

    Raises:
        TypeError: A sampler cannot be read again and again, or is in the wrong argument.
        ValueError: A sampler does not suit the source or the other arguments.
    """
    if sampler is None and batch_sampler is None:
        return Picker(recipe)
    name, given = (
        ("sampler", sampler) if batch_sampler is None else ("batch_sampler", batch_sampler)
    )
    if recipe.shuffle:
        raise ValueError(f"{name}= decides the order, so leave out shuffle=True")
    if batch_sampler is not None and (
        sampler is not None or recipe.batch_size is not None or recipe.drop_remainder
    ):
        raise ValueError(
            "batch_sampler= decides the batches, so give no batch_size, sampler or drop_remainder"
        )
    _check_sampler(name, given, items, recipe.shard.count)
    return (_Sampled if batch_sampler is None else _BatchSampled)(recipe, given)


def _check_sampler(name: str, sampler: Any, items: int, ranks: int) -> None:
    if not isinstance(sampler, Iterable) or isinstance(sampler, (str, bytes)):
        raise TypeError(f"{name} must be an iterable of indices, not {sampler!r:.50}")
    if isinstance(sampler, Iterator) and not hasattr(sampler, "__len__"):
        raise TypeError(
            f"{name} is an iterator, which has only one epoch. Give a list, or an object whose "
            "__iter__ starts again"
        )
    if isinstance(sampler, ByLength if name == "sampler" else Weighted):
        other = "batch_sampler" if name == "sampler" else "sampler"
        raise TypeError(f"that sampler goes in {other}=, and not in {name}=")
    if isinstance(sampler, (Weighted, ByLength)) and sampler.items != items:
        raise ValueError(
            f"the {name} needs one number for each of the source's {items} items, and has "
            f"{sampler.items}"
        )
    if (_length_of(sampler) or 0) > _MOST_INDICES:
        raise ValueError(f"the {name} may have at most {_MOST_INDICES:,} entries in an epoch")
    if ranks > 1 and any(getattr(s, "num_replicas", 1) > 1 for s in with_inner_samplers(sampler)):
        raise ValueError(
            f"the {name} already gives each rank its own part, which shard= would divide again. "
            "Leave out the distributed sampler, or pass shard=(0, 1)"
        )
