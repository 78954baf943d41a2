"""Converts between NumPy arrays and the store's tensors."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeGuard

import numpy as np
import numpy.typing as npt

from tfplasma import _native

if TYPE_CHECKING:
    from typing_extensions import Buffer

Array: TypeAlias = npt.NDArray[Any]
Encoded: TypeAlias = tuple[int, tuple[int, ...], object]

_CODES = {name: code for code, name in _native.DTYPE_NAMES.items()}
_TEXT_KINDS = "OSUT"
_STRING = _CODES["string"]


@functools.lru_cache(maxsize=256)
def _numeric_code(dtype: np.dtype[Any]) -> int | None:
    return _CODES.get(dtype.name) if dtype.isnative else None


def numeric_code(dtype: np.dtype[Any]) -> int:
    code = _numeric_code(dtype)
    if code is None:
        raise TypeError(f"a tensor cannot have dtype {dtype}")
    return code


def code_of(dtype: npt.DTypeLike) -> int:
    """Return the number of a declared dtype. Text and objects mean strings."""
    dtype = np.dtype(dtype)
    return _STRING if dtype.kind in _TEXT_KINDS else numeric_code(dtype)


@functools.cache
def _numpy_dtype(code: int) -> np.dtype[Any]:
    name = _native.DTYPE_NAMES[code]
    try:
        if name not in np.sctypeDict:
            importlib.import_module("ml_dtypes")  # It adds its names to NumPy's.
        return np.dtype(name)
    except (ImportError, TypeError) as error:
        raise TypeError(f"NumPy has no {name}: pip install --upgrade ml_dtypes") from error


def is_plain_array(value: object) -> TypeGuard[Array]:
    """Return whether the value is an array, and not of a subclass that adds meaning."""
    return type(value) is np.ndarray or type(value) is np.memmap


def is_tensor(value: object) -> bool:
    """Return whether the value would come back equal from a tensor."""
    if not is_plain_array(value):
        return False
    dtype = value.dtype
    if dtype.kind == "O":
        return all(type(item) is bytes for item in value.flat)
    return _numeric_code(dtype if dtype.isnative else dtype.newbyteorder()) is not None


def as_array(value: Any, code: int | None) -> Array:
    """Convert a value. Python's numbers take the declared type if it is of their kind."""
    array = np.asarray(value)
    if isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__"):
        return array
    if array.dtype.kind in _TEXT_KINDS or (code == _STRING and array.size == 0):
        return np.array(value, dtype=object)  # Fixed widths would drop trailing zeros.
    if code is None or code == _STRING:
        return array
    wanted = _numpy_dtype(code)
    whole = array.dtype.kind in "iu" and wanted.kind in "iu"
    if array.size == 0 or np.can_cast(array.dtype, wanted, "same_kind") or whole:
        if whole and not np.array_equal(array.astype(wanted), array):
            raise ValueError(f"{value!r:.100} does not fit {wanted}")
        return array.astype(wanted)
    return array


def encode(array: Array) -> Encoded:
    """Return what `Client.put_tensors` takes. Text becomes UTF-8."""
    if array.dtype.kind in _TEXT_KINDS:
        strings = [to_bytes(item) for item in array.ravel().tolist()]
        return _STRING, array.shape, _native.encode_strings(strings)
    if not array.dtype.isnative or not array.flags.c_contiguous:
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return numeric_code(array.dtype), array.shape, array


def to_bytes(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    raise TypeError(f"a tensor of objects may hold only bytes and str, not {type(item).__name__}")


def array_over(
    view: Buffer | None,
    code: int,
    shape: Sequence[int],
    contents: int | list[bytes],
    order: Literal["C", "F"] = "C",
) -> Array:
    """Return one tensor of `view`, given its offset, or a copy of its strings."""
    if isinstance(contents, int):
        return np.ndarray(shape, _numpy_dtype(code), view, contents, None, order)
    strings = np.array(contents, dtype=object).reshape(shape)
    strings.flags.writeable = False
    return strings


def decode_each(view: _native.ObjectView) -> list[Array]:
    return [array_over(view, *tensor) for tensor in view.tensors()[1]]


def decode(view: _native.ObjectView) -> Array | list[Array]:
    """Return a lone tensor with its shape, and a list as one flat vector if it has one dtype."""
    is_list, tensors = view.tensors()
    if not is_list:
        return array_over(view, *tensors[0])
    code, _, contents, _ = tensors[0]
    if any(other != code for other, *_ in tensors):
        return [array_over(view, *tensor) for tensor in tensors]
    if code == _STRING:
        contents = [text for _, _, part, _ in tensors if isinstance(part, list) for text in part]
    return array_over(view, code, [sum(math.prod(shape) for _, shape, *_ in tensors)], contents)
