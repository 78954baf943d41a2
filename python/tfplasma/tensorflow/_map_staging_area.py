"""TensorFlow's MapStagingArea, in the store."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfplasma._queues.map_components import MapComponents
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._queue import Queue, milliseconds


class MapStagingArea(Queue):
    """Elements by int64 key in the store, with the arguments, methods and errors of TensorFlow's.

    Every method takes `name`, its op's name. A `timeout_ms` limits the op's wait, which then fails
    with DeadlineExceededError. An op that fails has changed nothing.

    Args:
        dtypes: One for each component of an element.
        shapes: The components' shapes. A dimension of None may vary.
        names: Makes each element a dict with these keys.
        shared_name: Shares the area with every process that uses this name in the same store.
        ordered: Is only kept. A `get` with no key always takes the smallest.
        capacity: The most complete keys that it holds, or 0 for no limit.
        memory_limit: The most bytes that it holds, or 0 for no limit.
        store: The store's socket. The default is resolved where the kernels run.

    Raises:
        ValueError: The arguments do not match each other.
    """

    def __init__(
        self,
        dtypes: Sequence[Any],
        shapes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        ordered: bool = False,
        capacity: int = 0,
        memory_limit: int = 0,
        *,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        if shapes is not None and len(shapes) != len(dtypes):
            raise ValueError("StagingArea shapes must be the same length as dtypes")
        self._components = MapComponents(len(dtypes), names)
        self.dtypes, self.names, self.ordered = dtypes, names, ordered
        self.shapes = [tf.TensorShape(shape) for shape in shapes or [None] * len(dtypes)]
        self.capacity, self.memory_limit = capacity, memory_limit
        self._types = [tf.as_dtype(dtype) for dtype in dtypes]
        self._arguments = {"dtypes": dtypes, "shapes": self.shapes, "names": names}
        self._arguments |= {"ordered": ordered, "capacity": capacity, "memory_limit": memory_limit}
        order = self._components.order
        super().__init__(
            load_ops().plasma_staging_area,
            shared_name,
            0,
            store,
            "MapStagingArea",
            kind="map",
            component_types=[self._types[i] for i in order],
            shapes=[self.shapes[i] for i in order],
            names=[names[i] for i in order] if names else [],
            capacity=capacity,
            memory_limit=memory_limit,
        )
        self.name = shared_name or ("MapStagingArea" if self._eager else self._handle.op.name)

    def put(
        self,
        key: Any,
        vals: Any,
        indices: Sequence[int] | None = None,
        name: str | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> tf.Operation:
        """Return an op that gives a key some or all of its components, once there is room.

        The op fails with InvalidArgumentError if an incomplete key has one of them already, and
        with ResourceExhaustedError if they could never fit.

        Args:
            key: An int64 scalar.
            vals: A dict by name, or a list of tensors.
            indices: The component of each tensor in a list, in rising order.

        Raises:
            ValueError: The values' names, number, dtypes or shapes are not the area's.
        """
        chosen, values = self._components.to_put(vals, indices)
        tensors = []
        for index, value in zip(chosen, values, strict=True):
            tensor = self._to_tensor(value, self._types[index])
            tensor.shape.assert_is_compatible_with(self.shapes[index])
            tensors.append(tensor)
        in_store, positions = self._components.for_store(chosen)
        return self._call(
            load_ops().plasma_map_stage,
            self._on_host(key, tf.int64),
            self._on_host(in_store, tf.int32),
            [tensors[position] for position in positions],
            timeout_ms=milliseconds(timeout_ms),
            name=name,
        )

    def _take(
        self, key: Any, indices: Any, peek: bool, name: str | None, timeout_ms: int | None
    ) -> tuple[tf.Tensor, Any]:
        chosen = self._components.to_take(indices)
        in_store, positions = self._components.for_store(chosen)
        found, tensors = self._call(
            load_ops().plasma_map_unstage,
            self._on_host(0 if key is None else key, tf.int64),
            self._on_host(in_store, tf.int32),
            dtypes=[self._types[chosen[position]] for position in positions],
            by_key=key is not None,
            peek=peek,
            timeout_ms=milliseconds(timeout_ms),
            name=name,
        )
        found, *tensors = self._to_caller([found, *tensors])
        if not tf.executing_eagerly():
            for position, tensor in zip(positions, tensors, strict=True):
                tensor.set_shape(self.shapes[chosen[position]])
        return found, self._components.result(chosen, positions, tensors)

    def get(
        self,
        key: Any = None,
        indices: Any = None,
        name: str | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> tuple[Any, Any]:
        """Wait until a key is complete, and remove some or all of its components.

        The op fails with InvalidArgumentError if one of them has been removed already.

        Args:
            key: An int64 scalar, or None for the smallest key.
            indices: A list of the components' indices or names, in rising order. By default, all.

        Returns:
            The key, and a list of tensors, or a dict if they have names.
        """
        found, values = self._take(key, indices, False, name, timeout_ms)
        return found if key is None else key, values

    def peek(
        self,
        key: Any,
        indices: Any = None,
        name: str | None = None,
        *,
        timeout_ms: int | None = None,
    ) -> Any:
        """Return a key's tensors as `get` does, but without the key, and leave them."""
        return self._take(key, indices, True, name, timeout_ms)[1]

    def size(self, name: str | None = None) -> tf.Tensor:
        """Return the number of complete keys, as an int32 scalar."""
        return self._size(False, name)

    def incomplete_size(self, name: str | None = None) -> tf.Tensor:
        """Return the number of keys that still lack a component, as an int32 scalar."""
        return self._size(True, name)

    def clear(self, name: str | None = None) -> tf.Operation:
        """Return an op that drops all the keys, complete or not."""
        return self._control("clear", name)
