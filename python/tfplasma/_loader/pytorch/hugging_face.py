"""Reads a Hugging Face dataset by columns, which it would cut into rows only to be stacked."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate

from tfplasma._loader.fetch.indexed import HuggingFace, rows_of
from tfplasma._loader.pytorch import collating

# PyTorch is known to collate NumPy's scalars of these dtypes into tensors of the same.
_DTYPES = frozenset(map(np.dtype, ["bool", "uint8", "int32", "int64", "float32", "float64"]))


def suits(dataset: Any, collate: Any) -> bool:
    return collate is default_collate and HuggingFace.accepts(dataset)


def fetch(dataset: Any, indices: Any) -> Any:
    """Return what `default_collate` makes of `dataset.__getitems__(indices)`."""
    columns = dataset[indices]
    count = len(columns[next(iter(columns))])
    stacked = {name: _stacked(column, count) for name, column in columns.items()}
    if collating.is_unchanged() and all(tensor is not None for tensor in stacked.values()):
        return stacked
    return default_collate(rows_of(columns, count))


def _stacked(column: Any, count: int) -> Any:
    """Return a tensor with memory of its own, or None if the column is not plain numbers."""
    if type(column) is torch.Tensor and column.is_cpu and not column.requires_grad:
        with contextlib.suppress(TypeError, RuntimeError):  # NumPy cannot view it as it is.
            column = column.numpy()
    is_plain = type(column) is np.ndarray and column.dtype in _DTYPES and column.flags.c_contiguous
    if is_plain and count > 0 and column.shape[:1] == (count,):
        return torch.from_numpy(column.copy())
    return None
