"""A client's methods that read objects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from tfplasma import _buffer, _native, _tensors, _values
from tfplasma._buffer import PlasmaBuffer
from tfplasma._calls.base import Calls, ignore_context
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._tensors import Array


class ObjectNotAvailable:
    """`get` returns this class, not an instance, for an object that did not arrive in time."""


# Users have pickles that name it there.
ObjectNotAvailable.__module__ = "tfplasma._client"


class Reading(Calls):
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
            PlasmaObjectNotFound: A cache has evicted an object, and there is no timeout. With a
                timeout it counts as one that did not arrive, at once.
            PlasmaStoreFull: There is no room to bring a spilled object back.
        """
        ignore_context(serialization_context)
        if isinstance(object_ids, ObjectID):
            return self.get([object_ids], timeout_ms, allow_pickle=allow_pickle)[0]
        allow_pickle = self._allow_pickle if allow_pickle is None else allow_pickle
        return [
            ObjectNotAvailable if view is None else _values.decode(view, allow_pickle)
            for view in self._views(object_ids, timeout_ms)
        ]

    def get_buffers(
        self, object_ids: Iterable[ObjectID], timeout_ms: int = -1, with_meta: bool = False
    ) -> list[Any]:
        """Wait for objects to be sealed, and return their bytes without copying them.

        Args:
            object_ids: The objects' ids.
            timeout_ms: How long to wait; -1 is for ever.
            with_meta: Return a pair for each object: its metadata as bytes, and its buffer.

        Returns:
            A read-only buffer for each id. An object that did not arrive in time gives None, or
            (None, None) with `with_meta`.

        Raises:
            PlasmaObjectNotFound: A cache has evicted an object, and there is no timeout. With a
                timeout it counts as one that did not arrive, at once.
            PlasmaStoreFull: There is no room to bring a spilled object back.
        """
        views = self._views(object_ids, timeout_ms)
        if with_meta:
            return [(v.metadata(), _buffer.wrap(v)) if v else (None, None) for v in views]
        return [_buffer.wrap(view) if view else None for view in views]

    def get_metadata(
        self, object_ids: Iterable[ObjectID], timeout_ms: int = -1
    ) -> list[PlasmaBuffer | None]:
        """Wait for objects to be sealed, and return their metadata.

        Args:
            object_ids: The objects' ids.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            For each id, a buffer with a copy of the metadata, or None if the object did not arrive
            in time.

        Raises:
            PlasmaObjectNotFound: A cache has evicted an object, and there is no timeout. With a
                timeout it counts as one that did not arrive, at once.
            PlasmaStoreFull: There is no room to bring a spilled object back.
        """
        return [
            _buffer.wrap(v.metadata()) if v else None for v in self._views(object_ids, timeout_ms)
        ]

    def _views(
        self, object_ids: Iterable[ObjectID], timeout_ms: int
    ) -> list[_native.ObjectView | None]:
        return self._native.get_each([id_bytes(i) for i in object_ids], int(timeout_ms))

    def get_arrays(self, object_id: ObjectID, timeout_ms: int = -1) -> list[Array]:
        """Wait for an object to be sealed, and return its tensors.

        Args:
            object_id: The object's id.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            A read-only array for each tensor, with its shape. Only strings are copied.

        Raises:
            TimeoutError: The object did not arrive in time. The message says why it is missing.
            ValueError: The object does not hold tensors.
            PlasmaObjectNotFound: A cache has evicted the object.
            PlasmaStoreFull: There is no room to bring a spilled object back.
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
