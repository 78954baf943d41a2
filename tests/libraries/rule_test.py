"""The Loader's rule holds for the sources and generators of other libraries."""

import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.stats
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import the_rule
from the_rule import Kind, Leaf


class Whole(torch.utils.data.IterableDataset):
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        return map(self.data.item, range(self.data.length))


class Split(Whole):
    def __iter__(self):
        info = torch.utils.data.get_worker_info()
        self.left = list(range(info.id, self.data.length, info.num_workers))
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        return self.data.item(self.left.pop())


def lazily(held):
    return torch.rand((), generator=held.setdefault("made", torch.Generator()), dtype=float).item()


TORCHS = {"torch's": (lambda: None, lambda _: torch.rand((), dtype=float).item())}
GENERATORS = TORCHS | {
    "own": (torch.Generator, lambda held: torch.rand((), generator=held, dtype=float).item()),
    "made on first use": (dict, lazily),
    "frozen": (scipy.stats.uniform, lambda held: held.rvs()),
}
DATASETS = {
    "indexed": Kind(the_rule.Indexed),
    "function": the_rule.KINDS["function"],
}
ITERABLES = {
    "whole": Kind(Whole, is_stream=True),
    "split": Kind(Split, is_stream=True, keeps_order=False),
}


@settings(max_examples=25)
@given(case=the_rule.cases(DATASETS, GENERATORS))
def test_datasets(socket, case):
    the_rule.check(case, socket)


@settings(max_examples=25)
@given(case=the_rule.cases(ITERABLES, TORCHS | {"numpy's": the_rule.GENERATORS["numpy's"]}))
def test_iterable_datasets(socket, case):
    the_rule.check(case, socket)


def table_kind(convert):
    def refill(source, data):
        the_rule.KINDS["columns"].refill(source, data)
        source["value"] = convert(source["value"])

    return Kind(lambda _: {}, refill)


def in_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:3], table[3:3], table[3:]])


TABLES = {
    "pandas": table_kind(pd.DataFrame),
    "polars": table_kind(pl.DataFrame),
    "arrow": table_kind(pa.table),
    "arrow in chunks": table_kind(in_chunks),
}
CELLS = [Leaf(name, ()) for name in ("int8", "uint64", "float32", "bool", "datetime64[us]")]
CELLS += [Leaf(name) for name in ("int", "float", "text", "bytes", "list")]
COLUMNS = st.dictionaries(st.sampled_from("zab"), st.sampled_from(CELLS), min_size=1)


@settings(max_examples=40)
@given(case=the_rule.cases(TABLES, nests=COLUMNS))
def test_tables(socket, case):
    the_rule.check(case, socket)
