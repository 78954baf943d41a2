"""Lays a flat batch out as one element of the store, and reads it back."""

from __future__ import annotations

import functools
import pickle
from typing import Any, Protocol

import numpy as np

from tfplasma import _tensors
from tfplasma._elements import Names
from tfplasma._loader import pickling
from tfplasma._loader.batch import Batch, Deferred, Nest
from tfplasma._loader.fetch.leaves import standard
from tfplasma._tensors import Array


class Packing(Protocol):
    def components(self, batch: Batch) -> tuple[Names, list[Any]]:
        """Return the names and the arrays to write. A leaf that needs no change is not copied.

        Raises:
            TypeError: The batch does not suit its reader.
        """


def is_numeric(leaf: Any) -> bool:
    """Return whether a leaf is an array that the store holds as it is."""
    return _is_array(leaf) and _tensors.has_code(leaf.dtype)


def _is_array(leaf: Any) -> bool:
    return type(leaf) is np.ndarray or isinstance(leaf, Deferred)


class SelfDescribing:
    """For a reader in Python, which takes any batch.

    The first component is a pickle that says how the batch nests, and the arrays of numbers follow.
    If there are other leaves, such as text, dates or objects, the last component is their pickle.
    """

    def components(self, batch: Batch) -> tuple[Names, list[Any]]:
        arrays: list[Any] = []
        others: list[Any] = []
        dtypes: list[Any] = []
        for leaf in batch.leaves:
            if not (numeric := is_numeric(leaf)) and _is_array(leaf):
                numeric = is_numeric(leaf := standard(np.array(leaf)))
            (arrays if numeric else others).append(leaf)
            dtypes.append(leaf.dtype if numeric else None)
        if others:
            arrays.append(_pickled(others))
        return (b"",) * (1 + len(arrays)), [_description(batch.nest, tuple(dtypes)), *arrays]


def _pickled(value: Any) -> Array:
    try:
        return np.frombuffer(pickling.dumps(value), np.uint8)
    except pickling.UNPICKLABLE as error:
        raise TypeError(f"the batch has a part that cannot be pickled: {error}") from error


@functools.lru_cache(maxsize=64)
def _description(nest: Nest, dtypes: tuple[Any, ...]) -> Array:
    return _pickled((nest, [getattr(dtype, "name", None) for dtype in dtypes]))


@functools.lru_cache(maxsize=64)
def _described(description: bytes) -> tuple[Nest, tuple[bool, ...] | None]:
    """Return the nest, and which leaves are arrays of numbers, or None if all are."""
    nest, dtypes = pickle.loads(description)
    return nest, None if all(dtypes) else tuple(map(bool, dtypes))


def unpack(components: list[Array]) -> Batch:
    """Undo `SelfDescribing`. Batches of one nest and the same dtypes get the very same `nest`."""
    nest, are_numeric = _described(components.pop(0).tobytes())
    if are_numeric is None:
        return tuple.__new__(Batch, (nest, components))  # It saves the trainer a call.
    arrays, others = iter(components), iter(pickle.loads(components[-1].data))
    return Batch(nest, [next(arrays if numeric else others) for numeric in are_numeric])
