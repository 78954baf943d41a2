"""A client's methods that make objects."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from tfplasma import _buffer, _tensors, _values
from tfplasma._buffer import PlasmaBuffer
from tfplasma._calls.base import Calls, ignore_context
from tfplasma._drafts import Drafts
from tfplasma._object_id import ObjectID, id_bytes
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Buffer


class Writing(Calls):
    _drafts: Drafts

    def put(
        self,
        value: Any,
        object_id: ObjectID | None = None,
        memcopy_threads: int = 6,
        serialization_context: object = None,
        *,
        pin: bool = False,
    ) -> ObjectID:
        """Store a copy of a value. Plain arrays, NumPy's scalars and bytes are not pickled.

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
        ignore_context(serialization_context)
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
        parts: list[Buffer] = [data if data.c_contiguous else data.tobytes()]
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


def _as_bytes(metadata: Buffer) -> bytes:
    return memoryview(metadata).tobytes()
