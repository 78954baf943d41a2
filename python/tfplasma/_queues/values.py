"""Values for the queues whose every write declares its own components: services and latest values.

Such a value is like an area's element, but a lone array stays one, and so does a list of numbers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tfplasma import _elements, _native, _paths, _records, _tensors
from tfplasma._elements import Names
from tfplasma._protocol import Address
from tfplasma._queues.base import Component
from tfplasma._tensors import Array

_PLAIN = (bool, int, float, complex, bytes, str, list)
_LONE: Names = (b"",)
_LIST_OF_ONE: Names = ((_paths.ROOT + _paths.Step(_paths.TUPLE).spell(1)).encode(),)


def flatten(value: Any) -> tuple[Names, list[Any]]:
    """Return the names and the leaves of a value, in the store's order."""
    is_one_tensor = isinstance(value, list) and (not value or isinstance(value[0], _PLAIN))
    if type(value) is np.ndarray or is_one_tensor:
        return _LONE, [value]
    names, leaves = _elements.flatten(value)
    if names == _LONE and isinstance(value, (list, tuple)):
        names = _LIST_OF_ONE
    return names, leaves


def declare(names: Names, tensors: list[_tensors.Encoded]) -> list[Component]:
    """Return the components that a write of these tensors declares."""
    return [(name, code, None) for name, (code, _, _) in zip(names, tensors, strict=True)]


@functools.lru_cache(maxsize=256)
def _check_dense(tree: _paths.Tree) -> None:
    if isinstance(tree, int):
        return
    if _records.is_tensor_kind(tree.kind):
        raise TypeError(f"a service takes dense arrays, so pad or convert the {tree.kind} tensor")
    for item in tree.items:
        _check_dense(item)


def rebuild(names: Names, arrays: list[Array], *_: object) -> Any:
    """Return the value whose arrays these are."""
    if names == _LONE:
        return arrays[0]
    return arrays if names == _LIST_OF_ONE else _elements.rebuild(names, arrays)


def count_and_rebuild(names: Names, arrays: list[Array], *_: object) -> tuple[int, Any]:
    """Return the number of rows, and the value."""
    return len(arrays[0]), rebuild(names, arrays)


class RowWriter:
    """Writes to a service. Plain arrays that are like the last ones need no conversion."""

    def __init__(self, client: _native.Client, encode: Callable[[list[Component]], bytes]) -> None:
        self._client, self._encode = client, encode
        self._last: tuple[Names, bytes, bytes] = (), b"", b""  # Names, dtypes' numbers and spec.

    def call_if_plain(self, ticket: int, value: Any, timeout_ms: int) -> tuple[int, Any] | None:
        """Make a whole call if the value needs no conversion. The answer is the result's second."""
        (names, leaves), (last_names, codes, spec) = flatten(value), self._last
        if names != last_names:
            return None
        return _native.queue_call_if_plain(
            self._client, spec, ticket, codes, leaves, timeout_ms, rebuild
        )

    def write(self, to: Address, value: Any, timeout_ms: int) -> None:
        """Offer a call or a reply."""
        (names, leaves), (last_names, codes, spec) = flatten(value), self._last
        if names == last_names and _native.queue_write_if_plain(
            self._client, spec, to, codes, leaves, timeout_ms
        ):
            return
        _check_dense(_paths.parse(names) or 0)
        if any(map(_elements.stands_for_nothing, names)):
            raise ValueError("an empty dict or tuple has no rows, so a service cannot take it")
        tensors = [_tensors.encode(_tensors.as_array(leaf, None)) for leaf in leaves]
        spec = self._encode(declare(names, tensors))
        self._last = names, bytes([code for code, _, _ in tensors]), spec
        _native.queue_write(self._client, spec, to, tensors, timeout_ms)
