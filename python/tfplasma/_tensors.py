"""Converts between NumPy arrays and the store's tensors."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeGuard

import numpy as np
import numpy.typing as npt

from tfplasma import _native, _records

if TYPE_CHECKING:
    from typing_extensions import Buffer

Array: TypeAlias = npt.NDArray[Any]
Encoded: TypeAlias = tuple[int, tuple[int, ...], object]

_CODES = {name: code for code, name in _native.DTYPE_NAMES.items()}
_TEXT_KINDS = "OSUT"
_STRING = _CODES["string"]
_PYTHON_SCALARS = frozenset([bool, int, float, complex, bytes, str])
_MAX_RANK = 64  # NumPy refuses lists that nest more deeply.


@functools.lru_cache(maxsize=256)
def _numeric_code(dtype: np.dtype[Any]) -> int | None:
    return _CODES.get(dtype.name) if dtype.isnative else None


def has_code(dtype: np.dtype[Any]) -> bool:
    """Return whether a numeric tensor can have this dtype."""
    return _numeric_code(dtype) is not None


def numeric_code(dtype: np.dtype[Any]) -> int:
    """Return TensorFlow's number for a dtype, or raise TypeError if no numeric tensor has it."""
    code = _numeric_code(dtype)
    if code is None:
        raise TypeError(f"a tensor cannot have dtype {dtype}")
    return code


def code_of(dtype: npt.DTypeLike) -> int:
    """Return TensorFlow's number for a declared dtype. Text and object dtypes mean string."""
    dtype = np.dtype(dtype)
    return _STRING if dtype.kind in _TEXT_KINDS else numeric_code(dtype)


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    """Return the dtype that has TensorFlow's number, or raise TypeError if NumPy lacks it."""
    name = _native.DTYPE_NAMES[code]
    try:
        if name not in np.sctypeDict:
            importlib.import_module("ml_dtypes")  # Importing it teaches NumPy these dtypes.
        return np.dtype(name)
    except (ImportError, TypeError) as error:
        raise TypeError(f"NumPy has no {name}: pip install --upgrade ml_dtypes") from error


def numpy_c_api() -> object:
    """Return the capsule with NumPy's C functions, for the extension."""
    package = "core" if np.__version__.startswith("1.") else "_core"
    return importlib.import_module(f"numpy.{package}._multiarray_umath")._ARRAY_API


def is_plain_array(value: object) -> TypeGuard[Array]:
    """Return whether the value is an array, and not of a subclass such as a masked array."""
    return type(value) is np.ndarray or type(value) is np.memmap


def is_tensor(value: object) -> bool:
    """Return whether the value can be stored as a tensor and read back unchanged."""
    if not is_plain_array(value):
        return False
    dtype = value.dtype
    if dtype.kind == "O":
        return all(type(item) is bytes for item in value.flat)
    return _numeric_code(dtype if dtype.isnative else dtype.newbyteorder()) is not None


def _arrays_in(value: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the leaves of nested lists and tuples, but skip Python's numbers and strings."""
    if not isinstance(value, (list, tuple)):
        yield value
    elif depth < _MAX_RANK and not _PYTHON_SCALARS.issuperset(map(type, value)):
        for item in value:
            if type(item) not in _PYTHON_SCALARS:
                yield from _arrays_in(item, depth + 1)


def unmasked(value: Any) -> Any:
    """Return the value, or raise TypeError if converting it to one tensor would drop a mask."""
    for part in _arrays_in(value):
        if isinstance(part, np.ndarray) and not is_plain_array(part) and np.ma.is_masked(part):
            raise TypeError("a masked array would lose its mask: put its .data and its .mask")
    return value


def _refuse_changes(value: Any) -> None:
    """Raise TypeError if one dense array cannot hold the value as it is."""
    dtypes = set()
    for part in map(unmasked, _arrays_in(value)):
        if part is None or isinstance(part, Mapping) or _records.take_apart(part):
            raise TypeError(f"a {type(part).__name__} cannot be, or be part of, one dense tensor")
        if isinstance(value, tuple) and getattr(part, "ndim", 0) > 0:
            dtypes.add("string" if np.asarray(part).dtype.kind in _TEXT_KINDS else str(part.dtype))
    if len(dtypes) > 1:
        raise TypeError(f"a tuple of {' and '.join(sorted(dtypes))} cannot become one tensor")


def as_array(value: Any, code: int | None) -> Array:
    """Convert a value to an array.

    Args:
        value: An array, a scalar, or nested lists of them.
        code: TensorFlow's number for the declared dtype, or None. Python's own numbers are cast to
            it if that keeps their meaning, as from int to float32 but not from float to int32.

    Raises:
        TypeError: An array cannot hold the value as it is.
        ValueError: A number does not fit the declared type, or lists differ in length.
    """
    if type(value) is np.ndarray:
        return value
    if type(value) not in _PYTHON_SCALARS:
        _refuse_changes(value)
    array = np.asarray(value)
    if isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__"):
        return array
    if array.dtype.kind in _TEXT_KINDS or (code == _STRING and array.size == 0):
        # NumPy's fixed-width strings would drop trailing zero bytes.
        return np.array(value, dtype=object)
    if code is None or code == _STRING:
        return array
    wanted = numpy_dtype(code)
    whole = array.dtype.kind in "iu" and wanted.kind in "iu"
    if array.size == 0 or np.can_cast(array.dtype, wanted, "same_kind") or whole:
        if whole and not np.array_equal(array.astype(wanted), array):
            raise ValueError(f"{value!r:.100} does not fit {wanted}")
        return array.astype(wanted)
    return array


def encode(array: Array) -> Encoded:
    """Return an array's dtype number, shape and bytes, as `Client.put_tensors` takes them.

    Text becomes UTF-8. Raises TypeError if a tensor cannot hold the array's items.
    """
    if array.dtype.kind in _TEXT_KINDS:
        strings = [to_bytes(item) for item in array.ravel().tolist()]
        return _STRING, array.shape, _native.encode_strings(strings)
    if not array.dtype.isnative or not array.flags.c_contiguous:
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return numeric_code(array.dtype), array.shape, array


def to_bytes(item: object) -> bytes:
    """Return a str as UTF-8 and bytes as they are, or raise TypeError for anything else."""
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
    """Return one tensor of an object as an array.

    Args:
        view: The object's data.
        code: TensorFlow's number for the tensor's dtype.
        shape: The tensor's shape.
        contents: The tensor's offset in `view`. For a string tensor it is the strings themselves,
            and the result does not use `view`.
        order: "C" for row-major, or "F" for column-major.
    """
    if isinstance(contents, int):
        return np.ndarray(shape, numpy_dtype(code), view, contents, None, order)
    return array_of_strings(contents, shape)


def array_of_strings(strings: list[bytes], shape: Sequence[int]) -> Array:
    """Return a read-only array of these `bytes` objects."""
    array = np.array(strings, dtype=object).reshape(shape)
    array.flags.writeable = False
    return array


def decode_each(view: _native.ObjectView) -> list[Array]:
    """Return each of an object's tensors with its shape, or raise ValueError if it has none."""
    return [array_over(view, *tensor) for tensor in view.tensors()[1]]


def decode(view: _native.ObjectView) -> Array | list[Array]:
    """Return what `get` gives for an object that holds tensors.

    A lone tensor keeps its shape. A list of tensors becomes one flat vector if they all have one
    dtype, and otherwise a list of arrays.
    """
    is_list, tensors = view.tensors()
    if not is_list:
        return array_over(view, *tensors[0])
    code, _, contents, _ = tensors[0]
    if any(other != code for other, *_ in tensors):
        return [array_over(view, *tensor) for tensor in tensors]
    if code == _STRING:
        contents = [text for _, _, part, _ in tensors if isinstance(part, list) for text in part]
    return array_over(view, code, [sum(math.prod(shape) for _, shape, *_ in tensors)], contents)
