"""Staging areas and barriers for NumPy. The store has their rules."""

from __future__ import annotations

import contextlib
import copy
import enum
import operator
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from tfplasma import _native, _tensors
from tfplasma._errors import OutOfRange
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Self

Shape: TypeAlias = Sequence[int | None]
Component: TypeAlias = tuple[bytes, int, list[int] | None]
Element: TypeAlias = list[Array] | dict[str, Array]

_ANY_EPOCH, _CURRENT_EPOCH = -1, -2


class _Action(enum.IntEnum):
    SIZE, CLEAR, CLOSE, CLOSE_AND_CANCEL, DELETE, JOIN, END_EPOCH, FINISH = range(8)


class Batch(NamedTuple):
    """Complete keys of a barrier. Each of the values has a row for each key."""

    indices: Array
    keys: Array
    values: list[Array]


def declare(
    dtypes: Sequence[npt.DTypeLike] | None,
    shapes: Sequence[Shape | None] | None,
    names: Sequence[str] | None,
) -> list[Component]:
    """Return the components in the store's order, which is that of their names."""
    if dtypes is None:
        if shapes is not None or names is not None:
            raise ValueError("shapes and names need dtypes")
        return []
    if any(given is not None and len(given) != len(dtypes) for given in (shapes, names)):
        raise ValueError("shapes and names must be the same length as dtypes")
    components: list[Component] = []
    for i, dtype in enumerate(dtypes):
        shape = None if shapes is None else shapes[i]
        dimensions = (
            None if shape is None else [-1 if n is None else operator.index(n) for n in shape]
        )
        components.append(
            (names[i].encode() if names else b"", _tensors.code_of(dtype), dimensions)
        )
    return sorted(components, key=operator.itemgetter(0))


def describe_failure(error: BaseException) -> bytes:
    return f"{type(error).__name__}: {error}".encode(errors="replace")


class _Queue:
    _IS_BARRIER: bool

    def __init__(
        self,
        client: _native.Client,
        name: str,
        components: list[Component],
        capacity: int,
        memory_limit: int,
        producers: int,
    ) -> None:
        self.name = name
        self._client = client
        self._limits = (int(capacity), int(memory_limit), int(producers))
        self._producer = 0
        self._incarnation = 0
        self._incarnation, known = _native.queue_open(client, self._encode(components), False, -1)
        self._components = components or known
        self._spec = self._encode(self._components)

    def _encode(self, components: list[Component]) -> bytes:
        return _native.queue_spec(
            self._IS_BARRIER, self.name.encode(), self._incarnation, *self._limits, components
        )

    def _control(
        self, action: _Action, failure: bytes = b"", timeout_ms: int = -1
    ) -> tuple[int, int]:
        return _native.queue_control(
            self._client, self._spec, int(action), self._producer, failure, int(timeout_ms)
        )

    def _take(
        self,
        count: int,
        timeout_ms: int,
        peek: bool = False,
        allow_small: bool = False,
        epoch: int = _ANY_EPOCH,
    ) -> tuple[int, list[bytes], Batch]:
        epoch, indices, keys, values = _native.queue_take(
            self._client,
            self._spec,
            operator.index(count),
            peek,
            bool(allow_small),
            epoch,
            int(timeout_ms),
        )
        arrays = [_tensors.array_over(*value[1:]) for value in values]
        return (
            epoch,
            [value[0] for value in values],
            Batch(np.array(indices, np.int64), np.array(keys, object), arrays),
        )

    def _epoch(self, count: int, timeout_ms: int) -> Iterator[tuple[list[bytes], Batch]]:
        epoch = _CURRENT_EPOCH
        while True:
            try:
                epoch, names, batch = self._take(count, timeout_ms, epoch=epoch)
            except OutOfRange:
                return
            yield names, batch

    @contextlib.contextmanager
    def producer(self) -> Iterator[Self]:
        """Be one of the producers for a `with` block, and yield an object to write through.

        If the block raises or this process dies, readers get `ProducerFailed` after what arrived.
        """
        producer, owner = copy.copy(self), os.getpid()
        producer._producer = self._control(_Action.JOIN)[0]
        try:
            yield producer
        except BaseException as error:
            if os.getpid() == owner:  # A forked child may leave its parent's block.
                with contextlib.suppress(Exception):
                    producer._control(_Action.FINISH, describe_failure(error), timeout_ms=0)
            raise
        if os.getpid() == owner:
            producer._control(_Action.FINISH)

    def end_epoch(self, timeout_ms: int = -1) -> None:
        """End this writer's part of the epoch. Its next write waits until all have ended it."""
        self._control(_Action.END_EPOCH, timeout_ms=timeout_ms)

    def delete(self) -> None:
        """Remove it from the store, with all that is in it."""
        self._control(_Action.DELETE)


def _element(names: list[bytes], arrays: list[Array]) -> Element:
    if not any(names):
        return arrays
    return {name.decode(errors="replace"): array for name, array in zip(names, arrays, strict=True)}


def _in_store_order(values: Any) -> list[tuple[bytes, Any]]:
    if isinstance(values, Mapping):
        return sorted(
            ((name.encode(), value) for name, value in values.items()), key=operator.itemgetter(0)
        )
    return [(b"", value) for value in (values if isinstance(values, (list, tuple)) else [values])]


class StagingArea(_Queue):
    """A queue in the store, made by `PlasmaClient.staging_area`. Iterating it reads one epoch.

    An element is a list of arrays, or a dict of them. A wait that times out raises `TimeoutError`,
    and has changed nothing.
    """

    _IS_BARRIER = False

    def _spec_for(self, names: list[bytes], tensors: list[_tensors.Encoded]) -> bytes:
        if not self._components:
            return self._encode(
                [(name, tensor[0], None) for name, tensor in zip(names, tensors, strict=True)]
            )
        if names != [name for name, _, _ in self._components] and (
            any(names) or self._components[0][0]
        ):
            expected = [name.decode(errors="replace") for name, _, _ in self._components]
            raise ValueError(
                f"the element's keys do not match names {expected} of staging area {self.name!r}"
            )
        return self._spec

    def put(self, values: Any, timeout_ms: int = -1) -> None:
        """Add a copy of an element. It waits for room in the area and in the store."""
        named = _in_store_order(values)
        codes = dict(enumerate(code for _, code, _ in self._components))
        tensors = [
            _tensors.encode(_tensors.as_array(value, codes.get(i)))
            for i, (_, value) in enumerate(named)
        ]
        spec = self._spec_for([name for name, _ in named], tensors)
        _native.queue_write(self._client, spec, self._producer, 0, (), tensors, int(timeout_ms))

    @contextlib.contextmanager
    def reserve(
        self,
        layout: Sequence[tuple[Sequence[int], npt.DTypeLike]]
        | Mapping[str, tuple[Sequence[int], npt.DTypeLike]],
        timeout_ms: int = -1,
    ) -> Iterator[Element]:
        """Yield an element to fill in place, given each array's shape and dtype.

        It is added when the `with` block ends, unless that raises, and its arrays become read-only.
        """
        named = _in_store_order(layout)
        names = [name for name, _ in named]
        tensors: list[_tensors.Encoded] = [
            (_tensors.code_of(dtype), tuple(map(operator.index, shape)), b"")
            for _, (shape, dtype) in named
        ]
        view, offsets = _native.queue_reserve(
            self._client, self._spec_for(names, tensors), self._producer, tensors, int(timeout_ms)
        )
        arrays = [
            _tensors.array_over(view, code, shape, at)
            for (code, shape, _), at in zip(tensors, offsets, strict=True)
        ]
        try:
            yield _element(names, list(arrays))
        except BaseException:
            with contextlib.suppress(Exception):
                view.abort()
            raise
        for array in arrays:
            array.flags.writeable = False
        _native.queue_commit(view)

    def get(self, timeout_ms: int = -1) -> Element:
        """Wait for the oldest element, and remove it. Its arrays are read-only."""
        _, names, batch = self._take(1, timeout_ms)
        return _element(names, batch.values)

    def peek(self, index: int, timeout_ms: int = -1) -> Element:
        """Wait until there is an element at `index`, and leave it there."""
        _, names, batch = self._take(index, timeout_ms, peek=True)
        return _element(names, batch.values)

    def epoch(self, timeout_ms: int = -1) -> Iterator[Element]:
        """Get elements until the epoch ends or the area is closed and empty."""
        return (_element(names, batch.values) for names, batch in self._epoch(1, timeout_ms))

    def __iter__(self) -> Iterator[Element]:
        return self.epoch()

    def size(self) -> int:
        return self._control(_Action.SIZE)[0]

    def clear(self) -> None:
        self._control(_Action.CLEAR)

    def close(self) -> None:
        """Refuse further puts. Readers get what is left, and then `OutOfRange`."""
        self._control(_Action.CLOSE)


class Barrier(_Queue):
    """Collects components by key, in the store. It is made by `PlasmaClient.barrier`."""

    _IS_BARRIER = True

    def insert_many(
        self,
        component_index: int,
        keys: Iterable[bytes | str],
        values: npt.ArrayLike,
        timeout_ms: int = -1,
    ) -> None:
        """Give each key its row of `values` as one component, all or none."""
        if isinstance(keys, (str, bytes)):
            raise TypeError("keys must be a list of strings, not one")
        index = operator.index(component_index)
        code = self._components[index][1] if 0 <= index < len(self._components) else None
        tensors = [_tensors.encode(_tensors.as_array(values, code))]
        encoded_keys = tuple(map(_tensors.to_bytes, keys))
        _native.queue_write(
            self._client, self._spec, self._producer, index, encoded_keys, tensors, int(timeout_ms)
        )

    def take_many(
        self, num_elements: int, allow_small_batch: bool = False, timeout_ms: int = -1
    ) -> Batch:
        """Wait for complete keys, and remove them. A small batch comes only after a close."""
        return self._take(num_elements, timeout_ms, allow_small=allow_small_batch)[2]

    def epoch(self, batch_size: int, timeout_ms: int = -1) -> Iterator[Batch]:
        """Take batches until the epoch ends or the barrier is closed and empty."""
        return (batch for _, batch in self._epoch(batch_size, timeout_ms))

    def ready_size(self) -> int:
        return self._control(_Action.SIZE)[0]

    def incomplete_size(self) -> int:
        return self._control(_Action.SIZE)[1]

    def close(self, cancel_pending_enqueues: bool = False) -> None:
        """Refuse new keys, and if asked, drop the incomplete ones."""
        self._control(_Action.CLOSE_AND_CANCEL if cancel_pending_enqueues else _Action.CLOSE)
