"""Finds the nesting, dtypes and shapes that all of a Loader's batches are likely to have."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from typing import TypeAlias

import numpy as np

from tfplasma._errors import ProducerFailed
from tfplasma._loader import order
from tfplasma._loader.batch import EMPTY, OBJECT, Batch, Path, leaves_of
from tfplasma._loader.deliver import padding
from tfplasma._loader.deliver.declared import Declared, without_trailing_nones
from tfplasma._loader.fetch.dtypes import CommonDtypes
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.schedule import Schedule
from tfplasma._loader.workers.backend import Backend
from tfplasma._loader.workers.in_caller import materialized

# None stands for a size that varies, or for a whole shape whose rank does.
Shape: TypeAlias = "list[int | None] | None"
_FIRST_BATCHES = 8


def declare(schedule: Schedule, backend: Backend) -> tuple[Declared, list[Shape]]:
    """Read some batches of the next epoch, and return their components and each one's shape.

    No pass starts. A failure after the first batch is left for the pass that comes to it.

    Raises:
        ValueError: There is no batch.
        TypeError: As for `Declared`.
        ProducerFailed: The first batch failed.
    """
    source, plan = schedule.preview()
    first: Batch | None = None
    dtypes, shapes = CommonDtypes(), dict[Path, Shape]()
    is_probed = source.recipe.collate is not None
    batches = backend.sample(_probing(source) if is_probed else source, _shortened(plan, source))
    try:
        for batch in batches:
            batch, padded_axes = padding.split(batch) if is_probed else (batch, {})
            batch = without_trailing_nones(batch)
            first = first or materialized(batch)
            dtypes.note(batch)
            _widen(shapes, batch, padded_axes)
    except ProducerFailed:
        if first is None:
            raise
    if first is None:
        raise ValueError("the Loader has no batch from which to take its dataset's types")
    declared = Declared(first, dtypes)
    return declared, [shapes[path] for path in declared.paths]


def _probing(source: Source) -> Source:
    probing = copy.copy(source)
    probing.recipe = source.recipe._replace(collate=padding.Probe(source.recipe))
    return probing


def _shortened(plan: Plan, source: Source) -> Plan:
    is_often_left_out = source.recipe.skips_errors and not source.recipe.is_batched
    count = min(plan.length, _FIRST_BATCHES * (8 if is_often_left_out else 1))
    if plan.order is None:
        return dataclasses.replace(plan, length=count)
    batches = [plan.order.indices(position).copy() for position in range(count)]
    if source.recipe.collate is not None and count < plan.length < order.ENDLESS:
        batches.append(plan.order.indices(plan.length - 1).copy())  # They may be sorted by length.
    batches += [np.array([index]) for index in source.unusual_items()] if count else []
    listed = order.Listed(batches, plan.order.drawn)
    return dataclasses.replace(plan, length=len(batches), order=listed)


def _widen(shapes: dict[Path, Shape], batch: Batch, padded_axes: dict[Path, set[int]]) -> None:
    for (path, kind), leaf in zip(leaves_of(batch.nest).items(), batch.leaves, strict=True):
        with contextlib.suppress(AttributeError):  # `Declared` refuses what is no array.
            # The last batch is often short, and an empty list need not stay so.
            varying = {0, *padded_axes.get(path, ()), *([leaf.ndim - 1] if kind == EMPTY else [])}
            shape = [None if axis in varying else size for axis, size in enumerate(leaf.shape)]
            known = shapes.get(path, shape)
            if known is None or len(known) != len(shape) or kind == OBJECT:
                shapes[path] = None
            else:
                shapes[path] = [a if a == b else None for a, b in zip(known, shape, strict=True)]
