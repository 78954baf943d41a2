"""Has `default_collate` stack into NumPy's memory in a worker, which can then be the store's.

PyTorch's own functions would make a file in /dev/shm for each tensor.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate

from tfplasma import _native

_PYTORCHS = {
    torch.Tensor: collate.collate_tensor_fn,
    np.ndarray: collate.collate_numpy_array_fn,
}


def stack_without_files() -> None:
    """Replace PyTorch's functions for tensors and arrays in this process, but not the user's."""
    functions = collate.default_collate_fn_map
    if functions.get(torch.Tensor) is _PYTORCHS[torch.Tensor]:
        functions[torch.Tensor] = _stack_tensors
    if functions.get(np.ndarray) is _PYTORCHS[np.ndarray]:
        functions[np.ndarray] = _stack_arrays


def is_unchanged() -> bool:
    """Return whether the user has given `default_collate` no function for any type."""
    modules = {getattr(f, "__module__", None) for f in collate.default_collate_fn_map.values()}
    return modules <= {collate.__name__, __name__}


def _stack_tensors(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    first = batch[0]
    if first.is_nested or first.layout != torch.strided:  # PyTorch says why it cannot.
        return _PYTORCHS[torch.Tensor](batch, collate_fn_map=collate_fn_map)
    shape, size = (len(batch), *first.shape), len(batch) * first.nbytes
    is_plain = type(first) is torch.Tensor and first.is_cpu and not first.is_quantized
    if is_plain and size >= _native.SMALLEST_PLACED:
        out = torch.from_numpy(np.empty(size, np.uint8)).view(first.dtype).view(shape)
    else:
        out = first.new_empty(shape)
    return torch.stack(batch, 0, out=out)


def _stack_arrays(batch: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    rows, first = tuple(batch), batch[0]
    is_usual = collate_fn_map is not None and collate_fn_map.get(torch.Tensor) is _stack_tensors
    if not (is_usual and first.dtype.kind in "biufc" and _native.rows_are_alike(rows)):
        return _PYTORCHS[np.ndarray](batch, collate_fn_map=collate_fn_map)
    _native.copy_rows(rows, out := np.empty((len(rows), *first.shape), first.dtype))
    return torch.from_numpy(out)
