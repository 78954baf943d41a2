"""What StagingArea and Barrier have in common: a handle, producers and a dataset."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import tensorflow as tf
from tensorflow.python.eager.context import context as _eager_context

from tfplasma._queues import describe_failure
from tfplasma.tensorflow._library import load_ops

if TYPE_CHECKING:
    from typing_extensions import Self


def milliseconds(timeout: int | None) -> int:
    return -1 if timeout is None else int(timeout)


class _Source(tf.data.Dataset):  # type: ignore[misc]
    def __init__(self, variant: tf.Tensor, spec: Any) -> None:
        self._spec = spec
        super().__init__(variant)

    def _inputs(self) -> list[tf.data.Dataset]:
        return []

    @property
    def element_spec(self) -> Any:
        return self._spec


class Queue:
    def __init__(
        self,
        make_handle: Callable[..., tf.Tensor],
        shared_name: str | None,
        producers: int,
        store: str | os.PathLike[str] | None,
        name: str,
        **attributes: Any,
    ) -> None:
        if shared_name is not None and not isinstance(shared_name, str):
            raise ValueError(f"shared_name must be a string, got {shared_name}")
        self._shared = bool(shared_name)
        self._make_handle = make_handle
        self._attributes = attributes | {
            "queue_name": shared_name or "",
            "producers": producers,
            "plasma_store_socket_name": os.fspath(store or ""),
        }
        self._eager = tf.executing_eagerly()
        self._handle = make_handle(owned_by_handle=self._eager, name=name, **self._attributes)
        # An eager tensor's device names this process, which a graph made from it may not run in.
        self._device = _scope_device() if self._eager else self._handle.device
        self._producer = 0

    def _handle_here(self) -> tf.Tensor:
        """Return the handle. Another graph opens a shared queue itself, so it can be saved."""
        if not self._shared or (self._eager and tf.executing_eagerly()):
            return self._handle
        return self._make_handle(**self._attributes)

    def _call(self, op: Callable[..., Any], *inputs: Any, **attributes: Any) -> Any:
        """Run an op on the queue's device, whatever the caller's."""
        if not self._eager and self._handle.graph is tf.compat.v1.get_default_graph():
            with self._handle.graph.colocate_with(self._handle.op):
                return op(self._handle, *inputs, **attributes)
        with tf.device(self._device or None):
            return op(self._handle_here(), *inputs, **attributes)

    def _to_caller(self, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
        return tensors if _scope_device() == self._device else [tf.identity(t) for t in tensors]

    def _control(
        self,
        action: str,
        name: str | None = None,
        failure: bytes = b"",
        timeout_ms: int | None = None,
    ) -> tf.Operation:
        control = load_ops().plasma_queue_control
        return self._call(
            control,
            self._producer,
            failure,
            action=action,
            timeout_ms=milliseconds(timeout_ms),
            name=name,
        )

    def _size(self, incomplete: bool, name: str | None) -> tf.Tensor:
        return self._call(load_ops().plasma_queue_size, incomplete=incomplete, name=name)

    def end_epoch(self, name: str | None = None, *, timeout_ms: int | None = None) -> tf.Operation:
        """End this writer's part of the epoch. Its next write waits until all have ended it."""
        return self._control("end_epoch", name, timeout_ms=timeout_ms)

    def delete(self, name: str | None = None) -> tf.Operation:
        """Remove it from the store, with all that is in it."""
        return self._control("delete", name)

    @contextlib.contextmanager
    def producer(self, session: tf.compat.v1.Session | None = None) -> Iterator[Self]:
        """Be one of the producers for a `with` block, and yield an object to write through.

        If the block raises or this process dies, readers get AbortedError after what arrived. In
        graph mode it needs a session: by default, the default one.
        """
        if tf.inside_function():
            raise RuntimeError(
                "enter producer() outside tf.function, and use what it yields inside"
            )
        if not tf.executing_eagerly():
            session = session or tf.compat.v1.get_default_session()
            if session is None:
                raise ValueError("in graph mode, producer() needs a session")
        run = session.run if session else lambda result: result
        producer = copy.copy(self)
        producer._producer = int(run(self._call(load_ops().plasma_queue_join)))
        try:
            yield producer
        except BaseException as error:
            with contextlib.suppress(tf.errors.OpError, RuntimeError):
                run(producer._control("finish", failure=describe_failure(error), timeout_ms=0))
            raise
        run(producer._control("finish"))

    def _dataset(
        self, spec: Any, batch_size: int, with_keys: bool, timeout_ms: int | None
    ) -> tf.data.Dataset:
        leaves = tf.nest.flatten(spec)
        variant = self._call(
            load_ops().plasma_queue_dataset,
            batch_size,
            output_types=[leaf.dtype for leaf in leaves],
            output_shapes=[leaf.shape for leaf in leaves],
            with_keys=with_keys,
            timeout_ms=milliseconds(timeout_ms),
        )
        options = tf.data.Options()
        # What is read ahead is consumed, so only the user should ask for that.
        options.experimental_optimization.inject_prefetch = False
        # Readers already share the elements; a shard would drop its peers' share.
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        return _Source(variant, spec).with_options(options)


def _scope_device() -> str:
    """Return the device that the caller's scopes ask for."""
    if tf.executing_eagerly():
        return str(_eager_context().device_name)
    return str(tf.no_op().device)
