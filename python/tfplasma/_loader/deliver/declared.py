"""Lays batches out for a reader that has declared their nesting and dtypes, as a dataset does."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfplasma import _elements, _records, _tensors
from tfplasma._elements import Names
from tfplasma._loader.batch import (
    ARRAY,
    OBJECT,
    Batch,
    Deferred,
    Nest,
    Path,
    leaves_of,
    rebuild,
    spell,
)
from tfplasma._loader.fetch.dtypes import CommonDtypes
from tfplasma._loader.fetch.leaves import cast_exactly, standard
from tfplasma._paths import TUPLE


def without_trailing_nones(batch: Batch) -> Batch:
    """Return `(x, y)` for `(x, y, None)`, which means the same to Keras."""
    nest, leaves = batch
    while (
        nest.kind == TUPLE
        and len(nest.parts) > 1
        and nest.parts[-1] == OBJECT
        and leaves[-1] is None
    ):
        nest, leaves = Nest(TUPLE, nest.keys[:-1], nest.parts[:-1]), leaves[:-1]
    return Batch(nest, leaves)


class Declared:
    """A `Packing` whose components have fixed names and dtypes.

    Args:
        first: A batch that nests as all do.
        dtypes: Those of the first batches.

    Attributes:
        names: Those of the components.
        nesting: The same, with one more for each empty container. See `_paths`.
        paths: Each component's path in a batch.
        codes: TensorFlow's number for each component's dtype. A date or a duration is an int64.

    Raises:
        TypeError: A tensor cannot hold one of the leaves.
    """

    def __init__(self, first: Batch, dtypes: CommonDtypes) -> None:
        paths, marks = list(leaves_of(first.nest)), []
        for index, (path, leaf) in enumerate(zip(paths, first.leaves, strict=True)):
            _check_is_array(path, leaf)
            is_text = leaf.dtype.hasobject and leaf.size > 0 and isinstance(leaf.flat[0], str)
            marks.append(_records.Record(_records.TEXT, {"utf8": index}) if is_text else index)
        # The outer tuple tells a lone array from a tuple of one.
        marked = (rebuild(first.nest, iter(marks), _as_record),)
        self.nesting, order = _elements.flatten(marked, nothing=None)
        self.names = tuple(n for n in self.nesting if not _elements.stands_for_nothing(n))
        order = [index for index in order if index is not None]
        self.paths: list[Path] = [paths[index] for index in order]
        self._dtypes = [dtypes.by_path.get(paths[i], first.leaves[i].dtype) for i in order]
        self.codes = list(map(_code_of, self.paths, self._dtypes))

    def components(self, batch: Batch) -> tuple[Names, list[Any]]:
        nest, leaves = without_trailing_nones(batch)
        kinds = leaves_of(nest)
        by_path = dict(zip(kinds, leaves, strict=True))
        if by_path.keys() != {*self.paths}:
            raise TypeError(
                f"the batch has the parts {sorted(map(spell, by_path))}, but the first batches of "
                f"the dataset have {sorted(map(spell, self.paths))}"
            )
        pairs = zip(self.paths, self._dtypes, strict=True)
        return self.names, [_conformed(p, kinds[p], by_path[p], dtype) for p, dtype in pairs]


def _as_record(kind: str, keys: tuple[str, ...], fields: list[Any]) -> _records.Record:
    return _records.Record(kind, dict(zip(keys, fields, strict=True)))


def _check_is_array(path: Path, leaf: Any) -> None:
    if type(leaf) is not np.ndarray and not isinstance(leaf, Deferred):
        raise TypeError(
            f"the batch{spell(path)} is a {type(leaf).__name__} that no tensor can hold"
        )
    if leaf.dtype.hasobject:
        for value in np.asarray(leaf).flat:
            if not isinstance(value, (str, bytes)):
                raise TypeError(
                    f"the batch{spell(path)} has {value!r:.50}, which no tensor can hold"
                )


def _code_of(path: Path, dtype: np.dtype[Any]) -> int:
    try:
        return _tensors.code_of(np.int64 if dtype.kind in "mM" else dtype)
    except TypeError:
        raise TypeError(f"the batch{spell(path)} has dtype {dtype}, which no tensor can") from None


def _conformed(path: Path, kind: Nest, leaf: Any, dtype: np.dtype[Any]) -> Any:
    if kind != OBJECT and leaf.dtype == dtype and dtype.kind not in "OmM":
        return leaf
    _check_is_array(path, leaf)
    array = standard(np.asarray(leaf))
    if array.dtype != dtype and kind != ARRAY and (cast := cast_exactly(array, dtype)) is not None:
        array = cast
    if array.dtype != dtype:
        raise TypeError(
            f"the batch{spell(path)} has dtype {array.dtype}, but the first batches of the dataset "
            f"have {dtype}. Let the source give one dtype, as with np.float32(value)"
        )
    return array.view(np.int64) if dtype.kind in "mM" else array
