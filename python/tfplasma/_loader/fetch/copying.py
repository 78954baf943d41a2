"""Takes items from a source so that its later writes cannot change them.

A source may fill one buffer again and again, and `collate` may write to what it is given. The
extension module copies tuples, lists, dicts and small arrays, unless no one else refers to them.
"""

from __future__ import annotations

import copy
import dataclasses
import sys
import types
from collections.abc import Iterable, MutableMapping
from typing import Any

import numpy as np

from tfplasma import _native
from tfplasma._loader.fetch.leaves import is_torch_tensor
from tfplasma._tensors import Array


class Copier:
    """Copies the parts that the extension module does not know. One serves one batch."""

    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}
        self._tensor: type | None = None  # It is the class of the last of PyTorch's tensors.

    def each(self, values: Iterable[Any]) -> list[Any]:
        """Return a copy of each value."""
        values = list(values)
        return _native.copy_entries(values, list(range(len(values))), False, self)

    def __call__(self, value: Any, is_ours: bool) -> Any:
        if type(value) is self._tensor or is_torch_tensor(value):
            self._tensor = type(value)
            return value if is_ours and _has_its_own_memory(value) else value.detach().clone()
        if isinstance(value, np.generic):
            return value.copy() if isinstance(value, np.void) else value
        if isinstance(value, np.ndarray):
            return self._array(value, is_ours)
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(self.each(value))
        if isinstance(value, MutableMapping) and hasattr(value, "copy"):
            mapping = copy.copy(value)
            mapping.update(zip(value, self.each(value.values()), strict=True))
            return mapping
        if isinstance(value, types.SimpleNamespace) or _is_dataclass_instance(value):
            return self._record(value)
        image = getattr(sys.modules.get("PIL.Image"), "Image", ())
        return value.copy() if not is_ours and isinstance(value, (bytearray, image)) else value

    def _array(self, array: Array, is_ours: bool) -> Array:
        if is_ours or type(array) is not np.ndarray:
            return array.copy("K")
        # Items that all refer to one large array get one copy of it, for as long as it stays equal.
        earlier = self._arrays.get(id(array))
        if earlier is None or earlier.dtype != array.dtype or not np.array_equal(earlier, array):
            earlier = self._arrays[id(array)] = array.copy("K")
        return earlier

    def _record(self, value: Any) -> Any:
        is_namespace = isinstance(value, types.SimpleNamespace)
        names = vars(value) if is_namespace else [f.name for f in dataclasses.fields(value)]
        record = copy.copy(value)
        for name, field in zip(names, self.each(getattr(value, n) for n in names), strict=True):
            object.__setattr__(record, name, field)  # The class may be frozen.
        return record


def _is_dataclass_instance(value: Any) -> bool:
    return dataclasses.is_dataclass(type(value))


def _has_its_own_memory(tensor: Any) -> bool:
    try:
        storage = tensor.untyped_storage()
    except (RuntimeError, NotImplementedError):  # It is sparse.
        return False
    # A storage that cannot be resized lies in someone else's memory. Two uses are the tensor's own
    # and this variable's.
    uses = sys.modules["torch"]._C._storage_Use_Count(storage._cdata)
    return bool(
        uses <= 2 and storage.resizable() and not (tensor.requires_grad or tensor.is_nested)
    )
