"""Seeds every random generator that a source may draw from."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TypeAlias

from tfplasma._loader.fetch import generators, reachable
from tfplasma._loader.fetch.generators import Control

States: TypeAlias = dict[bytes, Any]

# Searches that find nothing may take this many seconds, and then this share of the time.
_FREE_SECONDS, _SEARCHING_SHARE = 0.05, 0.01
# Each of NumPy's generators has one of these.
_LOCKS = (type(threading.Lock()), type(threading.RLock()))

# A forked worker clears this. A draw from such a generator would end that worker anyway.
may_run_tensorflow = True


def seed_from(*key: object) -> int:
    """Return a number that depends only on `key`."""
    return int.from_bytes(_digest(repr(key).encode()), "little")


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()


class Seeder:
    """Seeds the global generators of the libraries that are imported, and those that roots reach.

    Workers are copies of one process, so a generator such as `self.rng` would otherwise repeat its
    draws in each of them.

    Args:
        roots: As for `reachable.search`.
        in_caller: Whether this is the user's own process, and not a worker.
    """

    def __init__(self, roots: dict[str, Any], in_caller: bool) -> None:
        self.in_caller, self._roots = in_caller, roots
        self._objects: dict[str, Any] = {}
        self._replaced: set[str] = set()
        self._controls: dict[bytes, Control] = {}
        self._to_restore: list[States] = []  # Each `restoring` block has an entry.
        self._search()
        self._start, self._wasted, self._is_suspect = time.perf_counter(), 0.0, False

    def _search(self) -> bool:
        """Find the generators, and return whether one is new."""
        kinds, globals_ = generators.kinds(), generators.global_objects()
        own = reachable.search(self._roots, tuple(kinds))
        global_ids = set(map(id, globals_.values()))
        objects = {path: g for path, g in own.items() if id(g) not in global_ids} | globals_
        # A source may replace a generator in every item. That counts as new only the first time.
        replaced = {path for path, g in self._objects.items() if objects.get(path, g) is not g}
        controls = {name: generators.control_of(g) for name, g in objects.items()}
        controls.update(generators.global_controls(self.in_caller, may_run_tensorflow))
        before, self._objects = self._controls, objects
        self._controls = {
            name.encode(errors="replace"): control
            for name, control in controls.items()
            if may_run_tensorflow or not control.runs_tensorflow
        }
        has_new = bool(self._controls.keys() - before.keys() or replaced - self._replaced)
        self._replaced |= replaced
        for states in self._to_restore:
            states.update({n: c.get_state() for n, c in self._controls.items() if n not in states})
        self._counted = [*_LOCKS, *kinds, *itertools.chain(*map(type.__subclasses__, kinds))]
        self._census = self._take_census()
        return has_new

    def _take_census(self) -> list[int]:
        """Return numbers that grow when a generator is made or a library is imported.

        Each instance of a class that is written in Python adds a reference to that class.
        """
        return [len(sys.modules), *map(sys.getrefcount, self._counted)]

    def finds_new_generators(self, is_first_batch: bool) -> bool:
        """Return whether a generator has appeared since the last seeding."""
        census = self._take_census()
        if census != self._census:
            self._is_suspect |= any(map(int.__gt__, census, self._census))
            self._census = census
        has_torch = b"torch" in self._controls  # Its generators leave no mark on the census.
        if not self._is_suspect and not has_torch:
            return False
        start = time.perf_counter()
        allowance = (start - self._start) * _SEARCHING_SHARE
        allowance = allowance + _FREE_SECONDS if self._is_suspect else allowance / 2
        if self._wasted > allowance and not is_first_batch:
            return False
        self._is_suspect = False
        if self._search():
            return True
        self._wasted += time.perf_counter() - start
        return False

    def seed(self, *key: object) -> None:
        """Give each generator a state of its own that depends only on `key`."""
        prefix = repr(key).encode()
        for name, control in self._controls.items():
            control.seed(_digest(prefix + name))
        if self.in_caller:  # The trainer's own code has run since the last batch.
            self._census = self._take_census()

    def seed_global(self, *key: object) -> None:
        """Do as `seed` does, but leave alone the generators that the roots hold."""
        prefix = repr(key).encode()
        for name, control in self._controls.items():
            if not name.startswith(b"/"):
                control.seed(_digest(prefix + name))

    def states(self) -> States:
        """Return the state of each generator."""
        return {name: control.get_state() for name, control in self._controls.items()}

    def restore(self, states: States) -> None:
        """Put the generators into the states that `states` has returned."""
        for name, control in self._controls.items():
            if name in states:
                control.set_state(states[name])

    @contextlib.contextmanager
    def restoring(self) -> Iterator[None]:
        """Put every generator back as it was when the block ends."""
        self._to_restore.append(self.states())
        try:
            yield
        finally:
            self.restore(self._to_restore.pop())
