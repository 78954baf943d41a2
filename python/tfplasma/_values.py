"""Stores Python values that are not tensors, as docs/protocol.md specifies."""

from __future__ import annotations

import ast
import contextlib
import io
import json
import pickle
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tfplasma import _native, _tensors
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from typing_extensions import Buffer

_ALIGNMENT = 64
_WORTH_A_COPY = 1024


def _flat_bytes(array: Array) -> tuple[Array, str]:
    """Return the array's bytes and their order, "C" or "F". It copies only a strided array."""
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    return np.ravel(array, order).view(np.uint8), order


def _is_flat_memory(value: object) -> bool:
    """Return whether the value is an array whose bytes are its whole contents: no pointers."""
    return _tensors.is_plain_array(value) and not value.dtype.hasobject and value.itemsize > 0


def _without_its_parent(value: Any) -> Any:
    """Return a copy of a PyTorch or Arrow slice, whose pickle would hold all of its parent.

    It returns None for any other value. A table's columns come here one array at a time.
    """
    torch, arrow = sys.modules.get("torch"), sys.modules.get("pyarrow")
    if torch and type(value) is torch.Tensor and value.layout == torch.strided and value.is_cpu:
        if value.untyped_storage().nbytes() > value.nbytes + _WORTH_A_COPY:
            return value.detach().clone().requires_grad_(value.requires_grad)
    elif arrow and isinstance(value, arrow.Array):
        with contextlib.suppress(arrow.ArrowException):  # Some types cannot be measured or copied.
            if value.get_total_buffer_size() > value.nbytes + _WORTH_A_COPY:
                return arrow.concat_arrays([value])
    return None


class _Pickler(pickle.Pickler):
    """Keeps arrays' bytes outside the pickle, so that a reader can view them with no copy."""

    def reducer_override(self, value: Any) -> Any:
        if (alone := _without_its_parent(value)) is not None:
            return alone.__reduce_ex__(5)
        # NumPy's own pickling would copy strided arrays and arrays of dates into the pickle.
        if not _is_flat_memory(value):
            return NotImplemented
        data, order = _flat_bytes(value)
        return np.ndarray, (value.shape, value.dtype, pickle.PickleBuffer(data), 0, None, order)


def _fits_in_a_string(dtype: np.dtype[Any]) -> bool:
    """Return whether `dtype.str` says all about the dtype. It omits fields and metadata."""
    return dtype.metadata is None and np.dtype(dtype.str) == dtype


def _describe_scalar(value: object) -> dict[str, Any] | None:
    """Return the description of a NumPy number or text, unless only a pickle keeps it as it is."""
    if not isinstance(value, np.generic):
        return None
    dtype = np.asarray(value).dtype
    if dtype.kind in "SU":
        name, is_exact = dtype.str, dtype.type is type(value) and np.asarray(value)[()] == value
    else:  # Two types may share a name, as longlong and int64 do.
        name = dtype.name
        is_exact = _tensors.has_code(dtype) and np.dtype(name).type is type(value)
    return {"kind": "scalar", "dtype": name, "shape": (), "order": "C"} if is_exact else None


def encode(value: Any) -> tuple[list[Buffer], bytes]:
    """Return the buffers that, end to end, are the object's data, and the object's metadata.

    Any value but bytes, a simple array or a NumPy scalar is pickled, and may raise pickle's errors.
    """
    description: dict[str, Any]
    parts: list[Buffer]
    if type(value) is bytes:
        description, parts = {"kind": "bytes"}, [value]
    elif _is_flat_memory(value) and _fits_in_a_string(value.dtype):
        data, order = _flat_bytes(value)
        description = {
            "kind": "array",
            "dtype": value.dtype.str,
            "shape": value.shape,
            "order": order,
        }
        parts = [data]
    elif scalar := _describe_scalar(value):
        description, parts = scalar, [np.asarray(value).tobytes()]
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
    """Return the value of an object that any of our clients, or pyarrow 11, has put.

    Arrays in the value view the store's memory, and keep `view` alive.

    Raises:
        ValueError: The object is damaged, or it holds a pickle and `allow_pickle` is false.
    """
    metadata = view.metadata()
    if not metadata.startswith(_native.PYTHON_MAGIC):
        return _tensors.decode(view)
    try:
        description = json.loads(metadata.removeprefix(_native.PYTHON_MAGIC))
        first, *others = _split(memoryview(view), description["sizes"])
        if description["kind"] == "bytes":
            return bytes(first)
        if description["kind"] in ("array", "scalar"):
            dtype = _parse_dtype(description["dtype"])
            if dtype.hasobject:  # NumPy would use the stored bytes as pointers.
                raise ValueError(dtype)
            array = np.ndarray(description["shape"], dtype, first, order=description["order"])
            return array[()] if description["kind"] == "scalar" else array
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


def _parse_dtype(text: Any) -> np.dtype[Any]:
    """Return the dtype for a name, a `dtype.str`, or the list of fields in a .npy header."""
    for code, name in _native.DTYPE_NAMES.items():
        if name == text:  # A scalar's dtype may be one that NumPy learns only from ml_dtypes.
            return _tensors.numpy_dtype(code)
    has_fields = isinstance(text, str) and text.startswith("[")
    dtype: np.dtype[Any] = (
        np.lib.format.descr_to_dtype(ast.literal_eval(text)) if has_fields else np.dtype(text)
    )
    return dtype


def _split(data: memoryview, sizes: list[int]) -> list[memoryview]:
    """Return the parts of an object's data, each of which starts at a multiple of 64 bytes."""
    parts, start = [], len(_native.GUARD_HEADER)
    for size in sizes:
        if not 0 <= size <= len(data) - start:
            raise ValueError(f"a part of {size} bytes at {start}")
        parts.append(data[start : start + size])
        start += size + -size % _ALIGNMENT
    return parts
