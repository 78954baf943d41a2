"""The latest value under a name, for graphs."""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf

from tfplasma._elements import Names
from tfplasma._queues import values
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._placement import host_tensor, scope_device
from tfplasma.tensorflow._queue import milliseconds


def _handle(
    name: str, names: Names, types: list[tf.DType], store: str | os.PathLike[str] | None
) -> tf.Tensor:
    if not name:
        raise ValueError("a latest value needs a name")
    return load_ops().plasma_staging_area(
        kind="latest",
        queue_name=name,
        component_types=types,
        names=list(names) if any(names) else [],
        plasma_store_socket_name=os.fspath(store or ""),
    )


def publish(name: str, value: Any, *, store: str | os.PathLike[str] | None = None) -> tf.Tensor:
    """Make a copy of a value the latest under a name, as `PlasmaClient.publish` does.

    The op fails with ResourceExhaustedError if the store has no room.

    Args:
        name: The name by which readers find it.
        value: A tensor or variable, or lists, tuples and dicts of them that nest.
        store: The store's socket. The default is resolved where the kernels run.

    Returns:
        Its version, an int64 scalar that counts from 1.
    """
    names, leaves = values.flatten(value)
    tensors = [tf.convert_to_tensor(leaf) for leaf in leaves]
    handle = _handle(name, names, [tensor.dtype for tensor in tensors], store)
    return load_ops().plasma_publish(handle, tensors)


def latest(
    name: str,
    dtypes: Any,
    after: Any = 0,
    *,
    store: str | os.PathLike[str] | None = None,
    timeout_ms: int | None = None,
) -> tuple[tf.Tensor, Any]:
    """Wait until the value under a name has a version above `after`, and read its newest one.

    The op fails with InvalidArgumentError if the value does not have these dtypes, and with
    DeadlineExceededError if the time runs out.

    Args:
        name: The name that it was published under.
        dtypes: The value's dtypes or tf.TensorSpecs, nested as it is.
        after: An int64 scalar. With 0, any version will do.
        store: The store's socket. The default is resolved where the kernels run.
        timeout_ms: How long to wait.

    Returns:
        The version, and the value, whole.
    """
    names, leaves = values.flatten(tuple(dtypes) if isinstance(dtypes, list) else dtypes)
    specs = [v if isinstance(v, tf.TensorSpec) else tf.TensorSpec(None, v) for v in leaves]
    types = [spec.dtype for spec in specs]
    version, tensors = load_ops().plasma_latest(
        _handle(name, names, types, store),
        host_tensor(after, tf.int64, scope_device()),
        types,
        milliseconds(timeout_ms),
    )
    shaped = [
        tensor if spec.shape.rank is None else tf.ensure_shape(tensor, spec.shape)
        for tensor, spec in zip(tensors, specs, strict=True)
    ]
    return version, values.rebuild(names, shaped)
