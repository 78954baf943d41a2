"""Uploads from the store into JAX's arrays on NVIDIA's GPUs."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from tfplasma import _native
from tfplasma._loader.workers.read_ahead import Holder
from tfplasma._tensors import Array

_OLDEST_JAX = (0, 10)  # The calls that allocate with no fill have not been tried on older ones.


def _sharding_of(device: Any) -> Any:
    if isinstance(device, jax.sharding.Sharding):
        return device
    return jax.device_put(np.empty(0, np.uint8), device).sharding


def can_upload_to(device: Any) -> bool:
    """Return whether a device, a sharding or JAX's default is the memory of NVIDIA's GPUs."""
    sharding = _sharding_of(device)
    return (
        jax.__version_info__ >= _OLDEST_JAX
        and sharding.memory_kind == "device"
        and all("cuda" in one.client.platform_version for one in sharding.addressable_devices)
    )


class Slicing(NamedTuple):
    shape: tuple[int, ...]  # That of the whole array, over all processes.
    slices: dict[Any, tuple[slice, ...]]  # The part of this process's array that each device gets.


@functools.lru_cache(maxsize=256)
def slicing_of(sharding: Any, shape: tuple[int, ...]) -> Slicing | None:
    """Return how a sharding cuts this process's array, or None if not into equal blocks."""
    # Each axis of this shape can be cut in any way, so it shows which blocks this process has.
    side = len(sharding.device_set)
    try:
        sharding.check_compatible_aval(shape)
    except ValueError:  # The sharding names more axes than the array has.
        return None
    block = sharding.shard_shape((side,) * len(shape))
    indices = sharding.addressable_devices_indices_map((side,) * len(shape))
    corners = {one: tuple(part.start or 0 for part in index) for one, index in indices.items()}
    starts = [sorted(set(along)) for along in zip(*corners.values(), strict=True)]
    if math.prod(map(len, starts)) != len(set(corners.values())) or any(
        size % len(along) for size, along in zip(shape, starts, strict=True)
    ):
        return None
    steps = [size // len(along) for size, along in zip(shape, starts, strict=True)]

    def slices_at(corner: tuple[int, ...]) -> tuple[slice, ...]:
        firsts = (along.index(at) for at, along in zip(corner, starts, strict=True))
        return tuple(slice(i * step, (i + 1) * step) for i, step in zip(firsts, steps, strict=True))

    whole = tuple(step * side // length for step, length in zip(steps, block, strict=True))
    return Slicing(whole, {one: slices_at(corner) for one, corner in corners.items()})


@functools.lru_cache(maxsize=4096)
def _allocator(shape: tuple[int, ...], dtype: Any, device: Any, is_committed: bool) -> Any:
    """Return what allocates such an array. JAX moves one that is not committed where it is used."""
    sharding = jax.sharding.SingleDeviceSharding(device) if is_committed else None
    return jax.jit(functools.partial(jax.lax.empty, shape, dtype), out_shardings=sharding)


class JaxUploads:
    """Serves one pass.

    Args:
        device: A device, a sharding, or None for the device that is JAX's default now.
        put: JAX's own way to the device. It gets what this class cannot upload.
    """

    def __init__(self, device: Any, put: Callable[[Any], Any]) -> None:
        self._sharding, self._is_committed, self._put = (
            _sharding_of(device),
            device is not None,
            put,
        )
        devices = self._sharding.addressable_devices
        self._feeds = {one: _native.GpuFeed(one.local_hardware_id) for one in devices}

    def start(self, arrays: list[Array], holder: Holder) -> Callable[[], list[Any]]:
        """Start to upload arrays from the host, and return what waits for their copies."""
        for feed in self._feeds.values():
            feed.sweep()
        parts = collections.defaultdict[Any, list[tuple[Any, Array]]](list)
        results = [self._allocate(array, parts) for array in arrays]
        uploads = []
        for one, pairs in parts.items():
            feed, copies = self._feeds[one], [copy for copy, _ in pairs]
            for copy in copies:
                # By DLPack's protocol, this makes our stream wait until the memory is free.
                copy.__dlpack__(stream=feed.stream())
            segments = [
                (copy.unsafe_buffer_pointer(), _native.address_of(source), source.nbytes)
                for copy, source in pairs
            ]
            uploads.append((feed, feed.start(feed.stream(), holder, segments, copies)))

        def finish() -> list[Any]:
            # JAX does not let others make its stream wait, so the caller waits instead.
            for feed, upload in uploads:
                feed.wait(upload)
            return results

        return finish

    def _allocate(self, array: Array, parts: dict[Any, list[tuple[Any, Array]]]) -> Any:
        """Return the array's future copy, and add each device's part of it to `parts`."""
        slicing = slicing_of(self._sharding, array.shape) if array.size else None
        # JAX packs the dtypes of under a byte, such as int4.
        if slicing is None or jax.dtypes.itemsize_bits(array.dtype) < 8:
            return self._put(array)
        copies = []
        for one, index in slicing.slices.items():
            part: Any = (*index, ...)  # With the dots, even a scalar's part is an array.
            source = np.asarray(array[part], order="C")
            with jax.set_mesh(None), jax.default_device(one):
                copies.append(_allocator(source.shape, source.dtype, one, self._is_committed)())
            parts[one].append((copies[-1], source))
        if isinstance(self._sharding, jax.sharding.SingleDeviceSharding):
            return copies[0]
        return jax.make_array_from_single_device_arrays(slicing.shape, self._sharding, copies)
