"""What the staging areas and Barrier have in common: a handle, producers and a dataset."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfplasma import _tensors
from tfplasma._queues.base import finishing, new_reader_id
from tfplasma.tensorflow._delivery import Nesting, deliver
from tfplasma.tensorflow._keras import prepare_keras
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._placement import convert, host_tensor, only_on, scope_device
from tfplasma.tensorflow._source import Stream

if TYPE_CHECKING:
    from typing_extensions import Self


def milliseconds(timeout: int | None) -> int:
    return -1 if timeout is None else int(timeout)


_NO_READER_IS_LEFT = (tf.errors.CancelledError, tf.errors.NotFoundError, tf.errors.UnavailableError)


def _reopen(cls: type[Queue], arguments: dict[str, Any], producer: int) -> Queue:
    queue = cls(**arguments)
    queue._producer = producer
    return queue


class Queue:
    """A staging area or a barrier. One with a `shared_name` can be pickled."""

    _arguments: dict[str, Any]  # What opens the same queue in another process.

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
        self._device = scope_device() if self._eager else self._handle.device
        self._producer = 0
        self._reader = new_reader_id()

    def __reduce__(self) -> tuple[Any, ...]:
        if not self._shared:
            raise TypeError(
                f"another process cannot reach this {type(self).__name__}: give it a shared_name"
            )
        store = str(self._attributes["plasma_store_socket_name"])
        arguments = self._arguments | {
            "shared_name": self._attributes["queue_name"],
            "store": store and os.path.abspath(store),
        }
        if self._attributes["producers"]:
            arguments["producers"] = self._attributes["producers"]
        return _reopen, (type(self), arguments, self._producer)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _handle_here(self) -> tf.Tensor:
        """Return the handle. Another graph opens a shared queue itself, so it can be saved."""
        if not self._shared or (self._eager and tf.executing_eagerly()):
            return self._handle
        return self._make_handle(**self._attributes)

    def _is_in_this_graph(self) -> bool:
        return not self._eager and self._handle.graph is tf.compat.v1.get_default_graph()

    def _on_host(self, value: Any, dtype: tf.DType) -> Any:
        return host_tensor(value, dtype, self._device)

    def _to_tensor(self, value: Any, dtype: tf.DType) -> tf.Tensor:
        """Return a value to put as a tensor, or raise ValueError if it has another dtype."""
        typed = hasattr(value, "dtype") and dtype != tf.string
        tensor = convert(_tensors.unmasked(value), None if typed else dtype, self._device)
        if tensor.dtype != dtype:
            raise ValueError(
                f"Datatypes do not match: received {tensor.dtype.name}, not {dtype.name}"
            )
        return tensor

    def _call(self, op: Callable[..., Any], *inputs: Any, **attributes: Any) -> Any:
        """Run an op on the queue's device, whatever the caller's."""
        if self._is_in_this_graph():
            with self._handle.graph.colocate_with(self._handle.op):
                return op(self._handle, *inputs, **attributes)
        with tf.device(self._device or None) if tf.executing_eagerly() else only_on(self._device):
            return op(self._handle_here(), *inputs, **attributes)

    def _to_caller(self, tensors: list[tf.Tensor]) -> list[tf.Tensor]:
        """Move results to the caller's device. If it asks for none, they stay where they are."""
        if scope_device() in ("", self._device):
            return tensors
        return [tf.identity(tensor) for tensor in tensors]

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
            self._on_host(self._producer, tf.int64),
            self._on_host(failure, tf.string),
            action=action,
            timeout_ms=milliseconds(timeout_ms),
            name=name,
        )

    def _size(self, incomplete: bool, name: str | None) -> tf.Tensor:
        return self._call(load_ops().plasma_queue_size, incomplete=incomplete, name=name)

    def end_epoch(self, name: str | None = None, *, timeout_ms: int | None = None) -> tf.Operation:
        """End this writer's part of the epoch. Its next write waits until all have ended it.

        Args:
            name: The op's name.
            timeout_ms: How long to wait for the epoch before this one to end.

        Returns:
            The op, which fails with CancelledError if the queue is closed.
        """
        return self._control("end_epoch", name, timeout_ms=timeout_ms)

    def delete(self, name: str | None = None) -> tf.Operation:
        """Return an op, named `name`, that removes it from the store with all that is in it."""
        return self._control("delete", name)

    @contextlib.contextmanager
    def producer(
        self, session: tf.compat.v1.Session | None = None, *, stop_quietly: bool = False
    ) -> Iterator[Self]:
        """Be one of the producers for a `with` block, and yield an object to write through.

        If the block raises or this process dies, readers get a warning at once, and AbortedError
        after what arrived.

        Args:
            session: Runs the ops in graph mode. The default is the default session.
            stop_quietly: Leave the block with no error once the queue is closed or deleted, or its
                store has gone. That suits a loader whose trainer may stop early.

        Raises:
            RuntimeError: It was called inside a tf.function.
            ValueError: It has no session in graph mode.
            tf.errors.CancelledError: The queue was closed before this producer joined.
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

        def has_ended(error: BaseException) -> bool:
            # A deleted queue is made anew by a shared handle, and then lacks this producer.
            signs = (*_NO_READER_IS_LEFT, tf.errors.FailedPreconditionError)
            try:
                if stop_quietly and isinstance(error, signs):
                    run(producer._control("check_open"))
            except signs:
                return True
            return False

        with finishing(lambda *why: run(producer._control("finish", None, *why)), has_ended):
            yield producer

    def _dataset(
        self,
        spec: Any,
        nesting: Nesting | None = None,
        *,
        batch_size: int = 1,
        with_keys: bool = False,
        timeout_ms: int | None,
        device: Any,
    ) -> tf.data.Dataset:
        """Return the dataset. It is not colocated with the queue, whose device may differ."""
        prepare_keras(for_stream=True)
        with only_on(self._device):
            if self._shared and tf.executing_eagerly():
                # A handle names the store that it was opened in, and a dataset reads today's.
                handle = self._make_handle(owned_by_handle=True, **self._attributes)
            else:
                handle = self._handle if self._is_in_this_graph() else self._handle_here()

        def source(its_spec: Any) -> tf.data.Dataset:
            leaves = tf.nest.flatten(its_spec)
            variant = load_ops().plasma_queue_dataset(
                handle,
                self._on_host(batch_size, tf.int64),
                output_types=[leaf.dtype for leaf in leaves],
                output_shapes=[leaf.shape for leaf in leaves],
                with_keys=with_keys,
                reader=self._reader,
                timeout_ms=milliseconds(timeout_ms),
            )
            return Stream(variant, its_spec)

        return deliver(source, spec, nesting, home=self._device, device=device)
