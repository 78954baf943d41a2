"""A map staging area for NumPy."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tfplasma import _native, _protocol, _tensors
from tfplasma._protocol import Action, Kind
from tfplasma._queues.base import Queue, declare
from tfplasma._queues.map_components import MapComponents


def _checked_key(key: int) -> int:
    if not -(2**63) <= operator.index(key) < 2**63:
        raise ValueError(f"a key must fit an int64, unlike {key}")
    return operator.index(key)


class MapStagingArea:
    """Elements by key, as in TensorFlow's class. `PlasmaClient.map_staging_area` makes it.

    A key is a whole number. Its components may be put and taken a few at a time, by their indices,
    or by their names if they have some. A `timeout_ms` of -1 waits for ever, and otherwise a wait
    ends with TimeoutError. A call that raises has changed nothing. It can be pickled.
    """

    def __init__(
        self,
        client: _native.Client,
        name: str,
        dtypes: Sequence[Any] | None,
        shapes: Sequence[Any] | None,
        names: Sequence[str] | None,
        capacity: int,
        memory_limit: int,
    ) -> None:
        self.name = name
        self._queue = _Map(client, name, declare(dtypes, shapes, names), capacity, memory_limit, 0)
        known = self._queue._components
        if not known:
            raise ValueError(f"map staging area {name!r} has no dtypes yet, so give them")
        if names is None and known[-1][0]:
            names = [name.decode(errors="replace") for name, _, _ in known]
        self._components = MapComponents(len(known), names)

    def put(
        self, key: int, vals: Any, indices: Sequence[int] | None = None, timeout_ms: int = -1
    ) -> None:
        """Give a key a copy of some or all of its components, once there is room.

        If that completes a key that the area already has, the new element is dropped, as in
        TensorFlow, and readers get a warning.

        Args:
            key: The element's key.
            vals: A dict by name, or a list of arrays.
            indices: The component of each array in a list, in rising order. By default, all.

        Raises:
            ValueError: The values are not the area's, or an incomplete key has one already.
            PlasmaStoreFull: They could never fit.
        """
        queue, declared = self._queue, self._queue._components
        chosen, values = self._components.to_put(
            vals, range(len(declared)) if indices is None else indices
        )
        in_store, positions = self._components.for_store(chosen)
        codes = dict(enumerate(code for _, code, _ in declared))
        tensors = [
            _tensors.encode(_tensors.as_array(values[position], codes.get(index)))
            for index, position in zip(in_store, positions, strict=True)
        ]
        to = _protocol.encode_to_map(_checked_key(key), in_store)
        _native.queue_write(queue._client, queue._spec, to, tensors, int(timeout_ms))

    def _take(self, key: int | None, indices: Any, peek: bool, timeout_ms: int) -> tuple[int, Any]:
        queue, chosen = self._queue, self._components.to_take(indices)
        in_store, positions = self._components.for_store(chosen)
        request = _protocol.encode_by_key(
            key is None, 0 if key is None else _checked_key(key), in_store, peek
        )
        arrays: list[Any]
        key, arrays = _native.queue_take(queue._client, queue._spec, request, int(timeout_ms), None)
        return key, self._components.result(chosen, positions, arrays)

    def get(
        self, key: int | None = None, indices: Any = None, timeout_ms: int = -1
    ) -> tuple[int, Any]:
        """Wait until a key is complete, and remove some or all of its components.

        Args:
            key: The key, or None for the smallest.
            indices: A list of the components' indices or names. By default, all.

        Returns:
            The key, and a list or dict of read-only arrays.

        Raises:
            ValueError: One of the components has been removed already.
        """
        return self._take(key, indices, False, timeout_ms)

    def peek(self, key: int, indices: Any = None, timeout_ms: int = -1) -> Any:
        """Return a key's arrays as `get` does, but without the key, and leave them."""
        return self._take(_checked_key(key), indices, True, timeout_ms)[1]

    def size(self) -> int:
        """Return the number of complete keys."""
        return self._queue._control(Action.SIZE).ready

    def incomplete_size(self) -> int:
        """Return the number of keys that still lack a component."""
        return self._queue._control(Action.SIZE).incomplete

    def clear(self) -> None:
        """Drop all the keys, complete or not."""
        self._queue._control(Action.CLEAR)

    def delete(self) -> None:
        """Remove it with all that is in it. Its calls then raise `PlasmaObjectNotFound`."""
        self._queue.delete()


class _Map(Queue):
    _KIND = Kind.MAP
