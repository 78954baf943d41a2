"""Takes apart and rebuilds values with fixed fields: namedtuples, and ragged and sparse tensors."""

from __future__ import annotations

import collections
import functools
import sys
import weakref
from typing import Any, NamedTuple

import numpy as np

RAGGED, SPARSE, TEXT = "ragged", "sparse", "text"
_SCIPY = "sparse/"  # SciPy's name for the class follows.
_UNIFORM = "_uniform_"  # The length of every row follows.

# The namedtuples that this process has written. One that a function defines has no other address.
_written = weakref.WeakValueDictionary[str, type]()


class Record(NamedTuple):
    kind: str
    fields: dict[str, Any]


def is_tensor_kind(kind: str) -> bool:
    """Return whether a record of this kind stands for one tensor."""
    return kind in (RAGGED, SPARSE, TEXT) or kind.startswith(_SCIPY)


def take_apart(value: Any) -> Record | None:
    """Return the fields of a record, or of TensorFlow's spec of one. Other values give None."""
    cls = type(value)
    if isinstance(value, Record):
        return value
    if cls.__module__.startswith("tensorflow.") and cls.__name__ in _TENSORFLOW_CLASSES:
        return _TENSORFLOW_CLASSES[cls.__name__](value)
    if isinstance(value, tuple) and hasattr(cls, "_fields"):
        # A spawned process knows its parent's script under another name.
        module = "__main__" if cls.__module__ == "__mp_main__" else cls.__module__
        kind = f"{module}:{cls.__qualname__}"
        _written[kind] = cls
        return Record(kind, dict(zip(cls._fields, value, strict=True)))
    if cls.__module__.startswith("scipy.sparse") and sys.modules["scipy.sparse"].issparse(value):
        return _scipy_fields(value)
    return None


def _ragged(values: Any, row_splits: list[Any], row_lengths: list[int | None]) -> Record:
    fields = {"values": values}
    for level, (splits, length) in enumerate(zip(row_splits, row_lengths, strict=False)):
        fields[f"row_splits_{level}" + ("" if length is None else f"{_UNIFORM}{length}")] = splits
    return Record(RAGGED, fields)


def _ragged_fields(value: Any) -> Record:
    return _ragged(value.flat_values, list(value.nested_row_splits), list(value.shape)[1:])


def _ragged_spec_fields(spec: Any) -> Record:
    tf = sys.modules["tensorflow"]
    values = tf.TensorSpec([None, *spec.shape[spec.ragged_rank + 1 :]], spec.dtype)
    splits = [tf.TensorSpec([None], spec.row_splits_dtype)] * spec.ragged_rank
    return _ragged(values, splits, list(spec.shape)[1:])


def _sparse(kind: str, indices: Any, values: Any, dense_shape: Any) -> Record:
    return Record(kind, {"indices": indices, "values": values, "dense_shape": dense_shape})


def _sparse_fields(value: Any) -> Record:
    return _sparse(SPARSE, value.indices, value.values, value.dense_shape)


def _sparse_spec_fields(spec: Any) -> Record:
    tf, rank = sys.modules["tensorflow"], spec.shape.rank
    indices, dense_shape = tf.TensorSpec([None, rank], tf.int64), tf.TensorSpec([rank], tf.int64)
    return _sparse(SPARSE, indices, tf.TensorSpec([None], spec.dtype), dense_shape)


def _scipy_fields(value: Any) -> Record:
    entries = value.tocoo(copy=True)
    entries.sum_duplicates()  # TensorFlow needs each index once, and in order.
    indices = np.stack(getattr(entries, "coords", None) or (entries.row, entries.col), axis=1)
    kind = _SCIPY + type(value).__name__
    return _sparse(kind, indices.astype(np.int64), entries.data, np.array(value.shape, np.int64))


_TENSORFLOW_CLASSES = {
    "RaggedTensor": _ragged_fields,
    "RaggedTensorValue": _ragged_fields,
    "RaggedTensorSpec": _ragged_spec_fields,
    "SparseTensor": _sparse_fields,
    "SparseTensorValue": _sparse_fields,
    "SparseTensorSpec": _sparse_spec_fields,
}


def rebuild(kind: str, keys: tuple[str, ...], fields: list[Any]) -> Any:
    """Return the record with these fields, which are NumPy arrays or TensorFlow's tensors.

    Raises:
        ImportError: The package that has the record's class is not installed.
    """
    if not is_tensor_kind(kind):
        return _namedtuple_class(kind, keys)._make(fields)
    if kind == TEXT:
        return _decoded(fields[0]) if isinstance(fields[0], np.ndarray) else fields[0]
    if isinstance(fields[0], np.ndarray):
        # SciPy and TensorFlow may write to what they are given, and the store's arrays are
        # read-only.
        fields = [field.copy() for field in fields]
        if kind.startswith(_SCIPY):
            return _scipy_matrix(kind.removeprefix(_SCIPY), *fields)
    return _ragged_tensor(keys[1:], *fields) if kind == RAGGED else _sparse_tensor(*fields)


def _decoded(utf8: Any) -> Any:
    return np.array([text.decode() for text in utf8.flat], object).reshape(utf8.shape)


def _namedtuple_class(kind: str, keys: tuple[str, ...]) -> Any:
    """Return the writer's class if this process has it, and otherwise one with the same fields."""
    module, _, name = kind.partition(":")
    loaded: Any = sys.modules.get(module)
    for attribute in name.split("."):
        loaded = getattr(loaded, attribute, None)
    for cls in (_written.get(kind), loaded):
        if getattr(cls, "_fields", None) == keys:
            return cls
    return _new_namedtuple_class(name.rpartition(".")[2], keys)


@functools.cache
def _new_namedtuple_class(name: str, keys: tuple[str, ...]) -> type:
    return collections.namedtuple(name, keys, rename=True)


def _scipy_matrix(class_name: str, indices: Any, values: Any, dense_shape: Any) -> Any:
    import scipy.sparse

    entries = scipy.sparse.coo_array((values, tuple(indices.T)), shape=tuple(dense_shape))
    return getattr(scipy.sparse, class_name)(entries)


def _ragged_tensor(split_names: tuple[str, ...], values: Any, *row_splits: Any) -> Any:
    import tensorflow as tf

    for name, splits in reversed(list(zip(split_names, row_splits, strict=True))):
        splits = tf.convert_to_tensor(splits)
        if length := name.partition(_UNIFORM)[2]:
            rows = tf.size(splits, splits.dtype) - 1
            row_length = tf.constant(int(length), splits.dtype)
            values = tf.RaggedTensor.from_uniform_row_length(values, row_length, rows, False)
        else:
            values = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    return values


def _sparse_tensor(indices: Any, values: Any, dense_shape: Any) -> Any:
    import tensorflow as tf

    if tf.is_tensor(indices) and indices.shape.rank == 2:
        dense_shape = tf.ensure_shape(dense_shape, indices.shape[1:])  # This fixes the rank.
    return tf.SparseTensor(indices, values, dense_shape)
