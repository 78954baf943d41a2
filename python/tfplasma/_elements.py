"""Converts between an element, which may nest, and the store's flat list of named leaves."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfplasma import _nests, _paths, _records
from tfplasma._nests import Container, Nest, Path
from tfplasma._paths import DICT, LIST, TUPLE, Step

Names: TypeAlias = tuple[bytes, ...]
IsLeaf: TypeAlias = Callable[[Any], bool]

_PYTHON_SCALARS = frozenset([int, float, bool, bytes, str])
_COMMON_LEAVES = _PYTHON_SCALARS | {np.ndarray}
# The store knows only leaves, so an empty container is kept as a record with one field, which is
# an array with no items.
_EMPTY_DICT, _EMPTY_TUPLE = "empty/dict", "empty/tuple"
_NO_ITEMS = np.empty(0, np.uint8)
_LEAF = Nest("leaf")


def _never(_: Any) -> bool:
    return False


def flatten(
    element: Any, is_leaf: IsLeaf = _never, like: Names = (), nothing: Any = _NO_ITEMS
) -> tuple[Names, list[Any]]:
    """Return the names and the leaves of an element, in the store's order.

    A flat list or tuple has empty names, and a flat dict has its keys. Any other element names its
    leaves by their paths. A list counts as a tuple at the top. Anywhere else it is a leaf if one
    array can hold it.

    Args:
        element: Tuples, lists, dicts and records that nest, or a lone leaf.
        is_leaf: Picks out the tuples and lists that are leaves all the same.
        like: The names of an earlier element. Lists are then taken apart where its lists were.
        nothing: The leaf that stands for the contents of an empty dict or tuple.

    Raises:
        TypeError: A dict has a key that is not a string.
        ValueError: The element is empty, or nests too deeply.
    """
    if type(element) in (list, tuple) and _COMMON_LEAVES.issuperset(map(type, element)):
        return (b"",) * len(element), list(element)
    element = tuple(element) if isinstance(element, list) else element
    namer = _Namer(is_leaf, _paths.sequence_kinds(like), nothing)
    nest = _nests.walk(element, namer.visit)
    if nest is _LEAF:
        return (b"",), [element]
    if nest.kind in (TUPLE, DICT) and all(part is _LEAF for part in nest.parts):
        if nest.kind == TUPLE:
            return (b"",) * len(element), list(element)
        names, leaves = _sorted(list(element.items()))
        if any(names) and _paths.parse(names) is None:
            return names, leaves
    return _sorted(namer.leaves)


def _sorted(named: list[tuple[str, Any]]) -> tuple[Names, list[Any]]:
    named.sort(key=operator.itemgetter(0))
    return tuple([name.encode() for name, _ in named]), [leaf for _, leaf in named]


class _Namer:
    """Finds the `leaves` of one element, each with its path as text."""

    def __init__(self, is_leaf: IsLeaf, sequence_kinds: Mapping[str, str], nothing: Any) -> None:
        self._is_leaf, self._sequence_kinds, self._nothing = is_leaf, sequence_kinds, nothing
        self._names: dict[Path, str] = {(): _paths.ROOT}
        self.leaves: list[tuple[str, Any]] = []

    def visit(self, value: Any, path: Path) -> Nest | Container:
        name = self._names[path]
        is_leaf = path and (type(value) in _COMMON_LEAVES or self._is_leaf(value))
        container = None if is_leaf else _nests.take_apart(value)
        is_new_list = container and container[0] == LIST and name not in self._sequence_kinds
        if container is None or (is_new_list and _stacked_layout(value)):
            self.leaves.append((name, value))
            return _LEAF
        kind, parts = container
        if not parts and not path:
            raise ValueError("an element needs at least one tensor")
        if not parts:
            kind, parts = _EMPTY_DICT if kind == DICT else _EMPTY_TUPLE, {"nothing": self._nothing}
        elif kind in (TUPLE, LIST):
            kind = self._sequence_kinds.get(name, kind)
        for position, key in enumerate(parts):
            if kind == DICT and not isinstance(key, str):
                raise TypeError(f"the keys of the dict at {name} must be strings, unlike {key!r}")
            step = Step(kind, position, "item" if kind == LIST else key)
            self._names[(*path, key)] = name + step.spell(len(parts))
        return kind, parts


def _stacked_layout(value: Any, depth: int = 0) -> tuple[tuple[Any, ...], Any] | None:
    """Return the shape and the dtype of the value as one array, or None if that would change it.

    The dtype is None if the value has only scalars or text, which NumPy may convert as it likes.
    """
    if isinstance(value, Mapping) or _records.take_apart(value) or depth > _paths.MAX_DEPTH:
        return None
    if not isinstance(value, (list, tuple)):
        if not getattr(value, "ndim", 0):
            return (), None
        is_text = getattr(value.dtype, "kind", "") in ("O", "S", "U", "T")
        return tuple(value.shape), None if is_text else value.dtype
    if _PYTHON_SCALARS.issuperset(map(type, value)):
        return (len(value),), None
    shapes, dtypes = set(), set()
    for item in value:
        if (layout := _stacked_layout(item, depth + 1)) is None:
            return None
        shapes.add(layout[0])
        dtypes.add(layout[1])
    dtypes.discard(None)
    if len(shapes) > 1 or len(dtypes) > 1:
        return None
    return (len(value), *shapes.pop()), dtypes.pop() if dtypes else None


def stands_for_nothing(name: bytes) -> bool:
    """Return whether the leaf with this name only marks an empty container."""
    return name.endswith(tuple(f"<{k}#0>.nothing".encode() for k in (_EMPTY_DICT, _EMPTY_TUPLE)))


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
    if tree.kind in (TUPLE, LIST):
        # tf.data would stack a list, so TensorFlow's tensors come in a tuple.
        return items if tree.kind == LIST and isinstance(leaves[0], np.ndarray) else tuple(items)
    if tree.kind in (_EMPTY_DICT, _EMPTY_TUPLE):
        return {} if tree.kind == _EMPTY_DICT else ()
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
    if shapes is None or tree.kind in (_EMPTY_DICT, _EMPTY_TUPLE):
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
    return flatten(dtypes, nothing=_NO_ITEMS.dtype)
