"""Pickles what a worker has made, for another process on this machine."""

from __future__ import annotations

import functools
import importlib
import io
import pickle
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfplasma import _tensors
from tfplasma._tensors import Array

UNPICKLABLE = (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError)

# The reader copies an array of up to this size, so that a label which it keeps does not hold the
# memory of its whole batch. Such arrays travel inside the pickle once there are many.
_SMALL_ARRAY, _MANY_ARRAYS, _MOST_ARRAYS = 32 << 10, 32, 4096
_NEXT_ARRAY = pickle.PickleBuffer(bytearray())  # It loads as the next of the arrays beside it.


def dumps(value: Any, arrays: list[Array] | None = None) -> bytes:
    """Return a pickle of the value, or raise one of UNPICKLABLE.

    A class goes by its name if it has one, so that the reader gets an instance of its own class.

    Args:
        value: Anything.
        arrays: An empty list, which gets the value's arrays and tensors in place of the pickle.
    """
    try:
        return _dump_with(_Pickler, value, arrays)
    except UNPICKLABLE:
        if arrays:
            arrays.clear()
        return _dump_with(_by_value_pickler(), value, arrays)


def loads(data: Any, arrays: Iterable[Array] = (), tensors: list[Any] | None = None) -> Any:
    """Undo `dumps`. Large arrays are used where they lie.

    Args:
        data: The pickle.
        arrays: What `dumps` has left out of it.
        tensors: An empty list, which gets the value's plain tensors. Even small ones are then used
            where they lie.
    """
    if tensors is None:
        return pickle.loads(data, buffers=arrays)
    return _TensorFinder(data, arrays, tensors).load()


class _TensorFinder(pickle.Unpickler):
    def __init__(self, data: Any, arrays: Iterable[Array], tensors: list[Any]) -> None:
        super().__init__(io.BytesIO(data), buffers=arrays)
        self._tensors = tensors

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if found is _tensor:
            return functools.partial(_found_tensor, self._tensors)
        return functools.partial(_found_retyped, self._tensors) if found is _retyped else found


def _found_tensor(tensors: list[Any], array: Array, axes: list[int] | None = None) -> Any:
    tensors.append(_tensor(array, axes, most_copied=-1))
    return tensors[-1]


def _found_retyped(tensors: list[Any], bits: Any, *rest: Any) -> Any:
    tensor = _retyped(bits, *rest)
    if tensors and tensors[-1] is bits:
        tensors[-1] = tensor
    return tensor


def _dump_with(cls: Any, value: Any, arrays: list[Array] | None) -> bytes:
    pickler = cls(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL, buffer_callback=_is_in_pickle)
    pickler.arrays = arrays
    pickler.dump(value)
    return file.getvalue()


def _is_in_pickle(buffer: pickle.PickleBuffer) -> bool:
    return buffer is not _NEXT_ARRAY


class _Pickler(pickle.Pickler):
    arrays: list[Array] | None

    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if cls is np.ndarray:
            return self._reduce_array(value, _array)
        if cls.__name__ == "Tensor" and cls.__module__ == "torch" and not vars(value):
            return self._reduce_tensor(value)
        return NotImplemented

    def _reduce_array(self, array: Array, rebuild: Any) -> Any:
        arrays = self.arrays
        if arrays is None or not _tensors.has_code(array.dtype):
            return NotImplemented
        if len(arrays) >= (_MANY_ARRAYS if array.nbytes <= _SMALL_ARRAY else _MOST_ARRAYS):
            return NotImplemented
        if array.flags.c_contiguous:
            arrays.append(array)
            return rebuild, (_NEXT_ARRAY,)
        return _reduce_transposed(array, rebuild, arrays)

    def _reduce_tensor(self, tensor: Any) -> Any:
        """PyTorch's own pickle has the whole storage, of which a tensor may be a small part."""
        try:
            array = tensor.numpy()
        except (TypeError, RuntimeError):
            return _reduce_unusual_tensor(tensor)
        reduced = self._reduce_array(array, _tensor)
        return (_tensor, (array,)) if reduced is NotImplemented else reduced


def _reduce_transposed(array: Array, rebuild: Any, arrays: list[Array]) -> Any:
    """Keep the order of the axes in memory, such as that of images with their channels last."""
    axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    arrays.append(array.transpose(axes))
    return rebuild, (_NEXT_ARRAY, np.argsort(axes).tolist())


def _reduce_unusual_tensor(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    is_dense = tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized
    if not is_dense or not tensor.is_cpu:
        return NotImplemented
    bits = tensor.detach().resolve_conj().resolve_neg()
    if tensor.element_size() <= 8:  # NumPy has every wider dtype.
        bits = bits.view(getattr(torch, f"int{8 * tensor.element_size()}"))
    return _retyped, (bits, tensor.dtype, tensor.requires_grad)


def _array(array: Array, axes: list[int] | None = None, most_copied: int = _SMALL_ARRAY) -> Array:
    if array.nbytes <= most_copied or not array.flags.writeable:
        array = array.copy("K")
    return array if axes is None else array.transpose(axes)


def _tensor(array: Array, axes: list[int] | None = None, most_copied: int = _SMALL_ARRAY) -> Any:
    torch = sys.modules.get("torch") or importlib.import_module("torch")
    return torch.from_numpy(_array(array, axes, most_copied))


def _retyped(bits: Any, dtype: Any, requires_grad: bool) -> Any:
    return bits.view(dtype).requires_grad_(requires_grad)


@functools.cache
def _by_value_pickler() -> type:
    """Return a pickler that also takes classes and functions that have no name."""
    import cloudpickle

    class ByValue(cloudpickle.Pickler, _Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            reduced = _Pickler.reducer_override(self, value)
            return super().reducer_override(value) if reduced is NotImplemented else reduced

    return ByValue
