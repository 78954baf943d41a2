"""The one walk over nested values, for the elements of queues and for a Loader's batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tfplasma import _records
from tfplasma._paths import DICT, LIST, MAX_DEPTH, TUPLE

Path: TypeAlias = tuple[Any, ...]  # The keys and indices that lead to a value.
Container: TypeAlias = tuple[str, Mapping[Any, Any]]  # Its kind, and its parts by key or index.


class Nest(NamedTuple):
    """A leaf, or a container: a tuple, a list, a dict, or one of the records of `_records`."""

    kind: str
    keys: tuple[Any, ...] = ()
    parts: tuple[Nest, ...] = ()


def take_apart(value: Any) -> Container | None:
    """Return what a container holds, or None for any other value."""
    if isinstance(value, Mapping):
        return DICT, value
    if type(value) is not tuple and (record := _records.take_apart(value)):
        return record
    if isinstance(value, (tuple, list)):
        return TUPLE if isinstance(value, tuple) else LIST, dict(enumerate(value))
    return None


def walk(value: Any, visit: Callable[[Any, Path], Nest | Container], path: Path = ()) -> Nest:
    """Return how a value nests.

    Args:
        value: A leaf or a container.
        visit: Is called with each value and its path, in order. It returns a leaf's Nest, or a
            container, whose parts are then visited.
        path: That of the value itself.

    Raises:
        ValueError: The value nests too deeply, or holds itself.
    """
    if isinstance(found := visit(value, path), Nest):
        return found
    if len(path) >= MAX_DEPTH:
        raise ValueError(f"an element may nest at most {MAX_DEPTH} levels deep")
    kind, parts = found
    return Nest(kind, tuple(parts), tuple([walk(p, visit, (*path, k)) for k, p in parts.items()]))
