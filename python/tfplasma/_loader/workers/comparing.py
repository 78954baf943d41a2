"""Checks a fresh worker's first batch against the one that the caller makes."""

from __future__ import annotations

import contextlib
import pickle
from typing import Any

import numpy as np

from tfplasma._loader.batch import Batch, Path, leaves_of, spell
from tfplasma._loader.fetch import maker_of
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.fetch.undo import Undo
from tfplasma._loader.workers.in_caller import materialized

# A worker has no GPU and one thread, so its sums may be rounded differently.
_RELATIVE_ERROR, _ERROR_OF_LARGEST = 1e-5, 1e-6


def _leaves(batch: Batch | None) -> dict[Path, Any]:
    return dict(zip(leaves_of(batch.nest), batch.leaves, strict=True)) if batch else {}


def _made_here(source: Source, plan: Plan, position: int) -> dict[Path, Any] | None:
    # A file that the source opens on first use would keep it from being sent again.
    undo = Undo(source.source, kinds=(dict,))
    try:
        with undo.watching():
            batch = maker_of(source, in_caller=True).preview(plan.without_files(), position)
            return _leaves(batch and materialized(batch))
    except Exception:
        return None
    finally:
        with contextlib.suppress(ValueError):
            undo.restore()


def difference(pickled: bytes | None, source: Source, plan: Plan, position: int) -> str:
    """Return how a worker's batch differs from the caller's, or "". None stands for a failure."""
    theirs = None if pickled is None else _leaves(pickle.loads(pickled))
    ours = _made_here(source, plan, position)
    if ours is None or theirs is None:
        return "fails on a batch that this process can make" if ours is not None else ""
    unlike = [p for p in ours | theirs if not _are_alike(ours.get(p), theirs.get(p))]
    # A part that differs each time that it is made, such as a time, says nothing of the worker.
    again = (_made_here(source, plan, position) or {}) if unlike else {}
    for path in unlike:
        if _are_alike(ours.get(path), again.get(path)):
            return f"gives another batch{spell(path)} than this process does"
    return ""


def _are_alike(a: Any, b: Any) -> bool:
    if type(a) is not np.ndarray or type(b) is not np.ndarray:
        return type(a).__name__ == type(b).__name__ and repr(a) == repr(b)
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    if a.dtype.kind not in "fc":
        return (
            repr(a.tolist()) == repr(b.tolist())
            if a.dtype.hasobject
            else a.tobytes() == b.tobytes()
        )
    largest = np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.allclose(b, a, _RELATIVE_ERROR, largest * _ERROR_OF_LARGEST, equal_nan=True)
