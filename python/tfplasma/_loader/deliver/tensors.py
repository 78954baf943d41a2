"""Delivers batches as PyTorch's tensors or JAX's arrays. It imports them only on request."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tfplasma._loader.deliver.arrays import AsArrays
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from tfplasma import Loader

Convert: TypeAlias = Callable[[Any], Any]


class Batches:
    """A Loader's batches in one framework. Its methods are those of its `loader`."""

    def __init__(self, loader: Loader, convert: Convert) -> None:
        self.loader, self._convert = loader, convert

    def __iter__(self) -> Iterator[Any]:
        return self.loader._read(AsArrays(self._convert))

    def __len__(self) -> int:
        return len(self.loader)

    def __bool__(self) -> bool:
        return True

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.loader.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.loader.load_state_dict(state)


def _times_as_counts(array: Array) -> Array:
    return array.view(np.int64) if array.dtype.kind in "mM" else array


def torch_device(device: Any) -> Any:
    """Return PyTorch's device, or None for the CPU. Raise ValueError if there is no such."""
    import torch

    try:
        found = torch.device("cpu" if device is None else device)
        torch.empty(0, device=found)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(f"PyTorch cannot use the device {device!r}: {error}") from None
    return None if found.type == "cpu" else found


def to_torch(device: Any) -> Convert:
    """Return what turns one leaf into a tensor on a device."""
    import torch

    target = torch_device(device)

    def convert(leaf: Any) -> Any:
        if type(leaf) is not np.ndarray:
            return leaf
        if leaf.dtype.kind in "OSUT":
            return leaf.tolist()
        if leaf.dtype.isbuiltin == 2:  # It is one of ml_dtypes', such as bfloat16.
            bits = torch.from_numpy(leaf.view(f"i{leaf.itemsize}"))
            tensor = bits.view(getattr(torch, leaf.dtype.name))
        else:
            tensor = torch.from_numpy(_times_as_counts(leaf))
        # A copy from memory that PyTorch has not pinned has been read when the call returns.
        return tensor if target is None else tensor.to(target)

    return convert


def fitting_jax(leaf: Any) -> Any:
    """Return a leaf with the dtype that JAX gives it, or raise OverflowError if it would wrap."""
    import jax

    if type(leaf) is not np.ndarray or leaf.dtype.kind in "OSUT":
        return leaf
    leaf = _times_as_counts(leaf)
    narrow = leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype), copy=False)
    if narrow is not leaf and leaf.dtype.kind in "iu" and (changed := narrow != leaf).any():
        raise OverflowError(
            f"the batch has {leaf[changed].flat[0]}, which JAX's {narrow.dtype} cannot hold. Call "
            'jax.config.update("jax_enable_x64", True), or let the source give smaller numbers'
        )
    return narrow


def to_jax(device: Any) -> Convert:
    """Return what turns one leaf into an array on a device, or sharded over several."""
    import jax

    if device is not None and not isinstance(device, (jax.Device, jax.sharding.Sharding)):
        raise TypeError(f"device must be one of jax.devices() or a sharding, not {device!r:.50}")
    # A sharding over several processes takes each one's batch as its part of the whole.
    is_global = not getattr(device, "is_fully_addressable", True)

    def convert(leaf: Any) -> Any:
        leaf = fitting_jax(leaf)
        if type(leaf) is not np.ndarray or leaf.dtype.kind in "OSUT":
            return leaf
        if is_global:
            return jax.make_array_from_process_local_data(device, leaf)
        return jax.device_put(leaf, device)

    return convert
