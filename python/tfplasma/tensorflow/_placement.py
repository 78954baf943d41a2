"""Decides which device an op goes to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.context import context as _eager_context


def scope_device() -> str:
    """Return the device that the caller's scopes ask for."""
    if tf.executing_eagerly():
        return str(_eager_context().device_name)
    return str(tf.no_op().device)


def is_accelerator(device: str) -> bool:
    """Return whether the name asks for a device other than a CPU."""
    return bool(device) and tf.DeviceSpec.from_string(device).device_type not in (None, "CPU")


def host_of(device: str) -> str:
    """Return the name of a CPU in the same process as the device."""
    spec = tf.DeviceSpec.from_string(device)
    if spec.device_type == "CPU":
        return device
    return str(spec.replace(device_type="CPU", device_index=0).to_string())


@contextlib.contextmanager
def only_on(device: str) -> Iterator[None]:
    """Put the block's ops on `device`, whatever the caller's device and colocation scopes say."""
    with contextlib.ExitStack() as scopes:
        if not tf.executing_eagerly():
            graph = tf.compat.v1.get_default_graph()
            scopes.enter_context(graph.colocate_with(None, ignore_existing=True))
        scopes.enter_context(tf.device(None))
        if device:
            scopes.enter_context(tf.device(device))
        yield


def host_tensor(value: Any, dtype: tf.DType, device: str) -> Any:
    """Return `value` as an input that a kernel on `device` reads from the host's memory.

    A constant on a GPU would be copied back for each run, behind all that the GPU has to do. One of
    strings cannot be placed there at all, and moves every op that it is colocated with to the CPU.
    """
    if tf.executing_eagerly() and not _eager_context().num_gpus():
        return value  # The op converts it more quickly.
    with only_on(host_of(device)):
        return tf.convert_to_tensor(value, dtype)


def convert(value: Any, dtype_hint: tf.DType | None, device: str) -> tf.Tensor:
    """Return a value for a queue on `device` as a tensor. New strings are made on its host."""
    if dtype_hint is not tf.string or tf.executing_eagerly():
        return tf.convert_to_tensor(value, dtype_hint=dtype_hint)
    with only_on(host_of(device)):
        return tf.convert_to_tensor(value, dtype_hint=dtype_hint)
