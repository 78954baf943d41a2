"""Reads the tables of pandas, polars and Arrow, and their single columns.

A table becomes a dict of columns. pandas' and polars' become NumPy's at a pass's start, mostly with
no copy, because polars' own threads would be missing in a forked worker.
"""

from __future__ import annotations

import collections
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfplasma._loader.batch import Nest, Path, spell
from tfplasma._loader.fetch import columns
from tfplasma._loader.fetch.columns import Column
from tfplasma._loader.fetch.leaves import LARGEST_EXACT
from tfplasma._paths import DICT
from tfplasma._tensors import Array


def _is_a(value: Any, package: str, *names: str) -> bool:
    module = sys.modules.get(package)
    return module is not None and isinstance(value, tuple(getattr(module, n, ()) for n in names))


def is_lazy(value: Any) -> bool:
    return _is_a(value, "polars", "LazyFrame")


def is_table_or_column(value: Any) -> bool:
    return _named_columns(value) is not None or _converter_of(value) is not None or is_lazy(value)


def _named_columns(table: Any) -> Iterable[tuple[Any, Any]] | None:
    if _is_a(table, "pandas", "DataFrame"):
        return table.items()  # type: ignore[no-any-return]
    if _is_a(table, "polars", "DataFrame"):
        return zip(table.columns, table.get_columns(), strict=True)
    if _is_a(table, "pyarrow", "Table", "RecordBatch"):
        return zip(table.schema.names, table.columns, strict=True)
    return None


def _converter_of(column: Any) -> Callable[[Any, Path, bool], Column] | None:
    if _is_a(column, "pandas", "Series", "Index"):
        return _from_pandas
    if _is_a(column, "polars", "Series"):
        return _from_polars
    return _from_arrow if _is_a(column, "pyarrow", "Array", "ChunkedArray") else None


def to_column(value: Any, path: Path, is_stacked: bool) -> Column:
    """Return what reads a table or a column. `is_stacked` says that there is no `collate`.

    Raises:
        ValueError: Two columns have one name, or a column's integers cannot arrive exactly.
    """
    if convert := _converter_of(value):
        return convert(value, path, is_stacked)
    return _group(_named_columns(value) or (), path, is_stacked)


def _group(named: Iterable[tuple[Any, Any]], path: Path, is_stacked: bool) -> Column:
    pairs = [(str(name), column) for name, column in named]
    counts = collections.Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(
            f"the table{spell(path)} has several columns named {', '.join(map(repr, repeated))}, "
            "and a batch is a dict by name. Rename them"
        )
    return columns.Group(DICT, {n: to_column(c, (*path, n), is_stacked) for n, c in pairs})


def unlike_columns(value: Any) -> dict[str, Any] | None:
    """Return the columns of an item or batch that is a table, unless one array can hold them."""
    if _named_columns(value) is None:
        return None
    rows, group = np.arange(len(value)), to_column(value, (), is_stacked=False)
    arrays = {name: _whole(column, rows) for name, column in group.values.items()}
    return arrays if len({getattr(a, "dtype", None) for a in arrays.values()}) > 1 else None


def _whole(column: Column, rows: Array) -> Any:
    if isinstance(column, columns.Group):
        return {name: _whole(inner, rows) for name, inner in column.values.items()}
    return column.take(rows) if isinstance(column, _Chunks) else column.values


def _check_fits_floats(path: Path, least: Any, most: Any) -> None:
    """Raise unless a column of integers is exact as floats, in which NaN is a missing value."""
    if least is not None and max(-int(least), int(most)) > LARGEST_EXACT:
        raise ValueError(
            f"the column {spell(path)} has missing values, and integers above 2**53. Only floats "
            "can be missing, and those would round them. Fill the gaps, or drop those rows"
        )


def _from_pandas(column: Any, path: Path, is_stacked: bool) -> Column:
    series = sys.modules["pandas"].Series(column, copy=False)
    if str(getattr(series.dtype, "storage", "")).startswith("pyarrow"):
        return _from_arrow(series.array.__arrow_array__(), path, is_stacked)
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    array = np.asarray(series)
    if array.dtype.kind == "f" and getattr(series.dtype, "categories", series).dtype.kind in "iu":
        present = np.asarray(series.dropna()).tolist()
        _check_fits_floats(path, min(present, default=None), max(present, default=None))
    return columns.of_array(array, is_stacked)


def _from_polars(series: Any, path: Path, is_stacked: bool) -> Column:
    polars, innermost = sys.modules["polars"], series.dtype
    if series.dtype == polars.Struct:
        return to_column(series.struct.unnest(), path, is_stacked)
    if series.dtype.is_integer() and series.null_count():
        _check_fits_floats(path, series.min(), series.max())
    while hasattr(innermost, "inner"):
        innermost = innermost.inner
    is_too_wide = str(innermost).endswith("Int128")
    if is_too_wide or series.dtype == polars.List or (innermost.is_integer() and _has_gaps(series)):
        return _polars_lists(series, innermost, is_stacked)
    return columns.of_array(series.to_numpy(), is_stacked)


def _has_gaps(series: Any) -> bool:
    """Return whether a column of fixed-size arrays has a missing value."""
    return bool(series.dtype.is_nested() and series.reshape((-1,)).null_count())


def _polars_lists(series: Any, innermost: Any, is_stacked: bool) -> Column:
    # Arrays keep a dtype, but Python's lists keep integers exact beside a missing value.
    is_flat = getattr(series.dtype, "inner", None) == innermost
    if is_flat and not str(innermost).endswith(("Int64", "Int128")):
        return columns.of_array(series.to_numpy(), is_stacked)
    return columns.of_array(np.fromiter(series.to_list(), object, len(series)), is_stacked)


def _from_arrow(column: Any, path: Path, is_stacked: bool) -> Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_struct(column.type):
        return _group(zip((f.name for f in column.type), column.flatten(), strict=True), path, True)
    values = column
    while hasattr(values.type, "value_field") and not pa.types.is_map(values.type):
        values = pc.list_flatten(values)
    if pa.types.is_dictionary(values.type) and pa.types.is_integer(values.type.value_type):
        values = values.cast(values.type.value_type)
    has_gaps = pa.types.is_integer(values.type) and values.null_count > 0
    if has_gaps:
        _check_fits_floats(path, *pc.min_max(values).as_py().values())
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_number and column.num_chunks == 1:
        return columns.Dense(column.to_numpy())
    return _Chunks(column, has_gaps)


class _Chunks(Column):
    """An Arrow column. Its own `take` would join all its chunks for each batch."""

    def __init__(self, column: Any, as_floats: bool) -> None:
        super().__init__(column.chunks)
        self._starts = np.cumsum([0, *map(len, self.values)])
        self._as_floats = as_floats

    def take(self, indices: Array) -> Array:
        """Return these rows as one array."""
        import pyarrow as pa

        order = np.argsort(indices, kind="stable")
        ascending = indices[order]
        chunks, firsts = np.unique(np.searchsorted(self._starts, ascending, "right") - 1, True)
        pieces = [
            _take(self.values[chunk], rows - self._starts[chunk])
            for chunk, rows in zip(chunks, np.split(ascending, firsts[1:]), strict=False)
        ]
        array = _to_numpy(pa.concat_arrays(pieces))[np.argsort(order)] if pieces else np.empty(0)
        return array.astype(np.float64) if self._as_floats and array.dtype.kind in "iu" else array

    def items(self, indices: Array) -> list[Any]:
        return columns.of_array(self.take(indices), False).items(np.arange(len(indices)))

    def stack(self, indices: Array, path: Path, found: list[Any]) -> Nest:
        rows = columns.of_array(self.take(indices), False)
        return rows.stack(np.arange(len(indices)), path, found)


def _take(chunk: Any, rows: Array) -> Any:
    import pyarrow as pa

    if str(chunk.type) in ("string_view", "binary_view"):  # Arrow has no `take` for these.
        return pa.concat_arrays([chunk.slice(row, 1) for row in rows.tolist()])
    taken = chunk.take(rows)
    return taken.dictionary_decode() if pa.types.is_dictionary(taken.type) else taken


def _to_numpy(array: Any) -> Array:
    """Return an Arrow array as NumPy's. Lists of one length become a further axis."""
    if hasattr(array, "to_numpy_ndarray"):
        return np.asarray(array.to_numpy_ndarray())
    if hasattr(array, "value_lengths") and array.null_count == 0 and not hasattr(array, "keys"):
        lengths = array.value_lengths().unique().to_pylist()
        if len(lengths) == 1:
            values = _to_numpy(array.flatten())
            return values.reshape(len(array), *lengths, *values.shape[1:])
    return np.asarray(array.to_numpy(zero_copy_only=False))
