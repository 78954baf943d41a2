"""Keras's `PyDataset`, and any other source with `on_epoch_begin` or `on_epoch_end`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma._loader.fetch import reachable
from tfplasma._loader.fetch.indexed import Indexed
from tfplasma._loader.fetch.seeding import Seeder, States
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.fetch.undo import Undo
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.recipe import Recipe

_HOOKS = ("on_epoch_begin", "on_epoch_end")
_BASES = ("PyDataset", "Sequence")
_FLOW_MODULES = ("keras.src.legacy.preprocessing.image", "tf_keras.src.preprocessing.image")


def _is_from_keras(source: Any) -> bool:
    return any(c.__name__ in _BASES and "keras" in c.__module__ for c in type(source).__mro__)


def _has_hooks(source: Any) -> bool:
    """Return whether it has a hook other than those of Keras's base class, which do nothing."""
    classes = [cls for cls in type(source).__mro__ if cls.__name__ not in _BASES]
    return any(name in vars(cls) for cls in classes for name in _HOOKS)


class KerasSequence(Indexed):
    """Its hooks run in the caller, on the user's own object, with draws that the seed fixes."""

    def __init__(self, source: Any, recipe: Recipe) -> None:
        super().__init__(source, recipe)
        self.changes_itself = _has_hooks(source)
        self._undo: Undo | None = None
        self._seed, self._epoch = 0, -1  # This epoch has begun.
        self._states_at_end: States | None = None  # They are set once it has ended.
        if self.count_items() == ENDLESS and recipe.shuffle:
            raise ValueError("a PyDataset with no end cannot be shuffled: shuffle inside it")

    @staticmethod
    def accepts(source: Any) -> bool:
        return _is_from_keras(source) or (Indexed.accepts(source) and _has_hooks(source))

    def count_items(self) -> int:
        if not _is_from_keras(self.source) or not hasattr(type(self.source), "num_batches"):
            return len(self.source)
        return ENDLESS if (count := self.source.num_batches) is None else int(count)

    def begin_epoch(self, seed: int, epoch: int) -> None:
        is_past = (self._epoch, self._states_at_end is not None) > (epoch, False)
        if self._undo and (is_past or seed != self._seed):
            self._undo.restore()
            self._epoch, self._states_at_end = -1, None
        if not self.changes_itself:
            self._epoch, self._states_at_end = epoch - 1, None
        self._seed = seed
        while self._epoch < epoch:
            self.end_epoch(seed, self._epoch)
            with self._running_hooks():
                for flow in self._flows():
                    if flow.index_array is None:  # Each worker would otherwise shuffle by itself.
                        _seed_like_keras(flow, self._epoch + 1)
                        flow._set_index_array()
                getattr(self.source, "on_epoch_begin", _nothing)()
            self._epoch, self._states_at_end = self._epoch + 1, None

    def end_epoch(self, seed: int, epoch: int) -> None:
        has_begun = (seed, epoch) == (self._seed, self._epoch) and epoch >= 0
        if self.changes_itself and has_begun and self._states_at_end is None:
            with self._running_hooks() as seeder:
                for flow in self._flows():
                    _seed_like_keras(flow, epoch + 1)
                getattr(self.source, "on_epoch_end", _nothing)()
                self._states_at_end = seeder.states()

    @contextlib.contextmanager
    def _running_hooks(self) -> Iterator[Seeder]:
        """Seed the generators. The hook that begins an epoch draws on from the one before it."""
        seeder = Seeder(self.roots(), in_caller=True)
        if self._undo is None and self.changes_itself:
            self._undo = Undo(self.source)
        with seeder.restoring(), self._undo.watching() if self._undo else contextlib.nullcontext():
            seeder.seed(self._seed, self._epoch, "hooks")
            seeder.restore(self._states_at_end or {})
            yield seeder

    def _flows(self) -> list[Any]:
        """Return the results of `ImageDataGenerator.flow` that the source is, or holds."""
        classes = tuple(sys.modules[name].Iterator for name in _FLOW_MODULES if name in sys.modules)
        return list(reachable.search({"0": self.source}, classes).values()) if classes else []

    def opened(self) -> Source:
        flows = [flow for flow in self._flows() if flow.seed is not None]
        first = self._epoch * self.count_items() % 2**30
        return Indexed(_Counted(self.source, flows, first) if flows else self.source, self.recipe)


def _nothing() -> None:
    pass


def _seed_like_keras(flow: Any, epoch: int) -> None:
    """Let two flows with one seed, such as those of images and of masks, shuffle alike."""
    if flow.seed is not None:
        np.random.seed((flow.seed + epoch * len(flow)) % 2**32)


class _Counted:
    """Sets the count from which a flow with a seed draws. Each worker would count for itself."""

    def __init__(self, source: Any, flows: list[Any], first: int) -> None:
        self._source, self._flows, self._first = source, flows, first

    def __getitem__(self, index: int) -> Any:
        for flow in self._flows:
            flow.total_batches_seen = self._first + index
        return self._source[index]
