"""Pickles a source so that a fresh worker's copy gives what the original does."""

from __future__ import annotations

import functools
import importlib
import io
import mmap
import os
import pickle
import sys
import threading
import types
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from tfplasma._loader.fetch import generators, reachable

_CACHED_FUNCTION: Any = type(functools.cache(int))  # cloudpickle sends these only by name.
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_TF_FUNCTIONS = "tensorflow.python.eager.polymorphic_function.polymorphic_function"


class SourcePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It adds to `libraries` the installed modules that loading the pickle will import."""

    def __init__(self, file: Any, libraries: set[str], buffer_callback: Any) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffer_callback)
        self._libraries, self._sets = libraries, dict[int, _SetInOrder]()
        self._globals = {id(g): name for name, g in generators.global_objects().items()}

    def persistent_id(self, value: Any) -> Any:
        """Stand in for a set, since `reducer_override` is never asked about one."""
        if type(value) not in (set, frozenset) or len(value) < 2:
            return None
        return self._sets.setdefault(id(value), _SetInOrder(value))

    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if id(value) in self._globals:
            return _global_generator, (self._globals[id(value)],)
        if cls in _LOCKS:
            return _LOCKS[cls], ()
        if cls is np.memmap and (reduced := _reduce_memmap(value)):
            return reduced
        if cls is io.TextIOWrapper and value not in (sys.stdout, sys.stderr):
            # cloudpickle would send its text, in which offsets count characters and not bytes.
            raise TypeError(f"it holds the open file {getattr(value, 'name', '')}")
        if cls is _CACHED_FUNCTION and not is_found_by_name(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if cls is getattr(sys.modules.get(_TF_FUNCTIONS), "Function", None):
            # Its traces cannot be pickled.
            options = (value.input_signature, value._autograph, value._jit_compile)
            return _traced_anew, (value.python_function, *options)
        if cls.__module__ == "keras.src.utils.module_utils":
            return cls, (value.name,)  # Older Keras cannot unpickle its own lazy modules.
        if isinstance(value, getattr(sys.modules.get("h5py"), "HLObject", ())):
            return _reduce_hdf5(value)
        torch = sys.modules.get("torch")
        if torch is not None and cls is torch.Tensor:
            try:  # PyTorch itself would copy the whole storage under every slice.
                return torch.from_numpy, (value.numpy(),)
            except (TypeError, RuntimeError):
                pass  # NumPy cannot view this tensor.
        if issubclass(cls, (type, types.FunctionType, types.ModuleType)):
            return self._reduce_code(value, reachable.module_of(value))
        return super().reducer_override(value)

    def _reduce_code(self, code: Any, module_name: Any) -> Any:
        if not reachable.is_users(module_name):
            self._libraries.add(module_name)
        if not isinstance(module_name, str) or _is_importable(module_name):
            return super().reducer_override(code)
        # It was loaded from a path, so a worker could not find it by its name.
        cloudpickle.register_pickle_by_value(module := sys.modules[module_name])
        try:
            if isinstance(code, types.ModuleType):
                return self.dispatch_table[types.ModuleType](code)
            return super().reducer_override(code)
        finally:
            cloudpickle.unregister_pickle_by_value(module)


class SourceUnpickler(pickle.Unpickler):
    def persistent_load(self, stand_in: Any) -> Any:
        return stand_in


class _SetInOrder:
    """A set's order depends on how it was filled, and people number their classes by it."""

    def __init__(self, values: set[Any] | frozenset[Any]) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return _set_in_order, (type(self._values), list(self._values))


def _set_in_order(kind: Any, values: list[Any]) -> Any:
    if list(plain := kind(values)) == values:
        return plain
    ordered = _ordered_class(kind)(values)
    ordered.order = values
    return ordered


@functools.cache
def _ordered_class(kind: type) -> type:
    def in_order(self: Any) -> Any:
        is_unchanged = len(self) == len(self.order) and self.issuperset(self.order)
        return iter(self.order) if is_unchanged else kind.__iter__(self)  # type: ignore[attr-defined]

    return type(kind.__name__, (kind,), {"__iter__": in_order})


def _global_generator(name: str) -> Any:
    if name == "torch":
        importlib.import_module("torch")
    if name == "tf.random":
        import tensorflow as tf

        return tf.random.get_global_generator()
    return generators.global_objects()[name]


def _traced_anew(function: Any, signature: Any, autograph: bool, jit_compile: Any) -> Any:
    import tensorflow as tf

    return tf.function(function, signature, autograph=autograph, jit_compile=jit_compile)


def _reduce_hdf5(node: Any) -> tuple[Any, ...]:
    file = node.file
    if file.mode != "r" or file.driver != "sec2":
        raise TypeError(f"it holds {file.filename}, which is not a plain file that is only read")
    path = os.readlink(f"/proc/self/fd/{file.id.get_vfd_handle()}")
    return _open_hdf5, (path, None if type(node) is type(file) else node.name)


def _open_hdf5(path: str, name: str | None) -> Any:
    file = importlib.import_module("h5py").File(path)
    return file if name is None else file[name]


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def is_found_by_name(module_name: str) -> bool:
    """Return whether a fresh worker gets a module's code by importing it."""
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
    if not is_shared or (path := _mapped_path(whole.ctypes.data)) is None:
        return None
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return _map_file, (path, array.shape, array.dtype, offset, array.strides)


def _mapped_path(address: int) -> str | None:
    """Return the name that a mapped file has now, or None if it has been replaced or removed."""
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        start, end = (int(bound, 16) for bound in line[: line.index(" ")].split("-"))
        if start <= address < end:
            path = line.split(maxsplit=5)[-1]  # Linux adds " (deleted)" to a name that is gone.
            return path if os.path.isfile(path) else None
    return None


def _map_file(path: str, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    with open(path, "rb") as file:
        return np.ndarray(shape, dtype, map_privately(file.fileno()), offset, strides)


def map_privately(descriptor: int) -> mmap.mmap:
    """Map a whole file, so that a write changes only this process's view of it."""
    no_reserve = 0x4000  # Without it, Linux refuses to map a file that is larger than its memory.
    return mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE | no_reserve)
