"""The client of a store."""

from __future__ import annotations

import builtins
import operator
import os
import socket
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from tfplasma import _buffer, _elements, _native, _notifications, _tensors, _values
from tfplasma._buffer import PlasmaBuffer
from tfplasma._drafts import Drafts
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._private_store import default_socket
from tfplasma._queues import Barrier, MapStagingArea, Service, StagingArea, latest
from tfplasma._queues.base import Shape, add_groups, declare
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Buffer

_DEFAULT_RETRIES = 80
_RETRY_SECONDS = 0.1
_NANOSECONDS = 10**9


class ObjectNotAvailable:
    """`get` returns this class, not an instance, for an object that did not arrive in time."""


class PlasmaClient:
    """A connection to a store, made by `connect`.

    It is thread-safe, and a forked child may go on using it. It can be pickled, and connects again
    where it is unpickled. The arrays that it returns stay valid as long as they live, whatever
    becomes of the object, the client or the store.

    Besides the errors that it lists, a method raises `ConnectionError` if the store has gone or the
    client is disconnected, and `TypeError` if an id is not an `ObjectID`.
    """

    def __init__(self, path: str, allow_pickle: bool) -> None:
        self._path = path
        self._allow_pickle = allow_pickle
        self._native = _native.Client(os.fsencode(path))
        self._drafts = Drafts(self._native)
        self._subscription: _notifications.Subscription | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PlasmaClient, (os.path.abspath(self._anchored_path()), self._allow_pickle)

    def _anchored_path(self) -> str:
        return os.fsdecode(self._native.socket())

    @property
    def store_socket_name(self) -> str:
        """The path of the store's socket."""
        return self._path

    def store_capacity(self) -> int:
        """Return the most bytes of data and metadata that the store can hold."""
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
        """Store a copy of a value. Plain arrays and bytes are stored without pickling.

        Args:
            value: An array, bytes, or anything that can be pickled.
            object_id: The id to store it under. The default is a random one.
            memcopy_threads: Ignored. Plasma had it.
            serialization_context: Ignored, with a warning. Plasma had it.
            pin: Keep the object from eviction, as `pin` does.

        Returns:
            The object's id.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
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
        """Store a copy of a buffer's bytes as they are, for `get_buffers` to read.

        Args:
            value: Anything that supports the buffer protocol.
            object_id: The id to store it under. The default is a random one.
            metadata: Bytes to store beside the data.
            memcopy_threads: Ignored. Plasma had it.
            pin: Keep the object from eviction, as `pin` does.

        Returns:
            The object's id.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
        """
        data = memoryview(value)
        object_id = object_id or ObjectID.from_random()
        parts: builtins.list[Buffer] = [data if data.c_contiguous else data.tobytes()]
        self._native.put(id_bytes(object_id), parts, _as_bytes(metadata), bool(pin))
        return object_id

    def create_and_seal(
        self, object_id: ObjectID, data: Buffer, metadata: Buffer = b"", *, pin: bool = False
    ) -> None:
        """Store a copy of a buffer's bytes, as `put_raw_buffer` does, under a given id.

        Args:
            object_id: The id to store it under.
            data: Anything that supports the buffer protocol.
            metadata: Bytes to store beside the data.
            pin: Keep the object from eviction, as `pin` does.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
        """
        id_bytes(object_id)  # Raise for None, which put_raw_buffer would take as "any id".
        self.put_raw_buffer(data, object_id, metadata, pin=pin)

    def put_arrays(
        self,
        arrays: Iterable[npt.ArrayLike],
        object_id: ObjectID | None = None,
        *,
        pin: bool = False,
    ) -> ObjectID:
        """Store a copy of several tensors in one object, as the op `tensor_to_plasma` does.

        Args:
            arrays: One or more arrays, or values that convert to arrays.
            object_id: The id to store it under. The default is a random one.
            pin: Keep the object from eviction, as `pin` does.

        Returns:
            The object's id.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
            TypeError: An array is masked, or has a dtype that a tensor cannot have.
            ValueError: There are no arrays.
        """
        tensors = [_tensors.encode(np.asarray(_tensors.unmasked(a))) for a in arrays]
        object_id = object_id or ObjectID.from_random()
        self._native.put_tensors(id_bytes(object_id), tensors, True, bool(pin))
        return object_id

    def create(self, object_id: ObjectID, data_size: int, metadata: Buffer = b"") -> PlasmaBuffer:
        """Make an unsealed object, for the caller to fill in place and then `seal`.

        Dropping the buffer before `seal` aborts the object, though `seal` still works until the
        store evicts it.

        Args:
            object_id: The new object's id.
            data_size: The size of its data, in bytes.
            metadata: Bytes to store beside the data.

        Returns:
            A writable buffer in the store, whose contents start out arbitrary.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
            ValueError: The size is negative.
        """
        view = self._native.create(id_bytes(object_id), int(data_size), _as_bytes(metadata))
        buffer = _buffer.wrap(view)
        self._drafts.add(object_id, view, buffer)
        return buffer

    def create_array(
        self, object_id: ObjectID, shape: int | Iterable[int], dtype: npt.DTypeLike
    ) -> Array:
        """Make an unsealed object that holds one tensor, as `create` does for bytes.

        Args:
            object_id: The new object's id.
            shape: The tensor's shape.
            dtype: The tensor's dtype, which must be numeric or bool.

        Returns:
            A writable array in the store, whose contents start out arbitrary.

        Raises:
            PlasmaObjectExists: The id is taken.
            PlasmaStoreFull: The object does not fit.
            TypeError: A tensor cannot have this dtype.
            ValueError: The shape is negative or too large.
        """
        code = _tensors.numeric_code(np.dtype(dtype))
        dimensions = [
            operator.index(n) for n in (shape if isinstance(shape, Iterable) else [shape])
        ]
        view, offset = self._native.create_tensor(id_bytes(object_id), code, dimensions)
        array = _tensors.array_over(view, code, dimensions, offset)
        self._drafts.add(object_id, view, array)
        return array

    def seal(self, object_id: ObjectID, *, pin: bool = False) -> None:
        """Publish an object that this client created. Its buffer or array becomes read-only.

        Args:
            object_id: The id that was given to `create` or `create_array`.
            pin: Keep the object from eviction, as `pin` does.

        Raises:
            PlasmaObjectNotFound: This client is not writing such an object.
            PlasmaObjectExists: The buffer was dropped, and another object has taken the id.
        """
        self._drafts.seal(object_id, bool(pin))

    def abort(self, object_id: ObjectID) -> None:
        """Discard an unsealed object that this client created, and free its id.

        Args:
            object_id: The id that was given to `create` or `create_array`.

        Raises:
            PlasmaObjectNotFound: This client is not writing such an object.
        """
        self._drafts.abort(object_id)

    def get(
        self,
        object_ids: ObjectID | Sequence[ObjectID],
        timeout_ms: int = -1,
        serialization_context: object = None,
        *,
        allow_pickle: bool | None = None,
    ) -> Any:
        """Wait for objects to be sealed, and return their values.

        Arrays in the values are read-only views of the store, not copies. An object with a list of
        tensors gives one flat vector, or a list if their dtypes differ. Use `get_arrays` to get
        each tensor with its shape.

        Args:
            object_ids: One id, or a sequence of them.
            timeout_ms: How long to wait; -1 is for ever.
            serialization_context: Ignored, with a warning. Plasma had it.
            allow_pickle: Whether to load pickles. The default is what `connect` was given.

        Returns:
            The value for one id, or a list of values for a sequence. `ObjectNotAvailable` stands
            for an object that did not arrive in time.

        Raises:
            ValueError: An object holds raw bytes, a pickle that is not allowed, or damaged data.
            PlasmaStoreFull: A store with an external store has no room to bring an object back.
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
        """Wait for objects to be sealed, and return their bytes without copying them.

        Args:
            object_ids: The objects' ids.
            timeout_ms: How long to wait; -1 is for ever.
            with_meta: Return a pair for each object: its metadata as bytes, and its buffer.

        Returns:
            A read-only buffer for each id. An object that did not arrive in time gives None, or
            (None, None) with `with_meta`.

        Raises:
            PlasmaStoreFull: A store with an external store has no room to bring an object back.
        """
        views = self._views(object_ids, timeout_ms)
        if with_meta:
            return [(v.metadata(), _buffer.wrap(v)) if v else (None, None) for v in views]
        return [_buffer.wrap(view) if view else None for view in views]

    def get_metadata(
        self, object_ids: Iterable[ObjectID], timeout_ms: int = -1
    ) -> builtins.list[PlasmaBuffer | None]:
        """Wait for objects to be sealed, and return their metadata.

        Args:
            object_ids: The objects' ids.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            For each id, a buffer with a copy of the metadata, or None if the object did not arrive
            in time.

        Raises:
            PlasmaStoreFull: A store with an external store has no room to bring an object back.
        """
        return [
            _buffer.wrap(v.metadata()) if v else None for v in self._views(object_ids, timeout_ms)
        ]

    def _views(
        self, object_ids: Iterable[ObjectID], timeout_ms: int
    ) -> builtins.list[_native.ObjectView | None]:
        return self._native.get_each([id_bytes(i) for i in object_ids], int(timeout_ms))

    def get_arrays(self, object_id: ObjectID, timeout_ms: int = -1) -> builtins.list[Array]:
        """Wait for an object to be sealed, and return its tensors.

        Args:
            object_id: The object's id.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            A read-only array for each tensor, with its shape. Only strings are copied.

        Raises:
            TimeoutError: The object did not arrive in time. The message says why it is missing.
            ValueError: The object does not hold tensors.
            PlasmaStoreFull: A store with an external store has no room to bring an object back.
        """
        return _tensors.decode_each(self._native.get(id_bytes(object_id), int(timeout_ms)))

    def contains(self, object_id: ObjectID) -> bool:
        """Check for an object without waiting.

        Args:
            object_id: The id to look for.

        Returns:
            Whether a sealed object has this id.
        """
        return self._native.contains(id_bytes(object_id))

    def delete(self, object_ids: Iterable[ObjectID | None]) -> None:
        """Delete objects, pinned or not.

        An object that some client still views goes when its last view does. Until then it can be
        read, and its id stays taken.

        Args:
            object_ids: The objects' ids. Unknown ids and None are ignored.
        """
        self._native.delete([id_bytes(i) for i in object_ids if i is not None])

    def pin(self, object_id: ObjectID) -> None:
        """Keep an object from eviction until `unpin` or `delete`, even after this client has gone.

        Args:
            object_id: The id of a sealed object.

        Raises:
            PlasmaObjectNotFound: No sealed object has this id.
        """
        self._native.set_pinned(id_bytes(object_id), True)

    def unpin(self, object_id: ObjectID) -> None:
        """Let an object be evicted again.

        Args:
            object_id: The id of a sealed object.

        Raises:
            PlasmaObjectNotFound: No sealed object has this id.
        """
        self._native.set_pinned(id_bytes(object_id), False)

    def list(self) -> dict[ObjectID, dict[str, Any]]:
        """Describe every object in the store, sealed or not.

        Returns:
            A dict for each id. `data_size` and `metadata_size` are in bytes. `state` is "created"
            or "sealed". `create_time` is in seconds since 1970, and `construct_duration` is the
            seconds from then until the seal, or -1. `holders` has the process id of each connection
            that holds the object, and `ref_count` is their number. `pinned` and `pending_delete`
            are flags; the latter means that the object was deleted while held.
        """
        listing = {}
        for (
            raw_id,
            size,
            metadata_size,
            created,
            sealed_at,
            sealed,
            pinned,
            pending_delete,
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
                "pending_delete": pending_delete,
                "holders": holders,
            }
        return listing

    def staging_area(
        self,
        name: str,
        dtypes: Sequence[Any] | Mapping[str, Any] | None = None,
        shapes: Sequence[Any] | Mapping[str, Any] | None = None,
        names: Sequence[str] | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
        producers: int = 0,
        *,
        groups: Iterable[str] = (),
    ) -> StagingArea:
        """Open the staging area with this name, and create it if there is none.

        A limit of 0 means none. If clients give different limits, the store keeps the first that is
        not 0.

        Args:
            name: The name by which all the store's clients reach the area.
            dtypes: One for each array, in a list or nested as the elements are. By default the
                first put sets them.
            shapes: The arrays' shapes, in the same form. A dimension of None may vary.
            names: Makes each element a dict with these keys.
            capacity: The most elements that the area holds.
            memory_limit: The most bytes that the area holds.
            producers: How many producers must finish for the area to close.
            groups: Reader groups that each get every element from now on. See `StagingArea.group`.

        Returns:
            The area, a first-in, first-out queue of elements.

        Raises:
            TypeError: A tensor cannot have one of the dtypes.
            ValueError: The arguments disagree with each other, or with the existing area.
        """
        area = StagingArea(
            self._native, name, declare(dtypes, shapes, names), capacity, memory_limit, producers
        )
        if groups:
            add_groups(self._native, name, groups)
        return area

    def map_staging_area(
        self,
        name: str,
        dtypes: Sequence[Any] | None = None,
        shapes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> MapStagingArea:
        """Open the map staging area with this name, and create it if there is none.

        The arguments are those of `staging_area`, but they cannot nest, a new area needs `dtypes`,
        and `capacity` counts complete keys.

        Returns:
            The area, which holds elements by key.

        Raises:
            ValueError: The arguments disagree with each other, or with the existing area.
        """
        return MapStagingArea(self._native, name, dtypes, shapes, names, capacity, memory_limit)

    def barrier(
        self,
        name: str,
        dtypes: Sequence[npt.DTypeLike] | None = None,
        shapes: Sequence[Shape] | None = None,
        producers: int = 0,
    ) -> Barrier:
        """Open the barrier with this name, and create it if there is none.

        Args:
            name: The name by which all the store's clients reach the barrier.
            dtypes: The dtype of each component. They may be left out once a client has given them.
            shapes: The full shape of each component for one key. The default is scalars.
            producers: How many producers must finish for the barrier to close.

        Returns:
            The barrier, which hands over each key once it has all its components.

        Raises:
            TypeError: A tensor cannot have one of the dtypes.
            ValueError: The arguments disagree with each other, or with the existing barrier.
        """
        if dtypes is not None and any(_elements.declared_leaves(dtypes, None)[0]):
            raise ValueError("a barrier's components do not nest: give a list of dtypes")
        if shapes is None and dtypes is not None:
            shapes = [()] * len(dtypes)
        return Barrier(self._native, name, declare(dtypes, shapes, None), 0, 0, producers)

    def service(self, name: str, capacity: int = 0) -> Service:
        """Open the service with this name, and create it if there is none.

        Args:
            name: The name by which its callers and servers meet.
            capacity: The most calls that can be under way, after which callers wait. The store
                keeps the first that is not 0, and the default is 1,024.

        Returns:
            The service, through which to call or to serve.

        Raises:
            ValueError: The name is empty, or another kind of queue has it.
        """
        return Service(self._native, name, capacity)

    def publish(self, name: str, value: Any) -> int:
        """Make a copy of a value the latest under a name. It never waits for a reader.

        Args:
            name: The name by which readers find it.
            value: An array, or lists, tuples and dicts of them, as in a staging area's element.

        Returns:
            Its version. Versions count from 1.

        Raises:
            TypeError: A tensor cannot hold a part of the value.
            PlasmaStoreFull: The store has no room beside the current version.
        """
        return latest.publish(self._native, name, value)

    def latest(self, name: str, after: int = 0, timeout_ms: int = -1) -> tuple[int, Any]:
        """Wait until the value under a name has a version above `after`, and read its newest one.

        Args:
            name: The name that it was published under.
            after: With 0, any version will do.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            The version, and the value, whole, with read-only arrays that stay as they are.

        Raises:
            TimeoutError: The time ran out.
        """
        return latest.read(self._native, name, after, timeout_ms)

    def delete_latest(self, name: str) -> None:
        """Remove the value under a name, whose versions then count from 1 again."""
        latest.delete(self._native, name)

    def publish_weights(self, name: str, model: Any) -> int:
        """Publish a built Keras model's weights under a name, and return their version."""
        weights = [np.asarray(weight) for weight in model.get_weights()]
        if not weights:
            raise ValueError("the model has no weights: build it, or call it once")
        return self.publish(name, weights)

    def load_weights(self, name: str, model: Any, after: int = 0, timeout_ms: int = -1) -> int:
        """Give a Keras model the weights that `latest` reads, and return their version.

        It raises as `latest` does, and ValueError if the weights do not fit the model.
        """
        version, weights = self.latest(name, after, timeout_ms)
        # The model may keep what it is given, which would hold this version in the store.
        model.set_weights([np.array(weight) for weight in weights])
        return version

    def hash(self, object_id: ObjectID) -> bytes:
        """Compute Plasma's digest of an object's data and metadata.

        Args:
            object_id: The id of a sealed object.

        Returns:
            The digest, which has eight bytes.

        Raises:
            PlasmaObjectNotFound: No sealed object has this id.
        """
        return self._native.hash(id_bytes(object_id))

    def evict(self, num_bytes: int) -> int:
        """Evict the least recently used objects that are neither held nor pinned.

        Args:
            num_bytes: Stop once this many bytes are freed.

        Returns:
            How many bytes were freed, which may be more or fewer.
        """
        return self._native.evict(int(num_bytes))

    def set_client_options(self, client_name: str, limit_output_memory: int) -> None:
        """Reserve part of the store, a quota, for the objects that this client creates from now on.

        Other clients cannot evict those objects. This client evicts its own oldest ones to stay
        within the quota.

        Args:
            client_name: Ignored. Plasma had it.
            limit_output_memory: The size of the quota, in bytes.

        Raises:
            PlasmaStoreFull: The client already has a quota, or the store cannot spare that much.
            ValueError: The size is negative.
        """
        self._native.set_quota(int(limit_output_memory))

    def debug_string(self) -> str:
        """Return a summary of the store for people to read."""
        return self._native.debug_string().decode()

    def to_capsule(self) -> object:
        """Return a capsule named "tfplasma.Client" that points to the C++ client."""
        return self._native.capsule()

    def subscribe(self) -> None:
        """Start to receive notifications, which `get_next_notification` reads.

        There is one for each object that is sealed now, and then one for each seal and removal. A
        second call does nothing while the subscription lasts.
        """
        self._native.connect()
        if self._subscription is None or self._subscription.closed:
            self._subscription = _notifications.Subscription(self._anchored_path())

    def get_next_notification(self) -> tuple[ObjectID, int, int]:
        """Wait for the next notification.

        Returns:
            An object's id, data size and metadata size. Both sizes are -1 if it was removed.

        Raises:
            ValueError: This process has not called `subscribe`.
        """
        return self._subscribed().next()

    def get_notification_socket(self) -> socket.socket:
        """Give direct access to the notifications, for example to poll for them.

        Returns:
            A duplicate of the subscription's socket. Each message on it is an int64 size, and then
            that many bytes for `decode_notifications`.

        Raises:
            ValueError: This process has not called `subscribe`.
        """
        return self._subscribed().socket.dup()

    def decode_notifications(
        self, buf: Buffer
    ) -> tuple[builtins.list[ObjectID], builtins.list[int], builtins.list[int]]:
        """Decode one message from `get_notification_socket`.

        Args:
            buf: The message, without the size that precedes it.

        Returns:
            Three lists: the ids, the data sizes and the metadata sizes. Both sizes are -1 for an
            object that was removed.

        Raises:
            ValueError: The bytes are not such a message.
        """
        found = _notifications.decode(buf)
        return [n[0] for n in found], [n[1] for n in found], [n[2] for n in found]

    def _subscribed(self) -> _notifications.Subscription:
        if self._subscription is None or self._subscription.closed:
            raise ValueError("this process has no subscription: call subscribe() first")
        return self._subscription

    def disconnect(self) -> None:
        """End this client's waits and subscription, and abort its unsealed objects.

        Arrays and buffers that it has returned stay valid. Later calls raise `ConnectionError`.
        """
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
    """Connect to a store.

    Args:
        store_socket_name: The path of the store's socket. The default is $TFPLASMA_SOCKET, or if
            that is unset a private store that is started for this process.
        *arguments: Plasma's positional arguments: either `num_retries`, or `manager_socket_name`,
            `release_delay` and `num_retries`.
        num_retries: How many more times to try, 100 ms apart, if the store is not there yet. A
            negative number means 80.
        allow_pickle: Whether `get` loads pickles, which can run any code.
        manager_socket_name: Ignored. Early versions of Plasma had it.
        release_delay: Ignored. Early versions of Plasma had it.

    Returns:
        The connected client.

    Raises:
        ConnectionError: No store answered.
        TypeError: There are too many positional arguments.
        ValueError: The path cannot be that of a socket.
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
