"""Takes back what a source's own code has changed in it, as its epoch hooks do."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfplasma._loader.fetch import reachable

_MOST_OBJECTS, _MOST_BYTES = 10_000, 64 << 20  # They bound what is kept to go back to.
_LONGEST_SEARCHED = 1000  # A longer list or dict is kept, but not what it holds.
_SAMPLES = 1024  # A change to a list or an array is noticed by this many of its entries.
_ABSENT = object()


class Undo:
    """Keeps the dicts, lists and arrays of a source as they are now.

    Only those that change while it is watching are put back, so the user's own changes stay.
    """

    def __init__(self, source: Any, kinds: tuple[type, ...] = (dict, list, np.ndarray)) -> None:
        self._values = [value for value in _mutable_parts(source) if type(value) in kinds]
        self._originals: dict[int, Any] = {}
        room = _MOST_BYTES
        for value in sorted(self._values, key=_size_of):
            if (room := room - _size_of(value)) >= 0:
                self._originals[id(value)] = value.copy()
        self._changed: dict[int, set[Any]] = {}  # For a dict it has the keys.

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Note what changes during the block."""
        befores = list(map(_sample_of, self._values))
        try:
            yield
        finally:
            for value, before in zip(self._values, befores, strict=True):
                after = _sample_of(value)
                keys = before.keys() | after.keys()
                if changed := {
                    k for k in keys if _differ(before.get(k, _ABSENT), after.get(k, _ABSENT))
                }:
                    self._changed.setdefault(id(value), set()).update(changed)

    def restore(self) -> None:
        """Put back all that was noted, or raise ValueError if some of it was too large to keep."""
        changed = [value for value in self._values if id(value) in self._changed]
        if any(id(value) not in self._originals for value in changed):
            raise ValueError(
                "the Loader cannot go back to an earlier epoch or to another seed, because the "
                f"source's epoch hooks have changed over {_MOST_BYTES >> 20} MiB of it in place. "
                "Make a new source and a new Loader, or let the hooks shuffle only indices"
            )
        for value in changed:
            original = self._originals[id(value)]
            if not isinstance(value, dict):
                value[:] = original
                continue
            for key in self._changed[id(value)]:
                if key in original:
                    value[key] = original[key]
                else:
                    value.pop(key, None)
        self._changed.clear()


def _mutable_parts(source: Any) -> list[Any]:
    """Return the source's attributes as a dict, and the dicts, lists and arrays below them."""
    found, seen = [reachable.attributes_of(source)], {id(source)}
    for holder in found:
        if isinstance(holder, np.ndarray) or len(holder) > _LONGEST_SEARCHED:
            continue
        for value in holder.values() if isinstance(holder, dict) else holder:
            if id(value) in seen or len(found) >= _MOST_OBJECTS:
                continue
            seen.add(id(value))
            if type(value) in (dict, list) or (type(value) is np.ndarray and value.ndim > 0):
                found.append(value)
            elif hasattr(type(value), "on_epoch_end") or reachable.is_users(type(value).__module__):
                found.append(reachable.attributes_of(value))
    return found


def _size_of(value: Any) -> int:
    return int(value.nbytes) if isinstance(value, np.ndarray) else 8 * len(value)


def _sample_of(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value.copy()
    if isinstance(value, list):
        return {"length": len(value), **dict(enumerate(value[:: len(value) // _SAMPLES + 1]))}
    places = np.linspace(0, value.size - 1, min(value.size, _SAMPLES), dtype=np.int64)
    return {"bytes": value.flat[places].tobytes()}


def _differ(before: Any, after: Any) -> bool:
    is_plain = type(before) is type(after) and type(before) in (int, bytes)
    return bool(before != after) if is_plain else before is not after
