"""The client of a store."""

from __future__ import annotations

import builtins
import operator
import os
import socket
import time
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from tfplasma import _buffer, _native, _notifications, _tensors, _values
from tfplasma._buffer import PlasmaBuffer
from tfplasma._drafts import Drafts
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._queues import Barrier, Shape, StagingArea, declare
from tfplasma._store import default_socket
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Buffer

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

    def __init__(self, path: str, allow_pickle: bool) -> None:
        self._path = path
        self._allow_pickle = allow_pickle
        self._native = _native.Client(os.fsencode(path))
        self._drafts = Drafts(self._native)
        self._subscription: _notifications.Subscription | None = None

    @property
    def store_socket_name(self) -> str:
        """The path of the store's socket."""
        return self._path

    def store_capacity(self) -> int:
        """Return the most bytes of data and metadata that the store holds."""
        return self._native.capacity()

    def put(
        self,
        value: Any,
        object_id: ObjectID | None = None,
        memcopy_threads: int = 6,
        serialization_context: object = None,
        *,
        pin: bool = False,
    ) -> ObjectID:
        """Store a copy of any picklable value, under a random id if none is given; return the id.

        Plain arrays and bytes are not pickled. The two arguments from Plasma are ignored.
        """
        _ignore_context(serialization_context)
        object_id = object_id or ObjectID.from_random()
        if _tensors.is_tensor(value):
            self._native.put_tensors(
                id_bytes(object_id), [_tensors.encode(value)], False, bool(pin)
            )
        else:
            self._native.put(id_bytes(object_id), *_values.encode(value), bool(pin))
        return object_id

    def put_raw_buffer(
        self,
        value: Buffer,
        object_id: ObjectID | None = None,
        metadata: Buffer = b"",
        memcopy_threads: int = 6,
        *,
        pin: bool = False,
    ) -> ObjectID:
        """Store all the bytes of a buffer as they are, for `get_buffers`, and return the id."""
        data = memoryview(value)
        object_id = object_id or ObjectID.from_random()
        parts: builtins.list[Buffer] = [data if data.c_contiguous else data.tobytes()]
        self._native.put(id_bytes(object_id), parts, _as_bytes(metadata), bool(pin))
        return object_id

    def create_and_seal(
        self, object_id: ObjectID, data: Buffer, metadata: Buffer = b"", *, pin: bool = False
    ) -> None:
        """Do as `put_raw_buffer` does."""
        id_bytes(object_id)  # None is no id here.
        self.put_raw_buffer(data, object_id, metadata, pin=pin)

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

    def create(self, object_id: ObjectID, data_size: int, metadata: Buffer = b"") -> PlasmaBuffer:
        """Return an uninitialized buffer in the store, to fill and then `seal`.

        Dropping it first aborts the object, though `seal` still works until it is evicted.
        """
        view = self._native.create(id_bytes(object_id), int(data_size), _as_bytes(metadata))
        buffer = _buffer.wrap(view)
        self._drafts.add(object_id, view, buffer)
        return buffer

    def create_array(
        self, object_id: ObjectID, shape: int | Iterable[int], dtype: npt.DTypeLike
    ) -> Array:
        """Do as `create` does, for one tensor."""
        code = _tensors.numeric_code(np.dtype(dtype))
        dimensions = [
            operator.index(n) for n in (shape if isinstance(shape, Iterable) else [shape])
        ]
        view, offset = self._native.create_tensor(id_bytes(object_id), code, dimensions)
        array = _tensors.array_over(view, code, dimensions, offset)
        self._drafts.add(object_id, view, array)
        return array

    def seal(self, object_id: ObjectID, *, pin: bool = False) -> None:
        """Publish an object that this client created. Its buffer or array becomes read-only."""
        self._drafts.seal(object_id, bool(pin))

    def abort(self, object_id: ObjectID) -> None:
        """Discard an unsealed object that this client created, and free its id."""
        self._drafts.abort(object_id)

    def get(
        self,
        object_ids: ObjectID | Sequence[ObjectID],
        timeout_ms: int = -1,
        serialization_context: object = None,
        *,
        allow_pickle: bool | None = None,
    ) -> Any:
        """Wait for one object or a list of them. Arrays in them are read-only views, not copies.

        An object that does not come within `timeout_ms` gives `ObjectNotAvailable`. A list of
        tensors comes back as one flat vector, or as a list if their dtypes differ. `allow_pickle`
        overrides that of `connect`.
        """
        _ignore_context(serialization_context)
        if isinstance(object_ids, ObjectID):
            return self.get([object_ids], timeout_ms, allow_pickle=allow_pickle)[0]
        allow_pickle = self._allow_pickle if allow_pickle is None else allow_pickle
        return [
            ObjectNotAvailable if view is None else _values.decode(view, allow_pickle)
            for view in self._views(object_ids, timeout_ms)
        ]

    def get_buffers(
        self, object_ids: Iterable[ObjectID], timeout_ms: int = -1, with_meta: bool = False
    ) -> builtins.list[Any]:
        """Wait for objects, and return a read-only buffer for each, or None if it did not come.

        With `with_meta`, each is a pair: the metadata as bytes, and the buffer.
        """
        views = self._views(object_ids, timeout_ms)
        if with_meta:
            return [(v.metadata(), _buffer.wrap(v)) if v else (None, None) for v in views]
        return [_buffer.wrap(view) if view else None for view in views]

    def get_metadata(
        self, object_ids: Iterable[ObjectID], timeout_ms: int = -1
    ) -> builtins.list[PlasmaBuffer | None]:
        """Do as `get_buffers` does, for a copy of each object's metadata."""
        return [
            _buffer.wrap(v.metadata()) if v else None for v in self._views(object_ids, timeout_ms)
        ]

    def _views(
        self, object_ids: Iterable[ObjectID], timeout_ms: int
    ) -> builtins.list[_native.ObjectView | None]:
        return self._native.get_each([id_bytes(i) for i in object_ids], int(timeout_ms))

    def get_arrays(self, object_id: ObjectID, timeout_ms: int = -1) -> builtins.list[Array]:
        """Wait for an object, and return its tensors with their shapes.

        Raises `TimeoutError`, which says why the object is missing.
        """
        return _tensors.decode_each(self._native.get(id_bytes(object_id), int(timeout_ms)))

    def contains(self, object_id: ObjectID) -> bool:
        """Return whether a sealed object has this id."""
        return self._native.contains(id_bytes(object_id))

    def delete(self, object_ids: Iterable[ObjectID | None]) -> None:
        """Delete objects, pinned or not, and ignore unknown ids and None.

        A held object goes with its last view; until then it can be read, and its id is taken.
        """
        self._native.delete([id_bytes(i) for i in object_ids if i is not None])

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

    def staging_area(
        self,
        name: str,
        dtypes: Sequence[npt.DTypeLike] | None = None,
        shapes: Sequence[Shape | None] | None = None,
        names: Sequence[str] | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
        producers: int = 0,
    ) -> StagingArea:
        """Open or create a staging area. Without `dtypes`, the first put sets them."""
        return StagingArea(
            self._native, name, declare(dtypes, shapes, names), capacity, memory_limit, producers
        )

    def barrier(
        self,
        name: str,
        dtypes: Sequence[npt.DTypeLike] | None = None,
        shapes: Sequence[Shape] | None = None,
        producers: int = 0,
    ) -> Barrier:
        """Open or create a barrier. Without `shapes`, its components are scalars."""
        if shapes is None and dtypes is not None:
            shapes = [()] * len(dtypes)
        return Barrier(self._native, name, declare(dtypes, shapes, None), 0, 0, producers)

    def hash(self, object_id: ObjectID) -> bytes:
        """Return Plasma's eight-byte digest of a sealed object's data and metadata."""
        return self._native.hash(id_bytes(object_id))

    def evict(self, num_bytes: int) -> int:
        """Evict objects until `num_bytes` are freed or none is left, and return the bytes freed."""
        return self._native.evict(int(num_bytes))

    def set_client_options(self, client_name: str, limit_output_memory: int) -> None:
        """Reserve a quota, within which only this client's own creates evict its objects."""
        self._native.set_quota(int(limit_output_memory))

    def debug_string(self) -> str:
        """Sum up the store for people."""
        return self._native.debug_string().decode()

    def to_capsule(self) -> object:
        """Return a capsule named "tfplasma.Client" that points to the C++ client."""
        return self._native.capsule()

    def subscribe(self) -> None:
        """Be told of every sealed object, and from now on of each seal and removal."""
        self._native.connect()
        if self._subscription is None or self._subscription.closed:
            self._subscription = _notifications.Subscription(self._path)

    def get_next_notification(self) -> tuple[ObjectID, int, int]:
        """Wait for an id with its data size and metadata size, which are -1 for a removal."""
        return self._subscribed().next()

    def get_notification_socket(self) -> socket.socket:
        """Return the socket of the subscription. Each message is an int64 size and its bytes."""
        return self._subscribed().socket.dup()

    def decode_notifications(
        self, buf: Buffer
    ) -> tuple[builtins.list[ObjectID], builtins.list[int], builtins.list[int]]:
        """Return the ids, data sizes and metadata sizes in one message from that socket."""
        found = _notifications.decode(buf)
        return [n[0] for n in found], [n[1] for n in found], [n[2] for n in found]

    def _subscribed(self) -> _notifications.Subscription:
        if self._subscription is None or self._subscription.closed:
            raise ValueError("this process has no subscription: call subscribe() first")
        return self._subscription

    def disconnect(self) -> None:
        """End this client's waits and abort its unsealed objects. Views stay valid."""
        self._native.disconnect()
        if self._subscription is not None:
            self._subscription.close()


def _as_bytes(metadata: Buffer) -> bytes:
    return memoryview(metadata).tobytes()


def _ignore_context(serialization_context: object) -> None:
    if serialization_context is not None:
        warnings.warn(
            "serialization_context is ignored: values are pickled", FutureWarning, stacklevel=3
        )


def connect(
    store_socket_name: str | os.PathLike[str] = "",
    *arguments: int | str,
    num_retries: int = -1,
    allow_pickle: bool = True,
    manager_socket_name: str = "",
    release_delay: int = 0,
) -> PlasmaClient:
    """Connect to a store: by default $TFPLASMA_SOCKET, or else this process's private store.

    A store that is not there yet is tried again every 100 ms: `num_retries` times, or 80. That may
    be the second argument, or follow early Plasma's `manager_socket_name` and `release_delay`,
    which are ignored. Without `allow_pickle`, `get` refuses pickles, which can run any code.
    """
    if arguments and isinstance(arguments[0], str):
        arguments = arguments[2:]
    if len(arguments) > 1:
        raise TypeError("connect() was given too many positional arguments")
    num_retries = int(arguments[0]) if arguments else num_retries
    client = PlasmaClient(os.fspath(store_socket_name) or default_socket(), allow_pickle)
    for _ in range(_DEFAULT_RETRIES if num_retries < 0 else num_retries):
        try:
            client._native.connect()
        except ConnectionError:
            time.sleep(_RETRY_SECONDS)
        else:
            return client
    client._native.connect()
    return client
