"""Recognises the kinds of source that people have."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfplasma import _tensors
from tfplasma._loader import batches
from tfplasma._tensors import Array

_ARRAY_PACKAGES = ("tensorflow", "torch", "jax", "jaxlib", "pandas")
_WHAT_A_SOURCE_IS = (
    "a source is a list, an array, a tuple or dict of arrays, an object with __len__ and "
    "__getitem__, or a function that returns an iterator"
)


class Shard(NamedTuple):
    """Part `index` of `count` equal parts."""

    index: int  # type: ignore[assignment]
    count: int  # type: ignore[assignment]


def _package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _is_sparse(value: Any) -> bool:
    return _package_of(value) == "scipy" and hasattr(value, "tocsr")


def _is_array(value: Any) -> bool:
    is_foreign = _package_of(value) in _ARRAY_PACKAGES and hasattr(value, "__array__")
    return is_foreign or isinstance(value, np.ndarray) or _is_sparse(value)


def _map_columns(function: Callable[[Any], Any], columns: Any) -> Any:
    parts = batches.parts_of(columns) if isinstance(columns, (tuple, Mapping)) else None
    if parts is None:
        return function(columns)
    return batches.like(columns, {k: _map_columns(function, part) for k, part in parts.items()})


class Columns:
    """Arrays or lists of one length, perhaps in tuples and dicts. Item `i` is row `i` of each."""

    def __init__(self, columns: Any) -> None:
        lengths: set[int] = set()

        def prepare(column: Any) -> Any:
            if _package_of(column) == "pandas" and hasattr(column, "columns"):
                return {str(name): prepare(series) for name, series in column.items()}
            if _is_sparse(column):
                column = column.tocsr()
            elif _is_array(column) and not isinstance(_tensors.unmasked(column), np.memmap):
                column = np.asarray(column)
            elif isinstance(column, (str, bytes)) or not hasattr(column, "__len__"):
                raise TypeError(
                    "a tuple or dict as a source holds one array or list for each part of an "
                    f"item, and not a {type(column).__name__}. Give whole items in a list"
                )
            lengths.add(column.shape[0] if _is_sparse(column) else len(column))
            return column

        self._columns = _map_columns(prepare, columns)
        if len(lengths) != 1:
            raise ValueError(f"the source's arrays must have one length, not {sorted(lengths)}")
        (self._length,) = lengths

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        return _map_columns(lambda column: column[index], self._columns)

    def batch(self, indices: Array) -> Any:
        """Return these items, stacked."""

        def gather(column: Any) -> Any:
            if _is_sparse(column):
                return column[indices]
            if isinstance(column, np.ndarray) and column.dtype.kind not in "OSUT":
                return batches.Rows(column, indices)
            return batches.stack([column[index] for index in indices.tolist()])

        return _map_columns(gather, self._columns)


class Function:
    """A function that returns an iterator. Its parameters say what it is to be told."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        parameters = inspect.signature(function).parameters
        self._takes_epoch = "epoch" in parameters
        self._for_shard = [
            (name, p.kind is p.POSITIONAL_ONLY)
            for name, p in parameters.items()
            if name != "epoch"
            and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
            and (p.default is p.empty or "shard" in name)
        ]
        if len(self._for_shard) > 2:
            raise TypeError(
                "a source's function takes (index, count), or one shard, or nothing, and perhaps "
                f"epoch. Bind its other parameters with functools.partial: {list(parameters)}"
            )

    @property
    def takes_shard(self) -> bool:
        return bool(self._for_shard)

    def start(self, shard: Shard, epoch: int) -> Iterator[Any]:
        """Return the iterator of one shard in one epoch."""
        values = [shard] if len(self._for_shard) == 1 else shard
        pairs = list(zip(self._for_shard, values, strict=False))
        keywords: dict[str, Any] = {name: v for (name, positional), v in pairs if not positional}
        if self._takes_epoch:
            keywords["epoch"] = epoch
        positionals = [value for (_, positional), value in pairs if positional]
        items: Iterator[Any] = iter(self._function(*positionals, **keywords))
        return items


def adapt(source: Any) -> Any:
    """Return a `Function`, or else an object with a length and items by index.

    Raises:
        TypeError: It is no source.
        ValueError: Its arrays differ in length, or it is endless.
    """
    if _is_array(source) or isinstance(source, (tuple, Mapping)):
        return Columns(source)
    if _is_py_dataset(source) and source.num_batches is None:
        raise ValueError("a Loader needs a PyDataset that ends, but its num_batches is None")
    has_length = hasattr(source, "__len__") or _is_py_dataset(source)
    if has_length and hasattr(source, "__getitem__") and not isinstance(source, (str, bytes, type)):
        return source
    if callable(source) and not isinstance(source, type):
        return Function(source)
    advice = "Give a function that returns it" if hasattr(source, "__iter__") else ""
    raise TypeError(f"{_WHAT_A_SOURCE_IS}, and not a {type(source).__name__}. {advice}".strip())


def _is_py_dataset(source: Any) -> bool:
    return any(cls.__name__ == "PyDataset" for cls in type(source).__mro__)


def length_of(source: Any) -> int:
    """Return the number of items in a source that has them by index."""
    return int(source.num_batches) if _is_py_dataset(source) else len(source)


def has_epoch_hooks(source: Any) -> bool:
    """Return whether the source changes itself between epochs, as Keras's PyDataset may."""
    hooks = [getattr(type(source), name, None) for name in ("on_epoch_begin", "on_epoch_end")]
    return any(hook and not hook.__module__.startswith("keras.") for hook in hooks)
