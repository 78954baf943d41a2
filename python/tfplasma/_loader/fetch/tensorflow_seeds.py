"""Seeds TensorFlow's random ops, such as `tf.random.uniform`, for one batch.

`tf.random.set_seed` will not do. It cannot be undone, and it drops every kernel of the process,
which restarts the trainer's own random ops. And a `tf.function` keeps the seeds that it was traced
with. So this module swaps the seed itself, and runs functions that have random ops eagerly.
"""

from __future__ import annotations

import dataclasses
import functools
import random
import threading
import weakref
from typing import Any

from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import random_seed

_MOST_KEPT_SEEDS = 256  # Each leaves kernels in TensorFlow's cache, which a worker then clears.


@dataclasses.dataclass
class _Batch:
    seed: int
    in_caller: bool
    has_drawn: bool = False


class _ThisThread(threading.local):
    batch: _Batch | None = None
    draws = 0


_thread = _ThisThread()
_drawn_seeds: set[int] = set()
_has_random_ops = weakref.WeakKeyDictionary[Any, bool]()


def start(seed: int, in_caller: bool) -> None:
    """Make the draws of this thread's ops depend only on the seed, until `restore`."""
    _install()
    restore((seed, _LazyRandom(seed), _Batch(seed, in_caller)))


def count_draws() -> int:
    """Return how many random ops this thread has run since the first `start`."""
    return _thread.draws


def save() -> tuple[Any, ...]:
    eager = context.context()
    return eager._seed, getattr(eager, "_rng", None), _thread.batch


def restore(saved: tuple[Any, ...]) -> None:
    eager = context.context()
    eager._seed, eager._rng, _thread.batch = saved


class _LazyRandom:
    """Gives each op its seed. Most batches have no op, and need not pay for a generator."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    @functools.cached_property
    def randint(self) -> Any:
        return random.Random(self._seed).randint


def _note_draw(batch: _Batch) -> None:
    # A kernel goes on from its last draw, so one that has had these seeds before must go.
    batch.has_drawn = True
    if batch.seed in _drawn_seeds or (not batch.in_caller and len(_drawn_seeds) > _MOST_KEPT_SEEDS):
        context.context().clear_kernel_cache()
        _drawn_seeds.clear()
    _drawn_seeds.add(batch.seed)


def _draws(function: Any, arguments: Any, keywords: Any) -> bool:
    if function not in _has_random_ops:
        batch, _thread.batch = _thread.batch, None
        try:
            graph = function.get_concrete_function(*arguments, **keywords).graph.as_graph_def()
        finally:
            _thread.batch = batch
        nodes = [*graph.node, *(n for inner in graph.library.function for n in inner.node_def)]
        _has_random_ops[function] = any("seed2" in node.attr for node in nodes)
    return _has_random_ops[function]


@functools.cache
def _install() -> None:
    get_seed, call = random_seed.get_seed, Function.__call__

    @functools.wraps(get_seed)
    def get_seed_in_batch(op_seed: Any) -> Any:
        _thread.draws += 1
        if (batch := _thread.batch) and not batch.has_drawn:
            _note_draw(batch)
        return get_seed(op_seed)

    @functools.wraps(call)
    def call_in_batch(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if _thread.batch and context.executing_eagerly() and _draws(self, arguments, keywords):
            return self.python_function(*_as_tensors(arguments), **_as_tensors(keywords))
        return call(self, *arguments, **keywords)

    random_seed.get_seed, Function.__call__ = get_seed_in_batch, call_in_batch


def _as_tensors(arguments: Any) -> Any:
    """Convert NumPy's values, as a traced function would get them."""
    import tensorflow as tf

    convert = tf.convert_to_tensor
    return tf.nest.map_structure(
        lambda a: convert(a) if type(a).__module__ == "numpy" else a, arguments
    )
