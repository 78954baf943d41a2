"""A table's columns arrive by name, with their own dtypes and exact values."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from helpers import assert_same
from sources import flat, read
from tfplasma import Loader

FORMS = {
    "arrow": lambda table: table,
    "record batch": lambda table: table.to_batches()[0],
    "chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
every_form = pytest.mark.parametrize("form", FORMS)


@every_form
def test_every_type_of_column(workers, form):
    noon = datetime.datetime(2021, 3, 1, 12, tzinfo=datetime.UTC)
    table = pa.table(
        {
            "id": [2**60 + 1, 2, 3],
            "gaps": [1, 2, None],
            "name": ["é", None, "c"],
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
            "when": pa.array([noon] * 3, pa.timestamp("us", "Asia/Tokyo")),
            "money": [decimal.Decimal("0.10")] * 3,
            "vector": pa.array([[1, 2]] * 3, pa.list_(pa.float32(), 2)),
            "list": pa.array([[1, 2]] * 3, pa.list_(pa.int16())),
            "point": [{"x": 1, "y": 0.5}] * 3,
        }
    )
    first, last = read(FORMS[form](table), 2, workers=workers)
    assert list(first) == table.schema.names
    assert_same(first["id"], np.array([2**60 + 1, 2]))
    assert_same(first["gaps"], np.array([1.0, 2.0]))
    assert np.isnan(last["gaps"]).all()
    assert (first["name"].tolist(), first["kind"].tolist()) == (["é", None], ["a", "b"])
    assert_same(first["when"], np.array(["2021-03-01T12"] * 2, "M8[us]"))
    assert first["money"].tolist() == [decimal.Decimal("0.10")] * 2
    assert_same(first["vector"], np.float32([[1, 2]] * 2))
    assert_same(first["list"], np.int16([[1, 2]] * 2))
    assert {name: flat([part]) for name, part in last["point"].items()} == {"x": [1], "y": [0.5]}


@every_form
def test_large_integers_beside_a_missing_one_are_refused_by_name(workers, form):
    with pytest.raises(ValueError, match=r"\['account'\] has missing values"):
        Loader(FORMS[form](pa.table({"account": [2**60 + 1, None]})), 2, workers=workers)


def test_large_integers_are_never_rounded_in_lists_or_categories(workers):
    lists = pa.table({"account": [[2**60 + 1, None]]})
    categories = pd.DataFrame({"account": pd.Categorical([2**60 + 1, None])})
    for table in (lists, pl.from_arrow(lists), categories):
        with pytest.raises((ValueError, TypeError), match=r"\['account'\]"):
            read(table, 1, workers=workers)


def test_repeated_names_are_refused(workers):
    tables = [pd.DataFrame([[1, 2]], columns=[1, "1"]), pa.table([[1], [2]], names=["1", "1"])]
    for table in tables:
        with pytest.raises(ValueError, match="several columns named '1'"):
            Loader(table, 1, workers=workers)
    with pytest.raises(TypeError, match="collect"):
        Loader(pl.LazyFrame({"a": [1]}), 1, workers=workers)


def test_a_column_or_a_table_may_be_a_part_of_a_source_or_a_batch(workers):
    frame = pd.DataFrame({"id": [2**60 + 1, 5], "price": [0.5, 1]}, index=[9, 3])
    source = frame["id"], pl.Series([1, 2]), pa.array(["a", "b"]), frame.index
    (batch,) = read(source, 2, workers=workers)
    assert [part.tolist() for part in batch] == [[2**60 + 1, 5], [1, 2], ["a", "b"], [9, 3]]
    for table in (frame, pl.from_pandas(frame), pa.table(frame.to_dict("list"))):
        (batch,) = read(lambda table=table: [table], workers=workers)
        assert {name: part.tolist() for name, part in batch.items()} == frame.to_dict("list")
