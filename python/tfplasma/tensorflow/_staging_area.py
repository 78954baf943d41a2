"""TensorFlow's StagingArea, in the store."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfplasma import _elements, _native
from tfplasma._elements import Names
from tfplasma._private_store import default_socket
from tfplasma._protocol import Kind, open_request
from tfplasma._queues.base import add_groups, encode_spec, group_name
from tfplasma.tensorflow._delivery import Nesting
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._queue import Queue, milliseconds


def _client_of(store: str | os.PathLike[str] | None) -> _native.Client:
    return _native.Client(os.fsencode(store or default_socket()))


def _needed_for_groups(shared_name: str | None) -> str:
    if not shared_name:
        raise ValueError("a StagingArea with reader groups needs a shared_name")
    return shared_name


def _specs_from_store(
    shared_name: str | None, store: str | os.PathLike[str] | None, timeout_ms: int | None
) -> tuple[Names, list[tf.TensorSpec]]:
    if not shared_name:
        raise ValueError("a StagingArea needs dtypes, or a shared_name from which to take them")
    client, spec = _client_of(store), encode_spec(Kind.AREA, shared_name)
    components = open_request(client, spec, True, milliseconds(timeout_ms)).spec.components
    specs = [
        tf.TensorSpec(None if shape is None else [None if n < 0 else n for n in shape], code)
        for _, code, shape in components
    ]
    return tuple(name for name, _, _ in components), specs


def _shape_of(leaf: Any, given: Any) -> tf.TensorShape:
    """Return a leaf's shape, where the leaf is a dtype or a spec."""
    return tf.TensorShape(
        leaf.shape if given is None and isinstance(leaf, tf.TensorSpec) else given
    )


class StagingArea(Queue):
    """A queue of elements in the store, with the arguments, methods and errors of TensorFlow's.

        batches = StagingArea(shared_name="batches").dataset()
        model.fit(batches, epochs=10)

    Every method takes `name`, its op's name. A `timeout_ms` limits the op's wait, which then fails
    with DeadlineExceededError. An op that fails has changed nothing.

    Args:
        dtypes: One for each tensor. They may nest as the elements do, and may be specs, those of
            ragged and sparse tensors too. By default they are taken from the shared area, once it
            knows them.
        shapes: The tensors' shapes, in a list, in a dict by name, or nested as the elements are.
            A dimension of None may vary. Without `dtypes`, the default is what the elements so far
            have in common, with an unknown first dimension.
        names: Makes each element a dict with these keys.
        shared_name: Shares the area with every process that uses this name in the same store.
        capacity: The most elements that it holds, or 0 for no limit.
        memory_limit: The most bytes that it holds, or 0 for no limit.
        store: The store's socket. The default is resolved where the kernels run.
        producers: How many producers must finish for the area to close.
        timeout_ms: How long to wait for the shared area's dtypes.
        groups: Reader groups that a shared area has from now on. See `group`.

    Raises:
        ValueError: The arguments do not match each other.
        TimeoutError: The shared area did not get its dtypes in time.
    """

    def __init__(
        self,
        dtypes: Any = None,
        shapes: Any = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
        *,
        store: str | os.PathLike[str] | None = None,
        producers: int = 0,
        timeout_ms: int | None = None,
        groups: Iterable[str] = (),
    ) -> None:
        if min(capacity, memory_limit) < 0:
            raise ValueError("capacity or memory_limit is less than minimum 0")
        if groups:
            add_groups(_client_of(store), _needed_for_groups(shared_name), groups)
        if dtypes is None:
            leaf_names, leaves = _specs_from_store(shared_name, store, timeout_ms)
        else:
            leaf_names, leaves = _elements.declared_leaves(dtypes, names)
        types = [tf.as_dtype(v.dtype if isinstance(v, tf.TensorSpec) else v) for v in leaves]
        self.shapes = list(map(_shape_of, leaves, _elements.shapes_by_leaf(leaf_names, shapes)))
        self.dtypes = dtypes if isinstance(dtypes, Sequence) and list(dtypes) == leaves else types
        self.names = names or (_elements.describe_all(leaf_names) if any(leaf_names) else None)
        self.capacity, self.memory_limit = capacity, memory_limit
        shapes = dict(zip(self.names, self.shapes, strict=True)) if self.names else self.shapes
        self._arguments = {"dtypes": types, "shapes": shapes, "names": self.names}
        self._arguments |= {"capacity": capacity, "memory_limit": memory_limit}

        # The store keeps the leaves sorted by name. The private attributes are in that order.
        order = sorted(range(len(leaves)), key=leaf_names.__getitem__)
        self._names = tuple(leaf_names[i] for i in order)
        self._types = [types[i] for i in order]
        self._shapes = [self.shapes[i] for i in order]
        super().__init__(
            load_ops().plasma_staging_area,
            shared_name,
            producers,
            store,
            "StagingArea",
            component_types=self._types,
            shapes=self._shapes,
            names=list(self._names) if self.names else [],
            capacity=capacity,
            memory_limit=memory_limit,
        )
        self.name = shared_name or ("StagingArea" if self._eager else self._handle.op.name)

    def _leaves(self, values: Any) -> list[Any]:
        """Return an element's leaves, in the store's order."""
        if _elements.is_nested(self._names):
            names, leaves = _elements.flatten(values, like=self._names)
            if names != self._names:
                keys = _elements.describe_all(names)
                raise ValueError(f"Keys {keys} do not match names {self.names}")
            return leaves
        if isinstance(values, Mapping):
            if not self.names:
                raise ValueError("Staging areas must have names to enqueue a dictionary")
            if set(values) != set(self.names):
                raise ValueError(f"Keys {sorted(values)} do not match names {sorted(self.names)}")
            return [values[name] for name in sorted(self.names)]
        if self.names:
            raise ValueError("You must enqueue a dictionary in a staging area with names")
        leaves = list(values) if isinstance(values, (list, tuple)) else [values]
        if len(leaves) != len(self._types):
            raise ValueError(f"Unexpected number of inputs {len(leaves)} vs {len(self._types)}")
        return leaves

    def put(
        self, values: Any, name: str | None = None, *, timeout_ms: int | None = None
    ) -> tf.Operation:
        """Return an op that adds an element, once there is room in the area and in the store.

        The op fails with CancelledError if the area is closed, and with ResourceExhaustedError if
        the element could never fit.

        Args:
            values: The element: tensors, or what converts to them, nested as declared.

        Raises:
            ValueError: The element's nesting, dtypes or shapes are not the area's.
            TypeError: A leaf cannot be kept as it is.
        """
        tensors = []
        for value, dtype, shape in zip(
            self._leaves(values), self._types, self._shapes, strict=True
        ):
            tensor = self._to_tensor(value, dtype)
            if shape.rank != 0 or not tf.executing_eagerly():  # [] is not checked at run time.
                tensor.shape.assert_is_compatible_with(shape)
            tensors.append(tensor)
        stage, producer = load_ops().plasma_stage, self._on_host(self._producer, tf.int64)
        return self._call(stage, producer, tensors, milliseconds(timeout_ms), name=name)

    def _element(self, tensors: list[tf.Tensor]) -> Any:
        tensors = self._to_caller(list(tensors))
        if not tf.executing_eagerly():
            for tensor, shape in zip(tensors, self._shapes, strict=True):
                tensor.set_shape(shape)
        if not self.names or _elements.is_nested(self._names):
            return _elements.rebuild(self._names, tensors)
        by_name = dict(zip(sorted(self.names), tensors, strict=True))
        return {name: by_name[name] for name in self.names}

    def get(self, name: str | None = None, *, timeout_ms: int | None = None) -> Any:
        """Wait for the oldest element, whatever its epoch, and remove it.

        The op fails with OutOfRangeError once the area is closed and empty, and with AbortedError
        if it is empty after its last producer has failed.

        Returns:
            The element: a list of tensors, a dict if they have names, or nested as declared.
        """
        unstage = load_ops().plasma_unstage
        return self._element(self._call(unstage, self._types, milliseconds(timeout_ms), name=name))

    def peek(self, index: Any, name: str | None = None, *, timeout_ms: int | None = None) -> Any:
        """Wait until there is an element at `index`, and return it as `get` does, but leave it."""
        peek = load_ops().plasma_stage_peek
        return self._element(
            self._call(peek, index, self._types, milliseconds(timeout_ms), name=name)
        )

    def group(self, name: str) -> StagingArea:
        """Return the area as one group of readers sees it. Its `delete` makes the group leave.

        Every group gets every element, from one copy in memory, and a group's readers share them.
        A new group gets the elements from now on, or in graph mode from its first run.

        Raises:
            ValueError: The name is empty, or the area has no `shared_name`.
        """
        its_name = group_name(_needed_for_groups(str(self._attributes["queue_name"])), name)
        store = str(self._attributes["plasma_store_socket_name"])
        return StagingArea(**self._arguments, shared_name=its_name, store=store)

    def size(self, name: str | None = None) -> tf.Tensor:
        """Return the number of elements, as an int32 scalar."""
        return self._size(False, name)

    def clear(self, name: str | None = None) -> tf.Operation:
        """Return an op that drops all the elements."""
        return self._control("clear", name)

    def close(self, name: str | None = None) -> tf.Operation:
        """Return an op that refuses further puts. Readers get the rest, then OutOfRangeError."""
        return self._control("close", name)

    def dataset(self, *, timeout_ms: int | None = None, device: Any = None) -> tf.data.Dataset:
        """Return a dataset of the elements, each of whose iterators reads one epoch.

        A flat element is a dict, a tuple or a lone tensor. A read fails with AbortedError if a
        producer has failed, and with UnavailableError if the store has gone or was restarted.

        Args:
            timeout_ms: How long to wait for each element.
            device: A GPU, such as "/GPU:0", to which each element is uploaded beside the running
                step. Only `prefetch` may follow. The default is the CPU, with no copy.

        Raises:
            ValueError: `device` is not a device's name.
        """
        specs = tuple(map(tf.TensorSpec, self._shapes, self._types))
        spec: Any = specs if len(specs) > 1 else specs[0]
        nesting = None
        if _elements.is_nested(self._names):
            spec, nesting = specs, Nesting(_elements.rebuild, self._names)
        elif self.names:
            by_name = dict(zip(sorted(self.names), specs, strict=True))
            spec = {name: by_name[name] for name in self.names}
        return self._dataset(spec, nesting, timeout_ms=timeout_ms, device=device)
