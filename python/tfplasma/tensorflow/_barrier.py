"""TensorFlow's Barrier, in the store."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, NamedTuple

import tensorflow as tf

from tfplasma import _tensors
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._placement import host_of, is_accelerator, only_on, scope_device
from tfplasma.tensorflow._queue import Queue, milliseconds

_SCALAR = tf.TensorShape([])


class BarrierTakeMany(NamedTuple):
    indices: tf.Tensor
    keys: tf.Tensor
    values: list[tf.Tensor]


def _checked_shapes(shapes: Any) -> list[tf.TensorShape]:
    if isinstance(shapes, tf.TensorShape) or all(n is None or isinstance(n, int) for n in shapes):
        shapes = [shapes]
    checked = [tf.TensorShape(shape) for shape in shapes]
    for i, shape in enumerate(checked):
        if not shape.is_fully_defined():
            raise ValueError(f"All shapes must be fully defined: {checked}")
        if shape.num_elements() == 0:
            raise ValueError(
                f"Empty tensors are not supported, but received shape '{shape}' at index {i}"
            )
    return checked


class Barrier(Queue):
    """Collects components by key, with the arguments, methods and errors of TensorFlow's Barrier.

    Every method takes `name`, its op's name. An op that fails has changed nothing. A barrier that
    is made in a GPU's scope runs on that GPU's host.

    Args:
        types: The dtype of each component.
        shapes: The full shape of each component for one key. The default is scalars.
        shared_name: Shares the barrier with every process that uses this name in the same store.
        name: The name of the barrier's op.
        store: The store's socket. The default is resolved where the kernels run.
        producers: How many producers must finish for the barrier to close.
        expiry_ms: Drop each key that is still incomplete this long after its first insert. The ops
            then fail with NotFoundError once the barrier is deleted or its store restarts.

    Raises:
        ValueError: A shape is not fully defined, or has no elements, or the expiry is negative.
    """

    def __init__(
        self,
        types: Any,
        shapes: Any = None,
        shared_name: str | None = None,
        name: str = "barrier",
        *,
        store: str | os.PathLike[str] | None = None,
        producers: int = 0,
        expiry_ms: int = 0,
    ) -> None:
        if expiry_ms < 0:
            raise ValueError(f"expiry_ms cannot be {expiry_ms}: pass 0 for no expiry")
        self._types = [
            tf.as_dtype(t) for t in (types if isinstance(types, (list, tuple)) else [types])
        ]
        declared = (
            [tf.TensorShape(None)] * len(self._types) if shapes is None else _checked_shapes(shapes)
        )
        self._shapes = [_SCALAR] * len(self._types) if shapes is None else declared
        self._arguments = {
            "types": self._types,
            "shapes": self._shapes,
            "name": name,
            "expiry_ms": expiry_ms,
        }
        asked = scope_device()
        with only_on(host_of(asked)) if is_accelerator(asked) else contextlib.nullcontext():
            super().__init__(
                functools.partial(load_ops().plasma_barrier, shared_name=shared_name or ""),
                shared_name,
                producers,
                store,
                name,
                component_types=self._types,
                shapes=declared,
                expiry_ms=expiry_ms,
            )
        self.name = name if self._eager else self._handle.op.name

    @property
    def barrier_ref(self) -> tf.Tensor:
        """The handle. Evaluating it opens the barrier."""
        return self._handle

    def insert_many(
        self,
        component_index: int,
        keys: Any,
        values: Any,
        name: str | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> tf.Operation:
        """Return an op that gives each key its row of `values` as one component, all or none.

        The op fails with InvalidArgumentError if a key already has this component, and with
        CancelledError if the barrier is closed and a key is new.

        Args:
            component_index: Which of the barrier's components the rows are.
            keys: A vector of strings.
            values: A dense tensor with a row for each key.
            timeout_ms: How long to wait for room in the store.
        """
        known = 0 <= component_index < len(self._types) and not hasattr(values, "dtype")
        with only_on(host_of(self._device)):
            keys = tf.convert_to_tensor(keys, tf.string)
            values = tf.convert_to_tensor(
                _tensors.unmasked(values),
                dtype_hint=self._types[component_index] if known else None,
            )
        if not tf.executing_eagerly():
            keys.shape.with_rank(1).assert_is_compatible_with(
                values.shape.with_rank_at_least(1)[:1]
            )
        insert = load_ops().plasma_barrier_insert_many
        return self._call(
            insert,
            self._on_host(self._producer, tf.int64),
            keys,
            values,
            component_index,
            milliseconds(timeout_ms),
            name=name,
        )

    def take_many(
        self,
        num_elements: Any,
        allow_small_batch: bool = False,
        timeout: int | None = None,
        name: str | None = None,
    ) -> BarrierTakeMany:
        """Wait for complete keys, remove them, and return their indices, keys and values.

        The op fails with OutOfRangeError if the barrier is closed and has too few.

        Args:
            num_elements: How many keys to take.
            allow_small_batch: Take fewer once the barrier is closed.
            timeout: How many milliseconds to wait.
        """
        count = None if tf.executing_eagerly() else tf.get_static_value(num_elements)
        rows = None if allow_small_batch else count
        return self._take(num_elements, rows, timeout, name, allow_small_batch=allow_small_batch)

    def take_up_to(
        self, num_elements: Any, name: str | None = None, *, timeout_ms: int | None = None
    ) -> BarrierTakeMany:
        """Wait for one complete key, and take as many as are complete, up to a limit.

        The result is as for `take_many`. The op fails with OutOfRangeError once the barrier is
        closed and has no key left, and with InvalidArgumentError if the limit is less than 1.

        Args:
            num_elements: The most keys to take.
            timeout_ms: How long to wait for the first.
        """
        return self._take(num_elements, None, timeout_ms, name, up_to=True)

    def _take(
        self, count: Any, rows: int | None, timeout_ms: int | None, name: str | None, **how: bool
    ) -> BarrierTakeMany:
        take = load_ops().plasma_barrier_take_many
        indices, keys, values = self._call(
            take, count, self._types, timeout_ms=milliseconds(timeout_ms), name=name, **how
        )
        if not tf.executing_eagerly():
            for tensor, shape in zip(
                [indices, keys, *values], [_SCALAR, _SCALAR, *self._shapes], strict=True
            ):
                tensor.set_shape(tf.TensorShape([rows]).concatenate(shape))
        return BarrierTakeMany(indices, keys, list(values))

    def remove(self, keys: Any, name: str | None = None) -> tf.Tensor:
        """Drop some keys, complete or not, and return how many there were, as an int32 scalar.

        Args:
            keys: A vector of strings. Unknown keys are ignored, and dropped ones can be used again.
        """
        with only_on(host_of(self._device)):
            keys = tf.convert_to_tensor(keys, tf.string)
        return self._call(load_ops().plasma_barrier_remove, keys, name=name)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> tf.Operation:
        """Return an op that refuses new keys, and if asked, drops the incomplete ones."""
        return self._control("close_and_cancel" if cancel_pending_enqueues else "close", name)

    def ready_size(self, name: str | None = None) -> tf.Tensor:
        """Return the number of complete keys, as an int32 scalar."""
        return self._size(False, name)

    def incomplete_size(self, name: str | None = None) -> tf.Tensor:
        """Return the number of keys that lack a component, as an int32 scalar."""
        return self._size(True, name)

    def dataset(
        self,
        batch_size: int = 1,
        *,
        with_keys: bool = False,
        timeout_ms: int | None = None,
        device: Any = None,
    ) -> tf.data.Dataset:
        """Return a dataset of batches, each of whose iterators reads one epoch.

        A batch is a tuple of components, or a lone one. A read fails as `StagingArea.dataset` says.

        Args:
            batch_size: The keys in each batch. The epoch's last may have fewer.
            with_keys: Make each batch `(indices, keys, components)`.
            timeout_ms: How long to wait for each batch.
            device: Where the batches arrive, as for `StagingArea.dataset`.
        """
        values = tuple(
            tf.TensorSpec([None, *shape], dtype)
            for shape, dtype in zip(self._shapes, self._types, strict=True)
        )
        spec = values if len(values) > 1 else values[0]
        if with_keys:
            spec = tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.string), spec
        return self._dataset(
            spec, batch_size=batch_size, with_keys=with_keys, timeout_ms=timeout_ms, device=device
        )
