"""Converts between an element, which may nest, and the store's flat list of named leaves."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfplasma import _paths, _records
from tfplasma._paths import DICT, LIST, TUPLE, Step

Names: TypeAlias = tuple[bytes, ...]
IsLeaf: TypeAlias = Callable[[Any], bool]

_PYTHON_SCALARS = frozenset([int, float, bool, bytes, str])
_COMMON_LEAVES = _PYTHON_SCALARS | {np.ndarray}
# The store knows only leaves, so an empty container is kept as a record with one field, which is
# an array with no items.
_EMPTY_DICT, _EMPTY_TUPLE = "empty/dict", "empty/tuple"
_NO_ITEMS = np.empty(0, np.uint8)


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
    walker = _Walker(is_leaf, _paths.sequence_kinds(like), nothing)
    items = walker.items_of(element, _paths.ROOT)
    if items is None:
        return (b"",), [element]
    if not items:
        raise ValueError("an element needs at least one tensor")
    nested = list(walker.walk(items, _paths.ROOT, 1))
    if walker.depth == 1 and items[0][0].kind in (TUPLE, DICT):
        names, leaves = _sorted([(step.key, item) for step, item in items])
        if isinstance(element, tuple) or (any(names) and _paths.parse(names) is None):
            return names, leaves
    return _sorted(nested)


def _sorted(named: list[tuple[str, Any]]) -> tuple[Names, list[Any]]:
    named.sort(key=operator.itemgetter(0))
    return tuple([name.encode() for name, _ in named]), [leaf for _, leaf in named]


class _Walker:
    """Finds the leaves of one element. `depth` is that of the deepest so far."""

    def __init__(self, is_leaf: IsLeaf, sequence_kinds: Mapping[str, str], nothing: Any) -> None:
        self._is_leaf, self._sequence_kinds, self._nothing = is_leaf, sequence_kinds, nothing
        self.depth = 0

    def items_of(self, value: Any, path: str) -> list[tuple[Step, Any]] | None:
        """Return what a container holds, or None for a leaf."""
        if isinstance(value, Mapping):
            for key in value:
                if not isinstance(key, str):
                    raise TypeError(
                        f"the keys of the dict at {path} must be strings, unlike {key!r}"
                    )
            return [(Step(DICT, 0, key), item) for key, item in value.items()]
        if record := _records.take_apart(value):
            fields = enumerate(record.fields.items())
            return [(Step(record.kind, i, key), item) for i, (key, item) in fields]
        if not isinstance(value, (tuple, list)):
            return None
        kind = self._sequence_kinds.get(path) or (TUPLE if isinstance(value, tuple) else LIST)
        if kind == LIST and path not in self._sequence_kinds and _stacked_layout(value):
            return None
        return [(Step(kind, i, "item" * (kind == LIST)), item) for i, item in enumerate(value)]

    def walk(
        self, items: list[tuple[Step, Any]], path: str, depth: int
    ) -> Iterator[tuple[str, Any]]:
        """Yield the path and the value of each leaf in a container's items."""
        if depth > _paths.MAX_DEPTH:
            raise ValueError(f"an element may nest at most {_paths.MAX_DEPTH} levels deep")
        self.depth = max(self.depth, depth)
        for step, item in items:
            below = path + step.spell(len(items))
            is_leaf = type(item) in _COMMON_LEAVES or self._is_leaf(item)
            inner = None if is_leaf else self.items_of(item, below)
            if inner is None:
                yield below, item
                continue
            if not inner:
                kind = _EMPTY_DICT if isinstance(item, Mapping) else _EMPTY_TUPLE
                inner = [(Step(kind, 0, "nothing"), self._nothing)]
            yield from self.walk(inner, below, depth + 1)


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
