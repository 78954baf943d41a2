"""Seeds, saves and restores each kind of random generator."""

from __future__ import annotations

import ctypes
import functools
import inspect
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfplasma import _native

KERAS_STATE = "keras.src.backend.common.global_state"
_TENSORFLOW_GENERATORS = "tensorflow.python.ops.stateful_random_ops"
# Some libraries hold the global generators as their own, as SciPy's distributions do.
PYTHONS, NUMPYS = vars(random)["_inst"], vars(np.random.mtrand)["_rand"]


class Control(NamedTuple):
    """The calls that control one generator. A seed is 16 bytes."""

    seed: Callable[[bytes], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    runs_tensorflow: bool = False


def _number(seed: bytes) -> int:
    return int.from_bytes(seed, "little")


def _python(generator: Any) -> Control:
    base = random.Random  # A subclass's own methods are the user's code.
    return Control(
        lambda seed: base.seed(generator, _number(seed)),
        functools.partial(base.getstate, generator),
        functools.partial(base.setstate, generator),
    )


def _numpy_bits(bits: Any) -> Control:
    # Only the constructor sets the sequence from which `spawn` seeds other generators.
    constructors = [vars(cls).get("__init__") for cls in type(bits).__mro__]
    construct = next(c for c in constructors if c is not None and not inspect.isfunction(c))

    def set_state(saved: tuple[Any, Any]) -> None:
        construct(bits, saved[0])
        bits.state = saved[1]

    return Control(
        lambda seed: construct(bits, _number(seed)), lambda: (bits.seed_seq, bits.state), set_state
    )


def _numpy(generator: Any) -> Control:
    return _numpy_bits(vars(np.random.Generator)["bit_generator"].__get__(generator))


def memory_of(generator: Any, cls: type) -> Callable[[], bytes]:
    """Return what reads the fields of a class written in C. Its own getter is far slower."""
    header = object.__basicsize__
    fields = (ctypes.c_char * (cls.__basicsize__ - header)).from_address(id(generator) + header)
    return lambda kept_alive=generator: fields.raw  # type: ignore[misc]


def _numpy_legacy(generator: Any) -> Control:
    base: Any = np.random.RandomState
    # Its own fields name its bit generator, and keep the second of each pair of normal draws. While
    # they are as NumPy's last seeding left them, only the bit generator's state needs seeding.
    read_fields = memory_of(generator, base)
    last: tuple[bytes, Any, int] = b"", None, 0  # The fields, that generator, its state's address.

    def seed(seed: bytes) -> None:
        nonlocal last
        if read_fields() == last[0]:
            _native.seed_twister(last[2], seed)
        elif isinstance(bits := generator._bit_generator, np.random.MT19937):
            # One number would have only 32 bits, and some of a long run's batches would repeat.
            base.seed(generator, np.frombuffer(seed, np.uint32))
            last = read_fields(), bits, bits.ctypes.state_address
        else:
            base.set_state(
                generator, type(bits)(_number(seed)).state | {"has_gauss": 0, "gauss": 0}
            )

    return Control(
        seed,
        functools.partial(base.get_state, generator, legacy=False),
        functools.partial(base.set_state, generator),
    )


def _numpy_seed_sequence(sequence: Any) -> Control:
    """Changes only what it spawns. To seed a generator with it directly is the user's choice."""

    def set_count(count: int) -> None:
        state = sequence.state | {"n_children_spawned": count}
        np.random.SeedSequence.__init__(sequence, **state)

    return Control(
        lambda seed: set_count(_number(seed[:4]) >> 1),
        lambda: sequence.n_children_spawned,
        set_count,
    )


def _torch(generator: Any) -> Control:
    return Control(
        lambda s: generator.manual_seed(_number(s[:8])), generator.get_state, generator.set_state
    )


def _keras(generator: Any) -> Control:
    state = generator.state
    return Control(
        lambda seed: state.assign(np.frombuffer(seed[:8], np.uint32) >> 2),
        state.numpy,
        state.assign,
        runs_tensorflow=sys.modules["keras"].config.backend() == "tensorflow",
    )


def _tensorflow(generator: Any) -> Control:
    return Control(
        lambda seed: generator.reset_from_seed(_number(seed)),
        lambda: generator.state.numpy(),
        generator.reset,
        runs_tensorflow=True,
    )


def kinds() -> dict[type, Callable[[Any], Control]]:
    """Return how to control each class of generator, of the libraries that are imported."""
    known: dict[type, Callable[[Any], Control]] = {
        random.Random: _python,
        np.random.Generator: _numpy,
        np.random.BitGenerator: _numpy_bits,
        np.random.RandomState: _numpy_legacy,
        np.random.SeedSequence: _numpy_seed_sequence,
    }
    for module, name, control in [
        ("torch", "Generator", _torch),
        ("keras.src.random.seed_generator", "SeedGenerator", _keras),
        (_TENSORFLOW_GENERATORS, "Generator", _tensorflow),
    ]:
        if cls := getattr(sys.modules.get(module), name, None):
            known[cls] = control
    return known


def control_of(generator: Any) -> Control:
    """Return the control of a generator of one of the `kinds`."""
    make = next(make for cls, make in kinds().items() if issubclass(type(generator), cls))
    return make(generator)


def global_objects() -> dict[str, Any]:
    """Return the global generators that are objects like any other, by name."""
    found = {
        "random": PYTHONS,
        "numpy": NUMPYS,
        "torch": getattr(sys.modules.get("torch"), "default_generator", None),
        "tf.random": getattr(sys.modules.get(_TENSORFLOW_GENERATORS), "global_generator", None),
    }
    return {name: generator for name, generator in found.items() if generator is not None}


def global_controls(in_caller: bool, may_run_tensorflow: bool) -> Iterator[tuple[str, Control]]:
    """Yield the controls of the other global generators, by name."""
    if state := sys.modules.get(KERAS_STATE):
        # Without one, Keras makes its global generator anew, from Python's, when it first needs it.
        name = "global_seed_generator"
        set_state = functools.partial(state.set_global_attribute, name)
        get_state = functools.partial(state.get_global_attribute, name)
        yield "keras", Control(lambda _: set_state(None), get_state, set_state)
    if may_run_tensorflow and "tensorflow" in sys.modules:
        from tfplasma._loader.fetch import tensorflow_seeds as seeds

        start = functools.partial(seeds.start, in_caller=in_caller)
        yield "tensorflow", Control(lambda s: start(_number(s[:4]) >> 1), seeds.save, seeds.restore)
    if set_seed := getattr(sys.modules.get("cv2"), "setRNGSeed", None):
        # OpenCV offers no way to read its state.
        yield "cv2", Control(lambda s: set_seed(_number(s[:4]) >> 1), type(None), lambda _: None)
