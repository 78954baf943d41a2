"""Notices draws from the generators of Python, NumPy and PyTorch, and saves their states."""

from __future__ import annotations

import contextlib
import functools
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfplasma._loader.fetch import generators, reachable


class _Access(NamedTuple):
    mark: Callable[[], Any]  # Its result changes with each draw, and costs little.
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]


def generator_classes() -> tuple[type, ...]:
    of_torch = getattr(sys.modules.get("torch"), "Generator", random.Random)
    of_numpy = np.random.Generator, np.random.BitGenerator, np.random.RandomState
    return (random.Random, of_torch, *of_numpy)


def global_generators() -> dict[str, Any]:
    found = generators.global_objects()
    return {name: found[name] for name in ("random", "numpy", "torch") if name in found}


class Draws:
    """Some generators, by name. Their states are plain values, which any checkpoint can hold."""

    def __init__(self, by_name: Mapping[str, Any]) -> None:
        self._access = {name: _access_to(generator) for name, generator in by_name.items()}
        self._marks = [access.mark for access in self._access.values()]
        self._known: dict[str, tuple[Any, Any]] = {}  # Each has a mark, and the state at that time.
        self.names = self._access.keys()

    @classmethod
    def of(cls, roots: dict[str, Any]) -> Draws:
        """Return the global generators and all that the roots can reach."""
        globals_ = global_generators()
        found = reachable.search(roots, generator_classes())
        known = set(map(id, globals_.values()))
        return cls(globals_ | {name: g for name, g in found.items() if id(g) not in known})

    def marks(self) -> list[Any]:
        """Return a value for each generator, which is equal as long as nothing draws from that."""
        return [mark() for mark in self._marks]

    def states(self) -> dict[str, Any]:
        for name, access in self._access.items():
            if self._known.get(name, (None,))[0] != (mark := access.mark()):
                self._known[name] = mark, access.get_state()
        return {name: state for name, (_, state) in self._known.items()}

    def restore(self, states: Mapping[str, Any]) -> None:
        """Put each generator that `states` names into its state there."""
        for name in self.names & states.keys():
            self._access[name].set_state(states[name])

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        """Put every generator back as it was when the block ends."""
        before = self.states()
        try:
            yield
        finally:
            self.restore(before)


def _access_to(generator: Any) -> _Access:
    if isinstance(generator, np.random.Generator):
        return _access_to(generator.bit_generator)
    if isinstance(generator, np.random.BitGenerator):  # Its control's state is no plain value.
        get_plain = lambda: _plain(generator.state)  # noqa: E731
        is_large = isinstance(generator, np.random.MT19937)
        mark = generators.memory_of(generator, np.random.MT19937) if is_large else get_plain
        return _Access(mark, get_plain, functools.partial(setattr, generator, "state"))
    _, get_state, set_state, _ = generators.control_of(generator)
    if isinstance(generator, random.Random):
        mark = generators.memory_of(generator, random.Random.__mro__[1])
        return _Access(mark, get_state, lambda s: set_state((s[0], tuple(s[1]), s[2])))
    if isinstance(generator, np.random.RandomState):
        # It keeps the second of each pair of normal draws itself.
        own = generators.memory_of(generator, np.random.RandomState)
        bits = _access_to(generator._bit_generator).mark
        return _Access(lambda: (own(), bits()), lambda: _plain(get_state()), set_state)
    torch, get_bytes = sys.modules["torch"], lambda: get_state().numpy().tobytes()
    return _Access(
        get_bytes, get_bytes, lambda s: set_state(torch.frombuffer(bytearray(s), dtype=torch.uint8))
    )


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, (np.ndarray, np.generic)) else state
