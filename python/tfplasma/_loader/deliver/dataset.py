"""Delivers batches as a tf.data.Dataset."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from tfplasma import _elements
from tfplasma._elements import Names
from tfplasma._loader.deliver import sampling
from tfplasma._loader.deliver.declared import Declared
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.recipe import Recipe
from tfplasma._loader.schedule import Schedule
from tfplasma._loader.workers.backend import Backend
from tfplasma._loader.workers.pool import Dataset, Pool
from tfplasma.tensorflow._delivery import Nesting, deliver
from tfplasma.tensorflow._keras import prepare_keras
from tfplasma.tensorflow._library import count_batches_taken, load_ops
from tfplasma.tensorflow._placement import host_tensor
from tfplasma.tensorflow._source import Passes, Source, sources_of

if TYPE_CHECKING:
    from tfplasma import Loader

_ONE_TO_ONE = ("Map", "ParallelMap", "Prefetch", "Options", "CopyToDevice", "AssertCardinality")


class _OfLoader(Passes):
    """It keeps its loader alive."""

    def __init__(self, batched: tf.data.Dataset, loader: Loader) -> None:
        self._batched, self._loader, self._first_cardinality = batched, loader, _cardinality(loader)
        super().__init__(batched._variant_tensor, batched.element_spec)
        self.is_shuffled = loader._has_its_own_order()
        self._options_attr = batched._options_attr

    def cardinality(self) -> tf.Tensor:
        # A generator's dataset has none of its own. An asserted one would fail a resumed pass.
        return tf.constant(_cardinality(self._loader), tf.int64)

    def begin_epoch(self) -> bool:
        self._loader._begin_epoch()
        return _cardinality(self._loader) != self._first_cardinality

    def end_epoch(self) -> None:
        self._loader._end_epoch()


def loaders_in(data: Any) -> list[Loader]:
    """Return the Loaders that `data` reads, if it is a dataset."""
    return [source._loader for source in sources_of(data) if isinstance(source, _OfLoader)]


def first_regrouping(data: Any) -> str | None:
    """Return the name of a step of a Loader's pipeline that is not one-to-one, if there is one."""
    dataset = getattr(data, "_original_dataset", data)
    while not isinstance(dataset, _OfLoader):
        name = type(dataset).__name__.strip("_").removesuffix("Dataset")
        if name not in _ONE_TO_ONE:
            return name
        (dataset,) = dataset._inputs()
    return None


def _cardinality(loader: Loader) -> int:
    length = loader._count_batches()
    # MultiWorkerMirroredStrategy cuts each batch into one for each worker. Keras would make only as
    # many steps as there were batches, and so leave out the rest.
    is_cut = context.context()._collective_ops_server_def is not None and length != ENDLESS
    if length is None or is_cut:
        return int(tf.data.UNKNOWN_CARDINALITY)
    return int(tf.data.INFINITE_CARDINALITY) if length == ENDLESS else length


def _rebuild(names: Names, leaves: list[Any]) -> Any:
    rest = iter(leaves)
    leaves = [None if _elements.stands_for_nothing(name) else next(rest) for name in names]
    return _elements.rebuild(names, leaves)[0]


def dataset_of(
    loader: Loader, schedule: Schedule, backend: Backend, shapes: Any, device: Any
) -> tf.data.Dataset:
    """Do the work of `Loader.dataset`."""
    prepare_keras(for_stream=False)
    declared, common_shapes = sampling.declare(schedule, backend)
    specs = _specs(declared, common_shapes, schedule.source.recipe, shapes)

    def source(spec: Any) -> tf.data.Dataset:
        if isinstance(backend, Pool):
            return _from_store(backend, declared, spec, _cardinality(loader))
        return _from_caller(backend, declared, specs)

    nesting, in_store = Nesting(_rebuild, declared.nesting), isinstance(backend, Pool)
    batched = deliver(source, tuple(specs), nesting, home="", device=device, can_upload=in_store)
    return _OfLoader(batched, loader)


def _specs(
    declared: Declared, common_shapes: list[sampling.Shape], recipe: Recipe, shapes: Any
) -> list[tf.TensorSpec]:
    names = declared.nesting
    by_name = isinstance(shapes, Mapping) and set(shapes) == set(_elements.describe_all(names))
    # An error shows a lone array's shape in a list, as for a staging area.
    in_a_list = isinstance(shapes, list) and len(shapes) == 1 and not isinstance(shapes[0], int)
    if shapes is not None and not by_name and not (in_a_list and shapes[0] is not None):
        shapes = (shapes,)
    is_full = recipe.drop_remainder and recipe.batch_size is not None and recipe.collate is None
    specs, given = [], dict(zip(names, _elements.shapes_by_leaf(names, shapes), strict=True))
    for name, code, shape in zip(declared.names, declared.codes, common_shapes, strict=True):
        if is_full and shape and b"<sparse" not in name:
            shape[0] = recipe.batch_size
        specs.append(tf.TensorSpec(shape if shapes is None else given[name], code))
    return specs


def _from_store(pool: Pool, declared: Declared, spec: Any, cardinality: int) -> tf.data.Dataset:
    specs = tf.nest.flatten(spec)
    types, shapes = [leaf.dtype for leaf in specs], [leaf.shape for leaf in specs]
    handle = load_ops().plasma_staging_area(
        component_types=types,
        shapes=shapes,
        names=declared.names,
        queue_name=pool.sequence.address.name,
        owned_by_handle=True,
        plasma_store_socket_name=pool.socket,
        kind="sequence",
    )
    reader = pool.add_dataset(Dataset(declared, count_batches_taken))
    one = host_tensor(1, tf.int64, "")
    variant = load_ops().plasma_queue_dataset(
        handle, one, types, shapes, reader=reader, cardinality=cardinality
    )
    return Source(variant, spec)


def _from_caller(
    caller: Backend, declared: Declared, specs: list[tf.TensorSpec]
) -> tf.data.Dataset:
    def read() -> Iterator[tuple[Any, ...]]:
        with contextlib.closing(caller.read()) as batches:
            for batch in batches:
                leaves = declared.components(batch)[1]
                for leaf, spec in zip(leaves, specs, strict=True):
                    if not spec.shape.is_compatible_with(leaf.shape):
                        raise ValueError(
                            f"a batch has shape {leaf.shape} where the first batches had "
                            f"{spec.shape}. If it may vary, declare it with dataset(shapes=...)"
                        )
                yield tuple(map(np.asarray, leaves))

    return tf.data.Dataset.from_generator(read, output_signature=tuple(specs))
