"""Makes the batch at one position, and writes it into the store."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tfplasma import _native, _protocol, _tensors
from tfplasma._elements import Names
from tfplasma._errors import QueueClosed
from tfplasma._loader.batch import Batch, Deferred, layout_of
from tfplasma._loader.fetch.makers import Maker
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.workers.in_caller import materialized
from tfplasma._loader.workers.nursery import Nursery, is_whole
from tfplasma._loader.workers.packing import Packing, is_numeric
from tfplasma._loader.workers.sequence import Address, Sequence
from tfplasma._protocol import INLINE_LIMIT
from tfplasma._tensors import Array

_code_of = functools.lru_cache(_tensors.code_of)


class Assignment(NamedTuple):
    """All that a worker needs for one pass, beside the source."""

    plan: Plan
    packing: Packing


class Refused(BaseException):
    """The store no longer wants the batch. A source's own QueueClosed is something else."""


class _Outline(NamedTuple):
    """An element with no contents."""

    spec: bytes
    tensors: list[_tensors.Encoded]
    dtypes: list[np.dtype[Any]]


def _outline(sequence: Sequence, names: Names, leaves: list[Any]) -> _Outline:
    codes = tuple([_tensors.numeric_code(leaf.dtype) for leaf in leaves])
    return _Outline(
        sequence.spec_for(names, codes),
        [(code, leaf.shape, b"") for code, leaf in zip(codes, leaves, strict=True)],
        list(map(_tensors.numpy_dtype, codes)),
    )


class _Reservation(NamedTuple):
    """How a batch with no contents lies in an element."""

    blank: Batch
    purpose: tuple[Address, Packing]
    outline: _Outline
    constants: list[tuple[int, Array]]  # The packing has added these components.
    places: list[int]  # It has the component of each of the batch's leaves.


_last_reservation: _Reservation | None = None  # Most batches are laid out as the one before was.


def _reservation_for(blank: Batch, sequence: Sequence, packing: Packing) -> _Reservation | None:
    try:
        names, leaves = packing.components(blank)
    except TypeError:  # It would have to convert a leaf, or the error will come again.
        return None
    if not all(map(is_numeric, leaves)):
        return None
    places = {id(leaf): place for place, leaf in enumerate(leaves)}
    return _Reservation(
        blank,
        (sequence.address, packing),
        _outline(sequence, names, leaves),
        [(place, leaf) for place, leaf in enumerate(leaves) if not isinstance(leaf, Deferred)],
        [places[id(leaf)] for leaf in blank.leaves],
    )


class Writer:
    """Serves one position."""

    def __init__(self, sequence: Sequence, task: Assignment, number: int, position: int) -> None:
        self._sequence, self._task, self._number, self._position = sequence, task, number, position
        self._draft: _native.ObjectView | None = None
        self._reserved: list[Array] | None = None

    def make_and_write(self, maker: Maker, nursery: Nursery | None = None) -> None:
        """Write the batch, or tell the store that there is none.

        Raises:
            Refused: The pass has been dropped, or must wait for another.
        """
        self._waits = maker.cursor.waits
        try:
            if nursery is None:
                batch = maker.make(self._task.plan, self._position, self._reserve)
            else:
                batch = self._make_in(nursery, maker)
            self._waits[0] = 1
            if batch is None:
                self._sequence.settle(self._number, self._position, "")
            elif batch.leaves is self._reserved:
                self._commit()
            else:
                self._draft = self._reserved = None
                self._write(*self._task.packing.components(batch))
        finally:
            self._draft = self._reserved = None  # A traceback would keep them.

    def _make_in(self, nursery: Nursery, maker: Maker) -> Batch | None:
        """Make the batch, in the store if it turns out as the nursery expects."""
        layout = nursery.expected if nursery.end() else None
        cots = layout and self._reserve(layout.blank())
        draft, self._draft, self._reserved = self._draft, None, None
        nursery.begin(cots)
        batch = maker.make(self._task.plan, self._position, None if cots else self._reserve)
        if batch is None:
            return None
        if batch.leaves is not self._reserved:
            nursery.learn_from(batch)
        if not cots:
            return batch
        if layout_of(batch) != layout:
            nursery.note_miss()
            # The store may have no room for a second draft.
            batch = materialized(batch)
            nursery.end()
            return batch
        nest, leaves = batch
        del batch
        leaves = [
            cot if is_whole(leaf) and _native.address_of(leaf) == _native.address_of(cot) else leaf
            for leaf, cot in zip(leaves, cots, strict=True)
        ]
        if not nursery.end():  # The source could still write to what the trainer would read.
            nursery.note_miss()
            return Batch(nest, leaves)
        nursery.note_hit()
        _fill(cots, leaves)
        self._draft, self._reserved = draft, cots
        return Batch(nest, cots)

    def _to(self) -> _protocol.Address:
        return _protocol.encode_to_sequence(self._number, self._position)

    def _write(self, names: Names, leaves: list[Any]) -> None:
        sequence, codes = self._sequence, tuple([_code_of(leaf.dtype) for leaf in leaves])
        address = sequence.client, sequence.spec_for(names, codes), self._to()
        try:
            if _native.queue_write_if_plain(*address, bytes(codes), leaves, -1):
                return
            if not _is_gathered_in_place(leaves):
                tensors = [_tensors.encode(np.asarray(leaf)) for leaf in leaves]
                _native.queue_write(*address, tensors, -1)
                return
        except QueueClosed:
            raise Refused from None
        _fill(self._arrays_for(_outline(sequence, names, leaves)), leaves)
        self._commit()

    def _reserve(self, blank: Batch) -> list[Array] | None:
        global _last_reservation
        self._draft = self._reserved = None
        sequence, packing, known = self._sequence, self._task.packing, _last_reservation
        if not (known and known.blank is blank and known.purpose == (sequence.address, packing)):
            if (known := _reservation_for(blank, sequence, packing)) is None:
                return None
            _last_reservation = known
        arrays = self._arrays_for(known.outline)
        for place, constant in known.constants:
            arrays[place][...] = constant
        self._reserved = [arrays[place] for place in known.places]
        return self._reserved

    def _arrays_for(self, outline: _Outline) -> list[Array]:
        """Return the arrays of a new draft. It needs no guard, as none outlives the commit."""
        spec, tensors, dtypes = outline
        waited, self._waits[0] = self._waits[0], 1
        try:
            draft, offsets = _native.queue_reserve(
                self._sequence.client, spec, self._to(), tensors, -1, False
            )
        except QueueClosed:
            raise Refused from None
        self._waits[0] = waited
        self._draft, parts = draft, zip(tensors, dtypes, offsets, strict=True)
        return [np.ndarray(tensor[1], dtype, draft, at) for tensor, dtype, at in parts]

    def _commit(self) -> None:
        assert self._draft is not None
        try:
            _native.queue_commit(self._draft)
        except QueueClosed:
            raise Refused from None


def _fill(arrays: list[Array], leaves: list[Any]) -> None:
    for array, leaf in zip(arrays, leaves, strict=True):
        if isinstance(leaf, Deferred):
            leaf.copy_to(array)
        elif leaf is not array:
            array[...] = leaf


def _is_gathered_in_place(leaves: list[Any]) -> bool:
    """Return whether a plain write would first have to copy much of the batch."""
    scattered = [a for a in leaves if isinstance(a, Deferred) or not a.flags.c_contiguous]
    size = sum([math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in scattered])
    return size > INLINE_LIMIT and all(map(is_numeric, leaves))
