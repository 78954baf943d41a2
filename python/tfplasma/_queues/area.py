"""A staging area for NumPy."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfplasma import _elements, _native, _protocol, _tensors
from tfplasma._elements import Names
from tfplasma._protocol import Action, Kind
from tfplasma._queues.base import Build, Queue, group_name
from tfplasma._tensors import Array


def _is_tuple(value: Any) -> bool:
    return isinstance(value, tuple)


def _is_sequence(value: Any) -> bool:
    return _is_tuple(value) or isinstance(value, list)


def _is_shape_and_dtype(value: Any) -> bool:
    return _is_tuple(value) and len(value) == 2 and not isinstance(value[1], (tuple, Mapping))


def _rebuild(declared: Names, names: Names, arrays: list[Array], *_: object) -> Any:
    return _elements.rebuild(declared or names, arrays)


class StagingArea(Queue):
    """A queue of elements in the store, made by `PlasmaClient.staging_area`.

    An element is a list of arrays, or tuples, namedtuples and dicts of them that nest. Iterating
    the area reads one epoch. A `timeout_ms` of -1 waits for ever. A call that raises has changed
    nothing.

        area = tfplasma.connect().staging_area("batches", capacity=8)
        area.put(({"image": image, "age": age}, label))
        features, label = area.get()
    """

    _KIND = Kind.AREA

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # What follows is worked out once, since it would be much of the cost of a small hand-off.
        self._oldest = _protocol.encode_next(1, self._reader)
        is_flat = self._names and not any(self._names)
        self._build: Build[Any] = None if is_flat else functools.partial(_rebuild, self._names)
        # The last put's names, or None for a flat list, its dtypes' numbers and its spec. An
        # element that is like it, and has only plain arrays, needs no conversion.
        self._last_put: tuple[Names | None, bytes, bytes] = None, b"", b""

    def _flatten(self, element: Any) -> tuple[Names, list[Any]]:
        if not self._names or _elements.is_nested(self._names):
            return _elements.flatten(element, like=self._names or self._last_put[0] or ())
        # The area is known to be flat, so an inner tuple or list can only stand for one tensor.
        return _elements.flatten(list(element) if _is_tuple(element) else element, _is_sequence)

    def _spec_for(self, names: Names, tensors: list[_tensors.Encoded]) -> bytes:
        if not self._names:
            return self._encode(
                [(name, tensor[0], None) for name, tensor in zip(names, tensors, strict=True)]
            )
        if names != self._names and (any(names) or any(self._names)):
            raise ValueError(
                f"the element's keys {_elements.describe_all(names)} do not match names "
                f"{_elements.describe_all(self._names)} of staging area {self.name!r}"
            )
        return self._spec

    def put(self, values: Any, timeout_ms: int = -1) -> None:
        """Add a copy of an element.

        Args:
            values: The element. Its leaves are arrays, ragged or sparse tensors, or anything that
                NumPy converts to an array, such as an inner list.
            timeout_ms: How long to wait for room in the area and in the store.

        Raises:
            TypeError: A leaf cannot be kept as it is. The text names it.
            ValueError: The element's nesting, dtypes or shapes are not the area's.
            PlasmaStoreFull: The element could never fit.
            QueueClosed: The area is closed.
            TimeoutError: The time ran out.
        """
        (last_names, codes, spec), timeout_ms = self._last_put, int(timeout_ms)
        if last_names is None and _native.queue_write_if_plain(
            self._client, spec, self._to, codes, values, timeout_ms
        ):
            return
        names, leaves = self._flatten(values)
        if names != last_names or not _native.queue_write_if_plain(
            self._client, spec, self._to, codes, leaves, timeout_ms
        ):
            self._convert_and_put(names, leaves, timeout_ms)

    def _convert_and_put(self, names: Names, leaves: list[Any], timeout_ms: int) -> None:
        declared = self._components if names == self._names else ()
        tensors: list[_tensors.Encoded] = []
        try:
            for i, leaf in enumerate(leaves):
                array = _tensors.as_array(leaf, declared[i][1] if declared else None)
                tensors.append(_tensors.encode(array))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{_elements.describe(names, len(tensors))}: {error}") from None
        spec = self._spec_for(names, tensors)
        _native.queue_write(self._client, spec, self._to, tensors, timeout_ms)
        self._last_put = names if any(names) else None, bytes([t[0] for t in tensors]), spec

    @contextlib.contextmanager
    def reserve(
        self, layout: Sequence[Any] | Mapping[str, Any], timeout_ms: int = -1
    ) -> Iterator[Any]:
        """Yield an element to fill in place. It raises as `put` does.

        It is added when the `with` block ends, unless that raises, and its arrays become read-only.

        Args:
            layout: The element, with a pair `(shape, dtype)` in place of each array.
            timeout_ms: How long to wait for room in the area and in the store.
        """
        names, pairs = _elements.flatten(layout, _is_shape_and_dtype, self._names, ((0,), np.uint8))
        tensors: list[_tensors.Encoded] = [
            (_tensors.code_of(dtype), tuple(map(operator.index, shape)), b"")
            for shape, dtype in pairs
        ]
        view, offsets = _native.queue_reserve(
            self._client,
            self._spec_for(names, tensors),
            self._to,
            tensors,
            int(timeout_ms),
            True,
        )
        try:
            arrays = [
                _tensors.array_over(view, code, shape, at)
                for (code, shape, _), at in zip(tensors, offsets, strict=True)
            ]
            yield _elements.rebuild(names, list(arrays))
        except BaseException:
            with contextlib.suppress(Exception):
                view.abort()
            raise
        for array in arrays:
            array.flags.writeable = False
        _native.queue_commit(view)

    def get(self, timeout_ms: int = -1) -> Any:
        """Remove the oldest element, whatever its epoch.

        Args:
            timeout_ms: How long to wait for one.

        Returns:
            The element as it was put, with read-only arrays. A flat tuple comes back as a list.

        Raises:
            OutOfRange: The area is closed and empty.
            ProducerFailed: The area is empty, and its last producer has failed. A later call
                waits for a replacement, and raises again after 30 s.
            TimeoutError: The time ran out.
        """
        return _native.queue_take(
            self._client, self._spec, self._oldest, int(timeout_ms), self._build
        )[1]

    def peek(self, index: int, timeout_ms: int = -1) -> Any:
        """Wait until there is an element at `index`, and return it as `get` does, but leave it."""
        return self._take(_protocol.encode_peek(index, self._reader), timeout_ms, self._build)

    def epoch(self, timeout_ms: int = -1) -> Iterator[Any]:
        """Return an iterator that gets elements until the epoch ends or the area is drained.

        Args:
            timeout_ms: How long to wait for each element.

        Raises:
            ProducerFailed: A producer has failed, so the epoch will never be whole.
            ConnectionError: The store has gone, or was restarted.
            TimeoutError: The time ran out.
        """
        return self._epoch(1, timeout_ms, self._build)

    def __iter__(self) -> Iterator[Any]:
        return self.epoch()

    def group(self, name: str) -> Group:
        """Return the area as one group of readers sees it, and add the group if it is new.

        Every group gets every element, from one copy in memory, and a group's readers share them.
        A new group gets the elements from now on. The slowest group holds the writers back, until
        it leaves or its last reader's process ends.

        Raises:
            ValueError: The name is empty.
        """
        return Group(self._client, group_name(self.name, name), self._components, 0, 0, 0)

    def size(self) -> int:
        """Return the number of elements. With groups, it is what the slowest has left to read."""
        return self._control(Action.SIZE).ready

    def clear(self) -> None:
        """Drop all the elements."""
        self._control(Action.CLEAR)

    def close(self) -> None:
        """Refuse further puts. Readers get what is left, and then `OutOfRange`."""
        self._control(Action.CLOSE)


class Group(StagingArea):
    """One group of an area's readers. It reads as an area does, and cannot be written to."""

    def leave(self) -> None:
        """Drop what the group has left to read, and stop holding the writers back."""
        self.delete()
