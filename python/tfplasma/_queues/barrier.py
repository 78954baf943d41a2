"""A barrier for NumPy."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from tfplasma import _native, _protocol, _tensors
from tfplasma._protocol import Action, Kind
from tfplasma._queues.base import Component, Queue
from tfplasma._tensors import Array


class Batch(NamedTuple):
    """Complete keys of a barrier. Each of the values has a row for each key."""

    indices: Array
    keys: Array
    values: list[Array]


def _build(_names: object, arrays: list[Array], indices: list[int], keys: list[bytes]) -> Batch:
    return Batch(np.array(indices, np.int64), np.array(keys, object), arrays)


def _encode_keys(keys: Iterable[bytes | str]) -> list[bytes]:
    if isinstance(keys, (str, bytes)):
        raise TypeError("keys must be a list of strings, not one")
    return list(map(_tensors.to_bytes, keys))


class Barrier(Queue):
    """Collects components by key, in the store. It is made by `PlasmaClient.barrier`.

    A `timeout_ms` of -1 waits for ever. A call that raises has changed nothing.

        barrier = tfplasma.connect().barrier("scores", [np.float32, np.int64])
        barrier.insert_many(0, ["cat"], [0.5])
        barrier.insert_many(1, ["cat"], [7])
        indices, keys, (scores, labels) = barrier.take_many(1)
    """

    _KIND = Kind.BARRIER

    def __init__(
        self,
        client: _native.Client,
        name: str,
        components: Sequence[Component],
        producers: int,
        expiry_ms: int,
    ) -> None:
        if expiry_ms < 0:
            raise ValueError(f"expiry_ms cannot be {expiry_ms}: pass 0 for no expiry")
        super().__init__(client, name, components, 0, 0, producers)
        if expiry_ms:
            _protocol.set_expiry_request(client, self._spec, int(expiry_ms * 1_000_000))

    def insert_many(
        self,
        component_index: int,
        keys: Iterable[bytes | str],
        values: npt.ArrayLike,
        timeout_ms: int = -1,
    ) -> None:
        """Give each key its row of `values` as one component, all or none.

        Args:
            component_index: Which of the barrier's components the rows are.
            keys: One for each row.
            values: A dense array.
            timeout_ms: How long to wait for room in the store.

        Raises:
            TypeError: The values cannot become one dense array as they are.
            ValueError: Their dtype or shape is wrong, or a key already has this component.
            PlasmaStoreFull: They do not fit, and no take could make room.
            QueueClosed: The barrier is closed, and a key is new.
            TimeoutError: The time ran out.
        """
        index, encoded_keys = operator.index(component_index), _encode_keys(keys)
        code = self._components[index][1] if 0 <= index < len(self._components) else None
        tensors = [_tensors.encode(_tensors.as_array(values, code))]
        to = _protocol.encode_to_barrier(self._producer, index, encoded_keys)
        _native.queue_write(self._client, self._spec, to, tensors, int(timeout_ms))

    def take_many(
        self, num_elements: int, allow_small_batch: bool = False, timeout_ms: int = -1
    ) -> Batch:
        """Remove complete keys, whatever their epoch, and return them with their rows.

        Args:
            num_elements: How many keys to take.
            allow_small_batch: Take fewer once the barrier is closed.
            timeout_ms: How long to wait for them.

        Raises:
            OutOfRange: The barrier is closed, and has too few.
            ProducerFailed: The barrier has too few, and its last producer has failed.
            TimeoutError: The time ran out.
        """
        what = _protocol.encode_next(num_elements, self._reader, allow_small=allow_small_batch)
        return self._take(what, timeout_ms, _build)

    def take_up_to(self, num_elements: int, timeout_ms: int = -1) -> Batch:
        """Wait for one complete key, and remove as many as are complete, up to a limit.

        Args:
            num_elements: The most keys to take.
            timeout_ms: How long to wait for the first.

        Returns:
            At least one key, with its rows.

        Raises:
            OutOfRange: The barrier is closed, and has no key left, complete or not.
            ProducerFailed: The barrier has no complete key, and its last producer has failed.
            TimeoutError: The time ran out.
            ValueError: The limit is less than 1.
        """
        what = _protocol.encode_next(num_elements, self._reader, up_to=True)
        return self._take(what, timeout_ms, _build)

    def remove(self, keys: Iterable[bytes | str]) -> int:
        """Drop some keys, whether or not they are complete. A dropped key can be used again.

        Args:
            keys: The keys. Unknown ones are ignored.

        Returns:
            How many of them the barrier had.

        Raises:
            TypeError: `keys` is one string, or has something that is not a string.
        """
        return _protocol.remove_request(self._client, self._spec, _encode_keys(keys)).removed

    def epoch(self, batch_size: int, timeout_ms: int = -1) -> Iterator[Batch]:
        """Return an iterator that takes batches until the epoch ends or the barrier is drained.

        It raises as `StagingArea.epoch` does.

        Args:
            batch_size: The keys in each batch. The epoch's last may have fewer.
            timeout_ms: How long to wait for each batch.
        """
        return self._epoch(batch_size, timeout_ms, _build)

    def ready_size(self) -> int:
        """Return the number of complete keys."""
        return self._control(Action.SIZE).ready

    def incomplete_size(self) -> int:
        """Return the number of keys that lack a component."""
        return self._control(Action.SIZE).incomplete

    def close(self, cancel_pending_enqueues: bool = False) -> None:
        """Refuse new keys.

        Args:
            cancel_pending_enqueues: Also drop the incomplete keys.

        Raises:
            QueueClosed: It was closed already.
        """
        self._control(Action.CLOSE_AND_CANCEL if cancel_pending_enqueues else Action.CLOSE)
