"""Builds a dataset whose elements arrive on the device that the user asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from tfplasma import _paths, _records
from tfplasma._elements import Names
from tfplasma.tensorflow._placement import host_of, is_accelerator, only_on
from tfplasma.tensorflow._source import source_options


class Nesting(NamedTuple):
    """How a flat tuple of leaves becomes an element: `rebuild(names, leaves)`."""

    rebuild: Callable[[Names, list[Any]], Any]
    names: Names

    def apply(self, leaves: tf.data.Dataset) -> tf.data.Dataset:
        """Return the elements of a dataset of leaves. It takes a map, which only a CPU can run."""
        return leaves.map(
            tf.autograph.experimental.do_not_convert(lambda *t: self.rebuild(self.names, list(t)))
        )

    def spec_without_map(self, leaves: tuple[tf.TensorSpec, ...]) -> Any:
        """Return a spec under which the leaves are the element already, if there is one."""
        if _has_ragged_or_sparse(_paths.parse(self.names)):
            return None
        spec = self.rebuild(self.names, list(leaves))
        # The store sorts a dict's keys with their quotes, so a few are not in TensorFlow's order.
        in_order = list(map(id, tf.nest.flatten(spec))) == list(map(id, leaves))
        return spec if in_order else None


def _has_ragged_or_sparse(tree: _paths.Tree | None) -> bool:
    if not isinstance(tree, _paths.Container) or tree.kind == _records.TEXT:
        return False
    return _records.is_tensor_kind(tree.kind) or any(map(_has_ragged_or_sparse, tree.items))


def deliver(
    source: Callable[[Any], tf.data.Dataset],
    spec: Any,
    nesting: Nesting | None,
    *,
    home: str,
    device: Any,
    can_upload: bool = True,
) -> tf.data.Dataset:
    """Return a dataset of a source's elements, on `device`.

    Args:
        source: Makes the source's dataset in the current device scope, given its spec.
        spec: That of the source's elements.
        nesting: Turns those into the result's, if they are only its leaves.
        home: A device in the process that is to read the source.
        device: A device or its name. None means the CPU of that process.
        can_upload: Whether the source is a PlasmaQueueDataset, which can upload its own elements.

    Raises:
        ValueError: `device` is not a device's name.
    """
    host = host_of(home)
    target = _target(host, device)
    if can_upload and is_accelerator(target) and host_of(target) == host and _has_kernel(target):
        whole = spec if nesting is None else nesting.spec_without_map(spec)
        if whole is not None:
            with only_on(target):
                return source(whole).with_options(source_options())
    with only_on(host):
        elements = source(spec) if nesting is None else nesting.apply(source(spec))
        elements = elements.with_options(source_options())
        if target == host:
            return elements
    with only_on(""):
        copied = elements.apply(tf.data.experimental.copy_to_device(target, host))
        return copied.with_options(source_options())


def _target(host: str, device: Any) -> str:
    """Return the name of the device, with what it leaves out taken from `host`."""
    name = "" if device is None else getattr(device, "name", device)
    try:
        spec = name if isinstance(name, tf.DeviceSpec) else tf.DeviceSpec.from_string(name.strip())
    except (ValueError, AttributeError):
        raise ValueError(f"device must be a name such as '/GPU:0', not {device!r:.50}") from None
    if spec.job == "localhost":  # Eager execution calls its own process so.
        spec = spec.replace(job=None, replica=None, task=None)
    return str(tf.DeviceSpec.from_string(host).make_merged_spec(spec).to_string())


def _has_kernel(device: str) -> bool:
    kernels = get_registered_kernels_for_op("PlasmaQueueDataset").kernel
    return tf.DeviceSpec.from_string(device).device_type in {k.device_type for k in kernels}
