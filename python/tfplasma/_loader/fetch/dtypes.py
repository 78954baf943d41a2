"""Gives Python's numbers, which have no dtype, the same one in every batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfplasma._loader.batch import ARRAY, EMPTY, NUMBERS, Batch, Path, leaves_of
from tfplasma._loader.fetch.leaves import cast_exactly, standard


class CommonDtypes:
    """The dtype of each leaf, in the batches that it has been shown."""

    def __init__(self) -> None:
        self.by_path: dict[Path, np.dtype[Any]] = {}
        self._of_arrays: set[Path] = set()  # Real arrays have fixed these dtypes.

    def note(self, batch: Batch) -> None:
        """Take a batch into account."""
        for (path, kind), leaf in zip(leaves_of(batch.nest).items(), batch.leaves, strict=True):
            if kind == ARRAY and path not in self._of_arrays:
                self._of_arrays.add(path)
                self.by_path[path] = standard(np.empty(0, leaf.dtype)).dtype
            elif kind == NUMBERS and path not in self._of_arrays:
                self.by_path[path] = _common(self.by_path.get(path, leaf.dtype), leaf.dtype)

    def apply(self, batch: Batch) -> None:
        """Cast a batch's Python numbers and empty lists to the known dtypes, if that is exact."""
        for i, (path, kind) in enumerate(leaves_of(batch.nest).items()):
            dtype, leaf = self.by_path.get(path), batch.leaves[i]
            if kind in (NUMBERS, EMPTY) and dtype is not None and dtype != leaf.dtype:
                cast = cast_exactly(leaf, dtype)
                batch.leaves[i] = leaf if cast is None else cast


def _common(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    # NumPy would choose floats, which hold neither of these.
    return np.dtype(np.uint64) if {a.kind, b.kind} == {"i", "u"} else np.result_type(a, b)
