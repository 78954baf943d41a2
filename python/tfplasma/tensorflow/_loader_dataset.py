"""A Loader's batches as a tf.data.Dataset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfplasma import _elements
from tfplasma._elements import Names
from tfplasma._loader import batches
from tfplasma._loader.backend import Backend
from tfplasma._loader.in_caller import InCaller
from tfplasma._loader.maker import Recipe
from tfplasma._loader.pool import Pool
from tfplasma.tensorflow._delivery import Nesting, deliver
from tfplasma.tensorflow._keras import prepare_keras
from tfplasma.tensorflow._library import load_ops
from tfplasma.tensorflow._placement import host_tensor
from tfplasma.tensorflow._source import Source

if TYPE_CHECKING:
    from tfplasma import Loader


class _Passes(Source):
    """A dataset each of whose iterators is a pass over the loader, which it keeps alive."""

    def __init__(self, batched: tf.data.Dataset, loader: Loader, cardinality: int) -> None:
        self._kept, self._cardinality = (batched, loader), cardinality
        super().__init__(batched._variant_tensor, batched.element_spec)

    def cardinality(self) -> tf.Tensor:
        # A generator's dataset has none of its own. An asserted one would fail a resumed pass.
        return tf.constant(self._cardinality, tf.int64)


def dataset_of(
    loader: Loader, backend: Backend, recipe: Recipe, shapes: Any, device: Any
) -> tf.data.Dataset:
    """Do the work of `Loader.dataset`."""
    prepare_keras(for_stream=False)
    names, specs = _specs(loader, backend, recipe, shapes)
    cardinality = tf.data.UNKNOWN_CARDINALITY if recipe.strands else recipe.length

    def source(spec: Any) -> tf.data.Dataset:
        if isinstance(backend, Pool):
            return _from_store(backend, names, spec, cardinality)
        assert isinstance(backend, InCaller)
        return _from_caller(backend, names, specs)

    nesting, in_store = Nesting(batches.rebuild, names), isinstance(backend, Pool)
    batched = deliver(source, tuple(specs), nesting, home="", device=device, can_upload=in_store)
    dataset = _Passes(batched, loader, cardinality)
    dataset._options_attr = batched._options_attr
    return dataset


def _specs(
    loader: Loader, backend: Backend, recipe: Recipe, shapes: Any
) -> tuple[Names, list[tf.TensorSpec]]:
    components = backend.components()
    if not components:
        for _ in loader:  # The first batch has failed, and this raises its error.
            break
        raise ValueError("the Loader has no batch from which to take its dataset's types")
    names = tuple(name for name, _, _ in components)
    by_name = isinstance(shapes, Mapping) and set(shapes) == set(_elements.describe_all(names))
    # An error shows a lone array's shape in a list, as for a staging area.
    in_a_list = isinstance(shapes, list) and len(shapes) == 1 and not isinstance(shapes[0], int)
    if shapes is not None and not by_name and not (in_a_list and shapes[0] is not None):
        shapes = (shapes,)
    is_full = recipe.drop_remainder and recipe.batch_size is not None and recipe.collate is None
    specs = []
    for (name, code, common), given in zip(
        components, _elements.shapes_by_leaf(names, shapes), strict=True
    ):
        shape = None if common is None else [None if size < 0 else size for size in common]
        if is_full and shape and b"<sparse" not in name:
            shape[0] = recipe.batch_size
        specs.append(tf.TensorSpec(shape if shapes is None else given, code))
    return names, specs


def _from_store(pool: Pool, names: Names, spec: Any, cardinality: int) -> tf.data.Dataset:
    specs = tf.nest.flatten(spec)
    types, shapes = [leaf.dtype for leaf in specs], [leaf.shape for leaf in specs]
    handle = load_ops().plasma_staging_area(
        component_types=types,
        shapes=shapes,
        names=names,
        queue_name=pool.queue_name,
        owned_by_handle=True,
        plasma_store_socket_name=pool.socket,
        kind="sequence",
    )
    one = host_tensor(1, tf.int64, "")
    variant = load_ops().plasma_queue_dataset(handle, one, types, shapes, cardinality=cardinality)
    return Source(variant, spec)


def _from_caller(caller: InCaller, names: Names, specs: list[tf.TensorSpec]) -> tf.data.Dataset:
    def read() -> Iterator[tuple[Any, ...]]:
        for its_names, leaves in caller.read_leaves():
            types = [
                tf.string if leaf.dtype == object else tf.as_dtype(leaf.dtype) for leaf in leaves
            ]
            if (its_names, types) != (names, [spec.dtype for spec in specs]):
                raise ValueError(
                    "a batch's nesting or dtypes are unlike those of the first batches"
                )
            for leaf, spec in zip(leaves, specs, strict=True):
                if not spec.shape.is_compatible_with(leaf.shape):
                    raise ValueError(
                        f"a batch has shape {leaf.shape} where the first batches had {spec.shape}. "
                        "If it may vary, declare it with dataset(shapes=...)"
                    )
            yield tuple(leaves)

    return tf.data.Dataset.from_generator(read, output_signature=tuple(specs))
