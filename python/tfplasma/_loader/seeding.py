"""Seeds every random generator that a source may draw from."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfplasma._loader import reachable

_KERAS_STATE = "keras.src.backend.common.global_state"


class Generator(NamedTuple):
    """The calls that control one generator. A seed is 16 bytes."""

    seed: Callable[[bytes], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


def _number(seed: bytes) -> int:
    return int.from_bytes(seed, "little")


def _python(generator: Any) -> Generator:
    return Generator(lambda s: generator.seed(_number(s)), generator.getstate, generator.setstate)


def _numpy_legacy(generator: Any) -> Generator:
    # One number would have only 32 bits, and some of a long run's batches would then repeat.
    return Generator(
        lambda seed: generator.seed(np.frombuffer(seed, np.uint32)),
        generator.get_state,
        generator.set_state,
    )


def _numpy(generator: np.random.Generator) -> Generator:
    bits = generator.bit_generator
    set_state = functools.partial(setattr, bits, "state")
    return Generator(
        lambda s: set_state(type(bits)(_number(s)).state), lambda: bits.state, set_state
    )


def _torch(generator: Any) -> Generator:
    return Generator(
        lambda s: generator.manual_seed(_number(s[:8])), generator.get_state, generator.set_state
    )


def _keras(generator: Any) -> Generator:
    state = generator.state
    return Generator(
        lambda seed: state.assign(np.frombuffer(seed[:8], np.uint32) >> 2),
        state.numpy,
        state.assign,
    )


def _keras_global(module: Any) -> Generator:
    # Without one, Keras makes its global generator anew, from Python's, when it is first needed.
    name = "global_seed_generator"
    set_state = functools.partial(module.set_global_attribute, name)
    return Generator(
        lambda _: set_state(None), lambda: module.get_global_attribute(name), set_state
    )


def _tensorflow_global(tf: Any) -> Generator:
    return Generator(
        lambda s: tf.random.set_seed(_number(s[:4]) >> 1), lambda: None, lambda _: None
    )


def _control_of(value: Any) -> Generator | None:
    cls = type(value)
    if cls is random.Random:
        return _python(value)
    if cls is np.random.RandomState:
        return _numpy_legacy(value)
    if cls is np.random.Generator:
        return _numpy(value)
    if (cls.__module__, cls.__name__) == ("torch._C", "Generator"):
        return _torch(value)
    if cls.__name__ == "SeedGenerator" and cls.__module__.startswith("keras."):
        return _keras(value)
    return None


def _own_generators(root: Any) -> dict[bytes, Generator]:
    """Return the generators that `root` can reach, such as `self.rng`, by the way to each.

    Workers are copies of one process, so such a generator would repeat its draws in each of them.
    """
    return {path.encode(): found for path, found in reachable.search(root, _control_of)}


class Seeder:
    """Seeds the global generators of the libraries that are imported, and those that `root` has.

    TensorFlow's global seed cannot be restored, so it is set only `in_worker`.
    """

    def __init__(self, root: Any, in_worker: bool) -> None:
        self._in_worker = in_worker
        self._module_count = 0
        self._generators = _own_generators(root) | {
            b"random": _python(random),
            b"numpy": _numpy_legacy(np.random),
        }
        self.notice_imports()

    def notice_imports(self) -> bool:
        """Return whether a library with a global generator was imported since the last call."""
        if self._module_count == len(sys.modules):
            return False
        self._module_count, before = len(sys.modules), len(self._generators)
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            self._generators[b"torch"] = _torch(generator)
        if _KERAS_STATE in sys.modules:
            self._generators[b"keras"] = _keras_global(sys.modules[_KERAS_STATE])
        if "tensorflow" in sys.modules and self._in_worker:
            self._generators[b"tensorflow"] = _tensorflow_global(sys.modules["tensorflow"])
        return len(self._generators) > before

    def seed(self, *key: object) -> None:
        """Give each generator a state of its own that depends only on `key`."""
        prefix = repr(key).encode()
        for name, generator in self._generators.items():
            generator.seed(hashlib.blake2b(prefix + name, digest_size=16).digest())

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        """Put every generator back as it was when the block ends."""
        states = [(generator, generator.get_state()) for generator in self._generators.values()]
        try:
            yield
        finally:
            for generator, state in states:
                generator.set_state(state)
