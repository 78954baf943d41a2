"""Converts between an element, which may nest, and the store's flat list of named leaves."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfplasma import _paths, _records
from tfplasma._paths import DICT, TUPLE, Step

Names: TypeAlias = tuple[bytes, ...]
IsLeaf: TypeAlias = Callable[[Any], bool]

_COMMON_LEAVES = frozenset([np.ndarray, list, int, float, bool, bytes, str])


def _never(_: Any) -> bool:
    return False


def flatten(element: Any, is_leaf: IsLeaf = _never) -> tuple[Names, list[Any]]:
    """Return the names and the leaves of an element, in the store's order.

    A flat list or tuple has empty names, and a flat dict has its keys. Any other element names its
    leaves by their paths. A list counts as a tuple at the top, and as a leaf anywhere else.

    Args:
        element: Tuples, dicts and records that nest, or a lone leaf.
        is_leaf: Picks out the tuples that are leaves all the same.

    Raises:
        TypeError: A dict has a key that is not a string.
        ValueError: A container is empty, or they nest too deeply.
    """
    if type(element) in (list, tuple) and _COMMON_LEAVES.issuperset(map(type, element)):
        return (b"",) * len(element), list(element)
    element = tuple(element) if isinstance(element, list) else element
    items = _items(element, _paths.ROOT)
    if items is None:
        return (b"",), [element]
    if all(step.kind in (TUPLE, DICT) and _is_leaf(item, is_leaf) for step, item in items):
        names, leaves = _sorted([(step.key, item) for step, item in items])
        if isinstance(element, tuple) or (any(names) and _paths.parse(names) is None):
            return names, leaves
    return _sorted(list(_walk(items, _paths.ROOT, 1, is_leaf)))


def _sorted(named: list[tuple[str, Any]]) -> tuple[Names, list[Any]]:
    named.sort(key=operator.itemgetter(0))
    return tuple([name.encode() for name, _ in named]), [leaf for _, leaf in named]


def _is_leaf(value: Any, is_leaf: IsLeaf) -> bool:
    if type(value) in _COMMON_LEAVES or is_leaf(value):
        return True
    return not isinstance(value, (tuple, Mapping)) and _records.take_apart(value) is None


def _items(value: Any, path: str) -> list[tuple[Step, Any]] | None:
    """Return what a container holds, or None for a leaf."""
    if type(value) in _COMMON_LEAVES:
        return None
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"the keys of the dict at {path} must be strings, unlike {key!r}")
        return [(Step(DICT, 0, key), item) for key, item in value.items()]
    if record := _records.take_apart(value):
        fields = enumerate(record.fields.items())
        return [(Step(record.kind, i, key), item) for i, (key, item) in fields]
    if isinstance(value, tuple):
        return [(Step(TUPLE, i), item) for i, item in enumerate(value)]
    return None


def _walk(
    items: list[tuple[Step, Any]], path: str, depth: int, is_leaf: IsLeaf
) -> Iterator[tuple[str, Any]]:
    if not items:
        raise ValueError(f"the empty tuple or dict at {path} holds no tensor, so it cannot be kept")
    if depth > _paths.MAX_DEPTH:
        raise ValueError(f"an element may nest at most {_paths.MAX_DEPTH} levels deep")
    for step, item in items:
        below = path + step.spell(len(items))
        inner = None if is_leaf(item) else _items(item, below)
        if inner is None:
            yield below, item
        else:
            yield from _walk(inner, below, depth + 1, is_leaf)


def is_nested(names: Names) -> bool:
    """Return whether these are the names of a nested element."""
    return any(names) and _paths.parse(names) is not None


def rebuild(names: Names, leaves: list[Any]) -> Any:
    """Undo `flatten`. A flat element with no names comes back as a list."""
    if not any(names):
        return leaves
    if tree := _paths.parse(names):
        return _build(tree, leaves)
    return {name.decode(errors="replace"): leaf for name, leaf in zip(names, leaves, strict=True)}


def _build(tree: _paths.Tree, leaves: list[Any]) -> Any:
    if isinstance(tree, int):
        return leaves[tree]
    items = [_build(item, leaves) for item in tree.items]
    if tree.kind == TUPLE:
        return tuple(items)
    if tree.kind == DICT:
        return dict(zip(tree.keys, items, strict=True))
    return _records.rebuild(tree.kind, tree.keys, items)


def describe(names: Names, index: int) -> str:
    """Return how an error refers to one leaf."""
    return f"component {names[index].decode(errors='replace') or index}"


def describe_all(names: Names) -> list[str]:
    """Return the names as an error shows them."""
    return [name.decode(errors="replace") for name in names]


def shapes_by_leaf(names: Names, shapes: Any) -> list[Any]:
    """Return each leaf's shape, or None where `shapes` gives none.

    Args:
        names: Those of the leaves.
        shapes: None, a dict by name, a list in the order of the names, or shapes that nest as the
            element does. The parts of a ragged or sparse tensor can be given only by name.

    Raises:
        ValueError: The shapes do not match the leaves.
    """
    if shapes is None:
        return [None] * len(names)
    spelled = describe_all(names)
    if isinstance(shapes, Mapping) and set(shapes) == set(spelled):
        return [shapes[name] for name in spelled]
    tree = _paths.parse(names)
    if tree is None and not isinstance(shapes, Mapping) and len(shapes) == len(names):
        return list(shapes)
    found: list[Any] = [None] * len(names)
    if tree is None or not _collect_shapes(tree, shapes, found):
        leaves = f": {spelled}" if any(names) else ""
        raise ValueError(f"shapes must be the same length as dtypes, and nest as they do{leaves}")
    return found


def _collect_shapes(tree: _paths.Tree, shapes: Any, found: list[Any]) -> bool:
    if isinstance(tree, int):
        found[tree] = shapes
        return True
    if shapes is None:
        return True
    if tree.kind == _records.TEXT:
        shapes = [shapes]
    elif tree.kind == DICT and isinstance(shapes, Mapping) and set(shapes) == set(tree.keys):
        shapes = [shapes[key] for key in tree.keys]
    elif tree.kind == DICT or _records.is_tensor_kind(tree.kind):
        return False
    if not isinstance(shapes, Sequence) or len(shapes) != len(tree.items):
        return False
    pairs = zip(tree.items, shapes, strict=True)
    return all(_collect_shapes(item, shape, found) for item, shape in pairs)


def declared_leaves(dtypes: Any, names: Sequence[str] | None) -> tuple[Names, list[Any]]:
    """Return the names and dtypes of a declaration's leaves. Given `names`, they keep that order.

    Raises:
        ValueError: There are not as many names as dtypes.
    """
    if not isinstance(dtypes, Mapping) and names is not None:
        if len(names) != len(dtypes):
            raise ValueError("names must be the same length as dtypes")
        return tuple(name.encode() for name in names), list(dtypes)
    if isinstance(dtypes, Sequence) and not hasattr(dtypes, "_fields"):
        dtypes = list(dtypes)
    return flatten(dtypes)
