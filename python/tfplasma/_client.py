"""The client of a store."""

from __future__ import annotations

import builtins
import operator
import os
import time
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tfplasma import _native, _tensors
from tfplasma._errors import PlasmaObjectNotFound
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._store import default_socket
from tfplasma._tensors import Array

_DEFAULT_RETRIES = 80
_RETRY_SECONDS = 0.1
_NANOSECONDS = 10**9


class ObjectNotAvailable:
    """`get` returns this class itself for an object that did not come in time."""


class PlasmaClient:
    """A connection to a store, made by `connect`.

    It is thread-safe, and a forked child just goes on using it. Arrays that it returns stay valid
    as long as they live, whatever becomes of the object, the client or the store.
    """

    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._native = _native.Client(os.fsencode(socket))
        # Weak, so that dropping an unsealed array aborts its object.
        self._drafts: weakref.WeakValueDictionary[ObjectID, Array] = weakref.WeakValueDictionary()

    @property
    def store_socket_name(self) -> str:
        """The path of the store's socket."""
        return self._socket

    def store_capacity(self) -> int:
        """Return the most bytes of data and metadata that the store holds."""
        return self._native.capacity()

    def put(self, value: Any, object_id: ObjectID | None = None, *, pin: bool = False) -> ObjectID:
        """Store a copy of an array, under a random id if none is given, and return the id."""
        if type(value) not in (np.ndarray, np.memmap):
            raise TypeError(f"put takes a plain NumPy array, not {type(value).__name__}")
        object_id = object_id or ObjectID.from_random()
        self._native.put_tensors(id_bytes(object_id), [_tensors.encode(value)], False, bool(pin))
        return object_id

    def put_arrays(
        self,
        arrays: Iterable[npt.ArrayLike],
        object_id: ObjectID | None = None,
        *,
        pin: bool = False,
    ) -> ObjectID:
        """Store a list of tensors as `tensor_to_plasma` does, and return the id."""
        tensors = [_tensors.encode(np.asarray(array)) for array in arrays]
        object_id = object_id or ObjectID.from_random()
        self._native.put_tensors(id_bytes(object_id), tensors, True, bool(pin))
        return object_id

    def create_array(
        self, object_id: ObjectID, shape: int | Iterable[int], dtype: npt.DTypeLike
    ) -> Array:
        """Return an uninitialized array in the store, to fill and then `seal`.

        Keep it until then: dropping it aborts the object.
        """
        code = _tensors.numeric_code(np.dtype(dtype))
        dimensions = [
            operator.index(n) for n in (shape if isinstance(shape, Iterable) else [shape])
        ]
        view, offset = self._native.create_tensor(id_bytes(object_id), code, dimensions)
        array = self._drafts[object_id] = _tensors.array_over(view, code, dimensions, offset)
        return array

    def seal(self, object_id: ObjectID, *, pin: bool = False) -> None:
        """Publish an object that this client created. Its array becomes read-only."""
        array, view = self._draft(object_id)
        view.seal(bool(pin))
        array.flags.writeable = False
        self._drafts.pop(object_id, None)

    def abort(self, object_id: ObjectID) -> None:
        """Discard an unsealed object that this client created, and free its id."""
        self._draft(object_id)[1].abort()
        self._drafts.pop(object_id, None)

    def _draft(self, object_id: ObjectID) -> tuple[Array, _native.ObjectView]:
        array = self._drafts.get(object_id)
        if array is None or not isinstance(array.base, _native.ObjectView):
            raise PlasmaObjectNotFound(
                f"this client is not writing {object_id}: it never created it, "
                "has sealed it, or aborted it by dropping its array"
            )
        return array, array.base

    def get(self, object_ids: ObjectID | Sequence[ObjectID], timeout_ms: int = -1) -> Any:
        """Wait for one object or a list of them, and return read-only views with no copy.

        An object that does not come within `timeout_ms` gives `ObjectNotAvailable`. A list of
        tensors comes back as one flat vector, or as a list if their dtypes differ.
        """
        if isinstance(object_ids, ObjectID):
            return self.get([object_ids], timeout_ms)[0]
        views = self._native.get_each([id_bytes(i) for i in object_ids], timeout_ms)
        return [ObjectNotAvailable if view is None else _tensors.decode(view) for view in views]

    def get_arrays(self, object_id: ObjectID, timeout_ms: int = -1) -> builtins.list[Array]:
        """Wait for an object, and return its tensors with their shapes.

        Raises `TimeoutError`, which says why the object is missing.
        """
        return _tensors.decode_each(self._native.get(id_bytes(object_id), timeout_ms))

    def contains(self, object_id: ObjectID) -> bool:
        """Return whether a sealed object has this id."""
        return self._native.contains(id_bytes(object_id))

    def delete(self, object_ids: Iterable[ObjectID]) -> None:
        """Delete objects, pinned or not, and ignore unknown ids.

        A held object goes with its last view; until then it can be read, and its id is taken.
        """
        self._native.delete([id_bytes(i) for i in object_ids])

    def pin(self, object_id: ObjectID) -> None:
        """Keep a sealed object from eviction until `unpin` or `delete`, even after this client."""
        self._native.set_pinned(id_bytes(object_id), True)

    def unpin(self, object_id: ObjectID) -> None:
        """Let a sealed object be evicted."""
        self._native.set_pinned(id_bytes(object_id), False)

    def list(self) -> dict[ObjectID, dict[str, Any]]:
        """Describe every object. `ref_count` counts the connections whose pids are `holders`."""
        listing = {}
        for (
            raw_id,
            size,
            metadata_size,
            created,
            sealed_at,
            sealed,
            pinned,
            doomed,
            holders,
        ) in self._native.list():
            listing[ObjectID(raw_id)] = {
                "data_size": size,
                "metadata_size": metadata_size,
                "ref_count": len(holders),
                "create_time": created // _NANOSECONDS,
                "construct_duration": (sealed_at - created) // _NANOSECONDS if sealed else -1,
                "state": "sealed" if sealed else "created",
                "pinned": pinned,
                "pending_delete": doomed,
                "holders": holders,
            }
        return listing

    def disconnect(self) -> None:
        """End this client's waits and abort its unsealed objects. Views stay valid."""
        self._native.disconnect()


def connect(store_socket_name: str | os.PathLike[str] = "", num_retries: int = -1) -> PlasmaClient:
    """Connect to a store: by default $TFPLASMA_SOCKET, or else this process's private store.

    A store that is not there yet is tried again every 100 ms: `num_retries` times, or 80.
    """
    client = PlasmaClient(os.fspath(store_socket_name) or default_socket())
    for _ in range(_DEFAULT_RETRIES if num_retries < 0 else num_retries):
        try:
            client._native.connect()
        except ConnectionError:
            time.sleep(_RETRY_SECONDS)
        else:
            return client
    client._native.connect()
    return client
