"""Sends a recipe to other processes in a file in memory, which holds its large arrays once."""

from __future__ import annotations

import functools
import mmap
import os
import pickle
import struct
import sys
import types
from typing import Any

import cloudpickle
import numpy as np

from tfplasma import _native

_ALIGNMENT = 64
_SMALL_BUFFER = 4096  # A buffer of less than a page gains nothing from being mapped.
_TRAILER = struct.Struct("<Q")  # The file ends with where its list of buffers starts.
_CACHED_FUNCTION: Any = type(functools.cache(int))  # cloudpickle sends these only by name.


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.memmap and (reduced := _reduce_memmap(value)):
            return reduced
        if type(value) is _CACHED_FUNCTION and not _is_found_by_name(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        torch = sys.modules.get("torch")
        if torch is not None and type(value) is torch.Tensor:
            try:  # PyTorch itself would copy the whole storage under every slice.
                return torch.from_numpy, (value.numpy(),)
            except (TypeError, RuntimeError):
                pass  # NumPy cannot view this tensor.
        if isinstance(value, (type, types.FunctionType)) and not _is_importable(value.__module__):
            # It was loaded from a path, so a worker could not find it by its name.
            cloudpickle.register_pickle_by_value(module := sys.modules[value.__module__])
            try:
                return super().reducer_override(value)
            finally:
                cloudpickle.unregister_pickle_by_value(module)
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_found_by_name(module_name: str) -> bool:
    return module_name != "__main__" and _is_importable(module_name)


def _is_importable(module_name: str) -> bool:
    """Return False for a module from a file that no import statement would find."""
    if module_name == "__main__" or not hasattr(sys.modules.get(module_name), "__file__"):
        return True
    package = module_name.partition(".")[0]
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
    return any(finder.find_spec(package, None) for finder in finders)


def _reduce_memmap(array: np.memmap[Any, Any]) -> tuple[Any, ...] | None:
    """Refer to a mapped file by its name, since it may be far larger than memory."""
    whole: Any = array
    while isinstance(whole.base, np.memmap):
        whole = whole.base
    is_shared = isinstance(whole.base, mmap.mmap) and whole.mode != "c"
    if not is_shared or not whole.filename or not os.path.exists(whole.filename):
        return None
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return _map_file, (whole.filename, array.shape, array.dtype, offset, array.strides)


def _map_file(path: str, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    with open(path, "rb") as file:
        return np.ndarray(shape, dtype, _map_privately(file.fileno()), offset, strides)


def _map_privately(descriptor: int) -> mmap.mmap:
    """Map a whole file, so that a write changes only this process's view of it."""
    no_reserve = 0x4000  # Without it, Linux refuses to map a file that is larger than its memory.
    return mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE | no_reserve)


def pack(value: Any) -> int:
    """Return the descriptor of a new file that holds the value. The caller closes it.

    Raises:
        TypeError: The value cannot be pickled.
    """
    buffers: list[memoryview] = []

    def keep_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALL_BUFFER:
            return True
        buffers.append(buffer.raw())
        return False

    with open(_native.memory_file("tfplasma-source"), "wb") as file:
        try:
            _Pickler(file, protocol=5, buffer_callback=keep_in_pickle).dump(value)
        except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            raise TypeError(
                f"the Loader's source or collate cannot be sent to its workers: {error}. Open "
                "files and connections on first use and not in __init__, or pass workers=0"
            ) from error
        spans = []
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), buffer.nbytes))
            file.write(buffer)
        spans_start = file.tell()
        file.write(pickle.dumps(spans) + _TRAILER.pack(spans_start))
        return os.dup(file.fileno())


def unpack(descriptor: int) -> Any:
    """Return a new copy of the value. Its large arrays share the file's pages until written."""
    memory = memoryview(_map_privately(descriptor))
    (spans_start,) = _TRAILER.unpack(memory[-_TRAILER.size :])
    spans = pickle.loads(memory[spans_start:])
    return pickle.loads(memory, buffers=[memory[start : start + size] for start, size in spans])
