"""A process that leases positions from the store, and writes their batches there."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, MutableSequence
from typing import Any

import numpy as np

from tfplasma import _native, _tensors
from tfplasma._elements import Names
from tfplasma._errors import QueueClosed
from tfplasma._loader import batches, failures, maker
from tfplasma._loader.maker import Maker, Place, Recipe
from tfplasma._protocol import INLINE_LIMIT
from tfplasma._tensors import Array

# A lease covers about this much work, so that asking for one costs little even for tiny batches.
_LEASE_SECONDS = 0.002
_LARGE_BATCH = 256 << 10  # Below this, stacking item by item costs more than a copy.
_IDLE = 0  # No pass has this number.


class Worker:
    """Works until the store or the queue has gone.

    Args:
        client: Its connection to the store.
        spec_for: Returns the queue's spec, with these components.
        load: Returns the recipe, as for a `Maker`.
        progress: Shared with the supervisor. It is kept at the pass, the epoch, the position and
            the item that are being made. The pass is 0 between batches.
    """

    def __init__(
        self,
        client: _native.Client,
        spec_for: Callable[[tuple[tuple[bytes, int], ...]], bytes],
        load: Callable[[], Recipe],
        progress: MutableSequence[int],
    ) -> None:
        self._client, self._spec_for, self._progress = client, spec_for, progress
        self._maker = Maker(load, True, progress)
        self._place = Place(_IDLE, 0, 0, 0)
        self._stacks_in_place = True

    def run(self, index: int, workers: int) -> None:
        """Be worker `index` of `workers`."""
        spec, progress, most = self._spec_for(()), self._progress, 1
        while True:
            progress[0] = _IDLE
            number, seed, epoch, first, count = _native.queue_lease(
                self._client, spec, most, index, workers
            )
            start = time.perf_counter()
            with contextlib.suppress(_Dropped):
                for position in range(first, first + count):
                    progress[1], progress[2], progress[0] = epoch, position, number
                    self._place = Place(number, seed, epoch, position)
                    if (failure := self._make_and_write()) is not None:
                        encoded = failure.encode(errors="replace")
                        _native.queue_settle(self._client, spec, number, position, encoded)
            most = math.ceil(_LEASE_SECONDS * count / (time.perf_counter() - start))

    def _make_and_write(self) -> str | None:
        """Return None once the batch is written, "" at a strand's end, or else the failure."""
        try:
            batch = self._maker.make(self._place, self._stack if self._stacks_in_place else None)
            if batch is maker.END:
                return ""
            if isinstance(batch, _native.ObjectView):
                _unless_dropped(_native.queue_commit, batch)
            else:
                self._write(*batches.flatten(batch))
        except _Dropped:
            raise
        except BaseException as error:  # A source may also call sys.exit.
            _, _, epoch, position = self._place
            what = maker.describe(self._maker.recipe, epoch, position, self._progress[-1])
            return failures.to_text(error, what)
        return None

    def _write(self, names: Names, leaves: list[Any]) -> None:
        if _is_gathered_in_place(leaves):
            draft, arrays = self._reserve(names, [(leaf.shape, leaf.dtype) for leaf in leaves])
            for leaf, array in zip(leaves, arrays, strict=True):
                if type(leaf) is batches.Rows:
                    leaf.copy_to(array)
                else:
                    array[...] = leaf
            _unless_dropped(_native.queue_commit, draft)
            return
        tensors = [_tensors.encode(np.asarray(leaf)) for leaf in leaves]
        _unless_dropped(_native.queue_write, *self._address(names, tensors), (), tensors, -1)

    def _address(self, names: Names, tensors: list[_tensors.Encoded]) -> tuple[Any, ...]:
        """Return the arguments that say where a write goes."""
        spec = self._spec_for(tuple(zip(names, [tensor[0] for tensor in tensors], strict=True)))
        return self._client, spec, self._place.pass_number, self._place.position

    def _reserve(
        self, names: Names, layout: list[tuple[tuple[int, ...], np.dtype[Any]]]
    ) -> tuple[_native.ObjectView, list[Array]]:
        tensors: list[_tensors.Encoded] = [
            (_tensors.numeric_code(dtype), shape, b"") for shape, dtype in layout
        ]
        address = self._address(names, tensors)
        # The arrays never reach the user's code, so the draft needs no guard.
        draft, offsets = _unless_dropped(_native.queue_reserve, *address, tensors, -1, False)
        pairs = zip(tensors, offsets, strict=True)
        return draft, [
            _tensors.array_over(draft, code, shape, at) for (code, shape, _), at in pairs
        ]

    def _stack(self, items: Iterator[Any], count: int) -> Any:
        """Copy each large item into the store while it is still in the processor's cache.

        Returns the draft, or the batch if its items are not large arrays of numbers. If an item is
        unlike the first it returns None, so that `batches.stack` deals with that.
        """
        first = next(items)
        names, leaves = _leaves_of(first)
        if not (all(map(_is_numeric, leaves)) and _size_of(leaves) * count > _LARGE_BATCH):
            self._stacks_in_place = False
            try:
                return batches.stack([first, *items])
            except (batches.Mismatch, batches.BadItem):
                return None
        layout = [(leaf.shape, leaf.dtype) for leaf in leaves]
        draft, arrays = self._reserve(names, [((count, *shape), dtype) for shape, dtype in layout])
        rows = itertools.chain([(names, leaves)], map(_leaves_of, items))
        for row, (row_names, row_leaves) in enumerate(rows):
            if row_names != names or [(leaf.shape, leaf.dtype) for leaf in row_leaves] != layout:
                return None
            for array, leaf in zip(arrays, row_leaves, strict=True):
                array[row] = leaf
        return draft


class _Dropped(BaseException):
    """The reader has dropped the pass. A source's own QueueClosed must not be taken for this."""


def _unless_dropped(write: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return write(*arguments)
    except QueueClosed:
        raise _Dropped from None


def _leaves_of(item: Any) -> tuple[Names, list[Any]]:
    """Return an item's names and arrays, or no names if it cannot be stacked leaf by leaf."""
    try:
        names, leaves = batches.flatten(batches.as_batch(item))
    except (TypeError, ValueError):
        return (), []
    is_dense = not any(b"<ragged#" in name or b"<sparse" in name for name in names)
    return (names, leaves) if is_dense else ((), [])


def _is_numeric(leaf: Any) -> bool:
    return (
        type(leaf) in (np.ndarray, batches.Rows)
        and leaf.dtype.kind in "biufc"
        and leaf.dtype.isnative
    )


def _size_of(leaves: list[Any]) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in leaves)


def _is_gathered_in_place(leaves: list[Any]) -> bool:
    return (
        batches.Rows in map(type, leaves)
        and all(map(_is_numeric, leaves))
        and _size_of(leaves) > INLINE_LIMIT
    )
