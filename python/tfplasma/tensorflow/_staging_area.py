"""TensorFlow's StagingArea, in the store."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfplasma import _native
from tfplasma._store import default_socket
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._queue import Queue, milliseconds


def _spec_from_store(
    shared_name: str | None, store: str | os.PathLike[str] | None, timeout_ms: int | None
) -> tuple[list[tf.DType], list[Any], list[str] | None]:
    if not shared_name:
        raise ValueError("a StagingArea needs dtypes, or a shared_name from which to take them")
    client = _native.Client(os.fsencode(store or default_socket()))
    spec = _native.queue_spec(False, shared_name.encode(), 0, 0, 0, 0, [])
    _, components = _native.queue_open(client, spec, True, milliseconds(timeout_ms))
    names = [name.decode() for name, _, _ in components]
    shapes = [
        None if shape is None else [None if n < 0 else n for n in shape]
        for _, _, shape in components
    ]
    return [tf.as_dtype(code) for _, code, _ in components], shapes, names if any(names) else None


class StagingArea(Queue):
    """TensorFlow's class, with its arguments, methods and errors; docs/staging.md has the rest.

    `store` is the socket, by default resolved where the kernels run. Without `dtypes`, it waits
    up to `timeout_ms` until the shared area knows its types and shapes, and takes those.
    """

    def __init__(
        self,
        dtypes: Sequence[tf.DType] | None = None,
        shapes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
        *,
        store: str | os.PathLike[str] | None = None,
        producers: int = 0,
        timeout_ms: int | None = None,
    ) -> None:
        if dtypes is None:
            dtypes, shapes, names = _spec_from_store(shared_name, store, timeout_ms)
        for what, given in [("shapes", shapes), ("names", names)]:
            if given is not None and len(given) != len(dtypes):
                raise ValueError(f"StagingArea {what} must be the same length as dtypes")
        if min(capacity, memory_limit) < 0:
            raise ValueError("capacity or memory_limit is less than minimum 0")
        self.dtypes, self.names = dtypes, names
        self.shapes = [
            tf.TensorShape(s) for s in ([None] * len(dtypes) if shapes is None else shapes)
        ]
        self.capacity, self.memory_limit = capacity, memory_limit
        # The store keeps named components sorted, as tf.nest does.
        self._order = sorted(range(len(dtypes)), key=lambda i: names[i] if names else "")
        self._types = [tf.as_dtype(dtypes[i]) for i in self._order]
        super().__init__(
            load_ops().plasma_staging_area,
            shared_name,
            producers,
            store,
            "StagingArea",
            component_types=self._types,
            shapes=[self.shapes[i] for i in self._order],
            names=sorted(names or []),
            capacity=capacity,
            memory_limit=memory_limit,
        )
        self.name = shared_name or ("StagingArea" if self._eager else self._handle.op.name)

    def _components(self, values: Any) -> list[Any]:
        if isinstance(values, dict):
            if not self.names:
                raise ValueError("Staging areas must have names to enqueue a dictionary")
            if set(values) != set(self.names):
                raise ValueError(f"Keys {sorted(values)} do not match names {sorted(self.names)}")
            return [values[name] for name in self.names]
        if self.names:
            raise ValueError("You must enqueue a dictionary in a staging area with names")
        values = list(values) if isinstance(values, (list, tuple)) else [values]
        if len(values) != len(self.dtypes):
            raise ValueError(f"Unexpected number of inputs {len(values)} vs {len(self.dtypes)}")
        return list(values)

    def put(
        self, values: Any, name: str | None = None, *, timeout_ms: int | None = None
    ) -> tf.Operation:
        """Add an element. It waits for room in the area and in the store."""
        components, tensors = self._components(values), []
        for i, dtype in zip(self._order, self._types, strict=True):
            value = components[i]
            typed = hasattr(value, "dtype") and dtype != tf.string
            tensor = tf.convert_to_tensor(value, dtype_hint=None if typed else dtype)
            if tensor.dtype != dtype:
                raise ValueError(
                    f"Datatypes do not match: received {tensor.dtype.name}, not {dtype.name}"
                )
            if (
                self.shapes[i].rank != 0 or not tf.executing_eagerly()
            ):  # [] is not checked at run time.
                tensor.shape.assert_is_compatible_with(self.shapes[i])
            tensors.append(tensor)
        return self._call(
            load_ops().plasma_stage,
            self._producer,
            tensors,
            timeout_ms=milliseconds(timeout_ms),
            name=name,
        )

    def _element(self, tensors: list[tf.Tensor]) -> Any:
        tensors = self._to_caller(list(tensors))
        if not tf.executing_eagerly():
            for i, tensor in zip(self._order, tensors, strict=True):
                tensor.set_shape(self.shapes[i])
        if not self.names:
            return tensors
        by_name = dict(zip(sorted(self.names), tensors, strict=True))
        return {name: by_name[name] for name in self.names}

    def get(self, name: str | None = None, *, timeout_ms: int | None = None) -> Any:
        """Wait for the oldest element, and remove it. It is a list, or with names a dict."""
        return self._element(
            self._call(load_ops().plasma_unstage, self._types, milliseconds(timeout_ms), name=name)
        )

    def peek(self, index: Any, name: str | None = None, *, timeout_ms: int | None = None) -> Any:
        """Wait until there is an element at `index`, and leave it there."""
        return self._element(
            self._call(
                load_ops().plasma_stage_peek,
                index,
                self._types,
                milliseconds(timeout_ms),
                name=name,
            )
        )

    def size(self, name: str | None = None) -> tf.Tensor:
        return self._size(False, name)

    def clear(self, name: str | None = None) -> tf.Operation:
        return self._control("clear", name)

    def close(self, name: str | None = None) -> tf.Operation:
        """Refuse further puts. Readers get what is left, and then OutOfRangeError."""
        return self._control("close", name)

    def dataset(self, *, timeout_ms: int | None = None) -> tf.data.Dataset:
        """Return a source of dicts, tuples or lone tensors. Each iterator reads one epoch."""
        leaves = tuple(
            tf.TensorSpec(shape, dtype)
            for shape, dtype in zip(self.shapes, self.dtypes, strict=True)
        )
        spec = (
            dict(zip(self.names, leaves, strict=True))
            if self.names
            else leaves
            if len(leaves) > 1
            else leaves[0]
        )
        return self._dataset(spec, 1, False, timeout_ms)
