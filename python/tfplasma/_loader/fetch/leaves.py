"""Converts one value to an array, exactly or not at all."""

from __future__ import annotations

import datetime
import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfplasma import _tensors
from tfplasma._loader.batch import ARRAY, EMPTY, NUMBERS, Nest
from tfplasma._tensors import Array

LARGEST_EXACT = 2**53  # A float64 holds every integer up to this one.
PYTHON_NUMBERS = frozenset([bool, int, float, complex])
_NUMBERS = (*PYTHON_NUMBERS, np.number, np.bool_)
_LAYOUT_OF_TENSOR = operator.attrgetter("shape", "dtype", "is_cpu", "requires_grad", "layout")
_STRINGS = (str, bytes)
_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def scalar_types(values: list[Any]) -> set[type] | None:
    """Return the types in nested lists of only numbers, only strings or only times, or None."""
    types = _innermost_types(values)
    for family in (_NUMBERS, _STRINGS, _TIMES):
        if all(issubclass(cls, family) for cls in types):
            return types
    return None


def _innermost_types(values: list[Any]) -> set[type]:
    types = set(map(type, values))
    return set().union(*map(_innermost_types, values)) if types == {list} else types


def from_scalars(values: list[Any], types: set[type]) -> tuple[Nest, Array]:
    """Return the kind of leaf and the array for lists that have these `scalar_types`.

    Raises:
        ValueError: The lists differ in length, or no dtype holds all their numbers.
    """
    if not types:
        return EMPTY, np.array(values)
    if not issubclass(next(iter(types)), (*_STRINGS, *_TIMES)):
        return NUMBERS if types <= PYTHON_NUMBERS else ARRAY, _numbers(values, types)
    objects = np.array(values, object)  # NumPy's own strings would drop trailing zero bytes.
    if objects.size == 0 or list in set(map(type, objects.flat)):
        raise ValueError("its lists differ in length")
    if issubclass(next(iter(types)), _STRINGS):
        return ARRAY, objects
    return ARRAY, np.array(list(map(_time, objects.flat))).reshape(objects.shape)


def _numbers(values: list[Any], types: set[type]) -> Array:
    array = np.array(values)
    has_integers = any(issubclass(cls, (int, np.integer)) for cls in types)
    if array.dtype.kind == "O":
        raise ValueError("it has an integer of more than 64 bits")
    if array.dtype.kind == "f" and types <= {bool, int} and array.min() >= 0:
        return np.array(values, np.uint64)  # NumPy takes the small ones for signed.
    if has_integers and array.dtype.kind in "fc" and (large := abs(array) >= LARGEST_EXACT).any():
        for given, kept in zip(np.array(values, object)[large], array[large].tolist(), strict=True):
            if isinstance(given, (int, np.integer)) and int(given) != kept:
                raise ValueError(f"its integer {given} would be rounded to share their dtype")
    return array


def _time(value: Any) -> Any:
    """Return NumPy's form of a date or duration. A time with a zone becomes UTC."""
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return value.to_numpy()  # It is pandas', and finer than Python's own.
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value, "us")
    if not isinstance(value, datetime.datetime):
        return np.datetime64(value) if isinstance(value, datetime.date) else value
    if value != value:  # pandas' NaT is a datetime too.
        return np.datetime64("NaT", "us")
    if value.tzinfo is not None:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return np.datetime64(value, "us")


def from_value(value: Any) -> tuple[Nest, Array]:
    """Return the kind of leaf and the array for a value that is no container.

    Raises:
        TypeError: An array cannot hold the value as it is.
        ValueError: As for `from_scalars`.
    """
    if type(value) is np.ndarray:
        return ARRAY, value
    if (types := scalar_types([value])) is not None:
        kind, row = from_scalars([value], types)
        return kind, row[0, ...]
    return ARRAY, from_array_like(value)


def from_array_like(value: Any) -> Array:
    """Return NumPy's view of another library's array, or raise TypeError."""
    if is_torch_tensor(value):
        return _from_torch(value)
    array = _tensors.as_array(value, None)
    if array.dtype.kind == "O" and array.ndim == 0:
        raise TypeError(f"a {type(value).__name__} cannot become an array")
    return array


def is_torch_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def first_of_alike_tensors(values: Sequence[Any]) -> Array | None:
    """Return the first as an array, if all are plain tensors of PyTorch's with one layout."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    if type(values[0]) is not tensor or set(map(type, values)) != {tensor}:
        return None
    try:
        return values[0].numpy() if len(set(map(_LAYOUT_OF_TENSOR, values))) == 1 else None
    except (TypeError, RuntimeError):  # NumPy cannot view it as it is.
        return None


def _from_torch(tensor: Any) -> Array:
    torch, name = sys.modules["torch"], str(tensor.dtype).removeprefix("torch.")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("a sparse or nested PyTorch tensor cannot become an array")
    if name in np.sctypeDict and not name.startswith(("bfloat", "float8")):
        return np.asarray(tensor.numpy(force=True))
    import ml_dtypes

    if not hasattr(ml_dtypes, name):
        raise TypeError(f"NumPy has no dtype for {tensor.dtype}")
    bits = tensor.detach().view(torch.int16 if tensor.element_size() == 2 else torch.uint8)
    return np.asarray(bits.numpy(force=True).view(getattr(ml_dtypes, name)))


def standard(array: Array) -> Array:
    """Return an array as a reader gets it: in native byte order, with strings as objects."""
    if array.dtype.kind in "SUT":
        return array.astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def cast_exactly(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """Return Python's numbers in another dtype, or None if that would change one of them."""
    if array.size == 0:
        return np.empty(array.shape, dtype)
    is_whole = array.dtype.kind in "iu" and dtype.kind in "iu"
    if dtype.kind not in "iufc" or not (is_whole or np.can_cast(array.dtype, dtype, "same_kind")):
        return None
    with np.errstate(all="ignore"):
        cast = array.astype(dtype)
    # NumPy would compare an integer with a float as two floats.
    same = (cast.astype(object) == array.astype(object)) | (array != array)
    return cast if np.all(same) else None
