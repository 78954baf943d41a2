"""Delivers batches as PyTorch's tensors or JAX's arrays. It imports them only on request."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tfplasma._loader.batch import Batch, builder_of
from tfplasma._loader.deliver.arrays import AsArrays
from tfplasma._loader.deliver.uploads import BatchUploads, Uploads, is_numbers
from tfplasma._tensors import Array

if TYPE_CHECKING:
    from tfplasma import Loader


class Batches:
    """A Loader's batches in one framework. Its methods are those of its `loader`."""

    def __init__(self, loader: Loader, framework: ForTorch | ForJax) -> None:
        self.loader, self._framework = loader, framework

    def __iter__(self) -> Iterator[Any]:
        framework = self._framework
        if (uploads := framework.uploads()) is None:
            return self.loader._read(AsArrays(framework.convert))
        return self.loader._read(_nested, upload=BatchUploads(framework.on_host, uploads))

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


def _nested(batch: Batch) -> Any:
    return builder_of(batch.nest)(batch.leaves)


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


class ForTorch:
    """Turns leaves into tensors on a device. It raises as `torch_device` does."""

    def __init__(self, device: Any) -> None:
        import torch

        self._torch, self._device = torch, torch_device(device)
        self.convert = self.on_host if self._device is None else self._moved

    def on_host(self, leaf: Any) -> Any:
        if type(leaf) is not np.ndarray:
            return leaf
        if leaf.dtype.kind in "OSUT":
            return leaf.tolist()
        if leaf.dtype.isbuiltin == 2:  # It is one of ml_dtypes', such as bfloat16.
            bits = self._torch.from_numpy(leaf.view(f"i{leaf.itemsize}"))
            return bits.view(getattr(self._torch, leaf.dtype.name))
        return self._torch.from_numpy(_times_as_counts(leaf))

    def _moved(self, leaf: Any) -> Any:
        return self.on_host(leaf).to(self._device) if is_numbers(leaf) else self.on_host(leaf)

    def uploads(self) -> Uploads | None:
        """Return the uploads of one pass, or None if `convert` is the way to this device."""
        from tfplasma._loader.deliver.torch_uploads import TorchUploads, can_upload_to

        return TorchUploads(self._device) if can_upload_to(self._device) else None


def fitting_jax(leaf: Any) -> Any:
    """Return a leaf with the dtype that JAX gives it, or raise OverflowError if it would wrap."""
    import jax

    if not is_numbers(leaf):
        return leaf
    leaf = _times_as_counts(leaf)
    narrow = leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype), copy=False)
    if narrow is not leaf and leaf.dtype.kind in "iu" and (changed := narrow != leaf).any():
        raise OverflowError(
            f"the batch has {leaf[changed].flat[0]}, which JAX's {narrow.dtype} cannot hold. Call "
            'jax.config.update("jax_enable_x64", True), or let the source give smaller numbers'
        )
    return narrow


class ForJax:
    """Turns leaves into arrays on a device, or sharded over several. Its methods are ForTorch's."""

    on_host = staticmethod(fitting_jax)

    def __init__(self, device: Any) -> None:
        import jax

        if device is not None and not isinstance(device, (jax.Device, jax.sharding.Sharding)):
            raise TypeError(
                f"device must be one of jax.devices() or a sharding, not {device!r:.50}"
            )
        self._jax, self._device = jax, device

    def convert(self, leaf: Any) -> Any:
        if not is_numbers(leaf := fitting_jax(leaf)):
            return leaf
        # A sharding over several processes takes each one's batch as its part of the whole.
        if not getattr(self._device, "is_fully_addressable", True):
            return self._jax.make_array_from_process_local_data(self._device, leaf)
        return self._jax.device_put(leaf, self._device)

    def uploads(self) -> Uploads | None:
        from tfplasma._loader.deliver.jax_uploads import JaxUploads, can_upload_to

        return JaxUploads(self._device, self.convert) if can_upload_to(self._device) else None
