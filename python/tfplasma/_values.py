"""Stores Python values that are not tensors, as docs/protocol.md specifies."""

from __future__ import annotations

import io
import json
import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from tfplasma import _native, _tensors
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Buffer

_ALIGNMENT = 64


def _flat_bytes(array: Array) -> tuple[Array, str]:
    """Return the array's bytes and their order. Only an array with gaps is copied."""
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    return np.ravel(array, order).view(np.uint8), order


def _is_flat_memory(value: object) -> bool:
    return _tensors.is_plain_array(value) and not value.dtype.hasobject and value.itemsize > 0


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # NumPy itself keeps strided arrays and dates inside the pickle.
        if not _is_flat_memory(value):
            return NotImplemented
        data, order = _flat_bytes(value)
        return np.ndarray, (value.shape, value.dtype, pickle.PickleBuffer(data), 0, None, order)


def _takes_no_pickle(dtype: np.dtype[Any]) -> bool:
    return dtype.metadata is None and np.dtype(dtype.str) == dtype


def encode(value: Any) -> tuple[list[Buffer], bytes]:
    """Return the pieces of an object's data, and its metadata."""
    description: dict[str, Any]
    parts: list[Buffer]
    if type(value) is bytes:
        description, parts = {"kind": "bytes"}, [value]
    elif _is_flat_memory(value) and _takes_no_pickle(value.dtype):
        data, order = _flat_bytes(value)
        description = {
            "kind": "array",
            "dtype": value.dtype.str,
            "shape": value.shape,
            "order": order,
        }
        parts = [data]
    else:
        stream = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
        description, parts = {"kind": "pickle"}, [stream.getbuffer(), *(b.raw() for b in buffers)]

    description["sizes"] = sizes = [memoryview(part).nbytes for part in parts]
    pieces: list[Buffer] = [_native.GUARD_HEADER]
    for part, size in zip(parts, sizes, strict=True):
        pieces += [part, bytes(-size % _ALIGNMENT)]
    return pieces[:-1], _native.PYTHON_MAGIC + json.dumps(description).encode()


def decode(view: _native.ObjectView, allow_pickle: bool) -> Any:
    """Return the value of an object that any of our clients, or pyarrow 11, has put."""
    metadata = view.metadata()
    if not metadata.startswith(_native.PYTHON_MAGIC):
        return _tensors.decode(view)
    try:
        description = json.loads(metadata.removeprefix(_native.PYTHON_MAGIC))
        first, *others = _split(memoryview(view), description["sizes"])
        if description["kind"] == "bytes":
            return bytes(first)
        if description["kind"] == "array":
            dtype = np.dtype(description["dtype"])
            if dtype.hasobject:  # Its bytes would be taken for pointers.
                raise ValueError(dtype)
            return np.ndarray(description["shape"], dtype, first, order=description["order"])
        if description["kind"] != "pickle":
            raise ValueError(description["kind"])
    except (
        ValueError,
        TypeError,
        LookupError,
        OverflowError,
        RecursionError,
        SyntaxError,
    ) as error:
        raise ValueError(f"the object's description of its value is damaged: {error!r}") from None
    if not allow_pickle:
        raise ValueError("the object holds a pickle, and allow_pickle is False")
    return pickle.loads(first, buffers=others)


def _split(data: memoryview, sizes: list[int]) -> list[memoryview]:
    parts, start = [], len(_native.GUARD_HEADER)
    for size in sizes:
        if not 0 <= size <= len(data) - start:
            raise ValueError(f"a part of {size} bytes at {start}")
        parts.append(data[start : start + size])
        start += size + -size % _ALIGNMENT
    return parts
