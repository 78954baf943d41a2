"""Draws a source and a Loader's arguments, and compares workers, `workers=0` and a plain loop."""

import collections
import copy
import dataclasses
import random

import numpy as np
from hypothesis import strategies as st

from helpers import NUMPY_DTYPES
from tfplasma import Loader

Pair = collections.namedtuple("Pair", ["left", "right"])
EPOCHS = 3
OFFSET = 0  # A setting outside the source, which a change between epochs may make.

ARRAY_DTYPES = [*NUMPY_DTYPES, ">i4", "datetime64[s]", "timedelta64[ms]", "U4"]
SHAPES = [(), (3,), (2, 0), (2, 3), (5000,)]  # The last is large enough to be stacked in place.
PYTHON_VALUES = {
    "int": lambda n: 2**60 + n,
    "float": lambda n: n + 0.1,
    "bool": lambda n: n % 2 == 0,
    "text": lambda n: "é" * (n % 4) + "\0",
    "bytes": lambda n: b"\xff" * (n % 4) + b"\0",
    "list": lambda n: [n, -n],
}


@dataclasses.dataclass(frozen=True)
class Leaf:
    dtype: str
    shape: tuple | None = None  # With None it is one of PYTHON_VALUES.

    def value(self, number):
        if self.shape is None:
            return PYTHON_VALUES[self.dtype](number)
        counting = np.arange(number, number + np.prod(self.shape, dtype=int)) % 100
        return counting.reshape(self.shape[::-1]).astype(self.dtype).T  # It is column-major.


LEAVES = st.one_of(
    st.builds(Leaf, st.sampled_from(ARRAY_DTYPES), st.sampled_from(SHAPES)),
    st.builds(Leaf, st.sampled_from(list(PYTHON_VALUES))),
)
NESTS = st.recursive(
    LEAVES,
    lambda parts: st.one_of(
        st.lists(parts, min_size=1, max_size=3).map(tuple),
        st.dictionaries(st.sampled_from(["z", "a", "é[0]", 7]), parts, min_size=1, max_size=3),
        st.builds(Pair, parts, parts),
    ),
    max_leaves=4,
)


def map_leaves(function, *nests):
    first = nests[0]
    if isinstance(first, dict):
        assert all(list(nest) == list(first) for nest in nests)
        return {key: map_leaves(function, *(nest[key] for nest in nests)) for key in first}
    if isinstance(first, tuple):
        assert all(type(nest) is type(first) for nest in nests)
        parts = [map_leaves(function, *parts) for parts in zip(*nests, strict=True)]
        return Pair(*parts) if type(first) is Pair else tuple(parts)
    return function(*nests)


class Subclassed(random.Random):
    pass


def _lazily(held):
    return held.setdefault("made", np.random.default_rng(0)).random()


# Each is what a source holds, and how it draws from that.
GENERATORS = {
    "none": (lambda: None, lambda _: 0.0),
    "python's": (lambda: None, lambda _: random.random()),
    "numpy's": (lambda: None, lambda _: np.random.rand()),
    "own": (lambda: [{"deep": np.random.default_rng()}], lambda held: held[0]["deep"].random()),
    "subclassed": (Subclassed, lambda held: held.random()),
    "spawning": (np.random.default_rng, lambda held: held.spawn(1)[0].random()),
    "made on first use": (dict, _lazily),
}


class Data:
    """What every kind of source is made from."""

    def __init__(self, case):
        self.nest, self.length, self.scale = case.nest, case.length, 1
        make, self.draw = case.generator
        self.held, self.buffers = make(), {} if case.reuses_buffers else None

    def pure(self, index):
        return map_leaves(lambda leaf: leaf.value(index * self.scale + OFFSET), self.nest)

    def item(self, index):
        value = self.pure(index)
        if self.buffers is not None:
            places = iter(range(100))
            value = map_leaves(lambda leaf: self._in_buffer(next(places), leaf), value)
        return index, value, self.draw(self.held)

    def _in_buffer(self, place, leaf):
        if not isinstance(leaf, (np.ndarray, list)):
            return leaf
        buffer = self.buffers.setdefault(place, copy.copy(leaf))
        buffer[... if isinstance(leaf, np.ndarray) else slice(None)] = leaf
        return buffer


class Indexed:
    def __init__(self, data):
        self.data = data

    def __len__(self):
        return self.data.length

    def __getitem__(self, index):
        return self.data.item(index)


class ByBatch(Indexed):
    def __getitems__(self, indices):
        return [copy.deepcopy(self[index]) for index in indices]


class WithHooks(Indexed):
    order = None

    def on_epoch_begin(self):
        self.order = np.random.permutation(len(self))

    def __getitem__(self, index):
        return self.data.item(int(self.order[index]))


def _rows(data):
    return [(index, data.pure(index), 0.0) for index in range(data.length)]


def _refill_list(source, data):
    source[:] = _rows(data)


def _refill_columns(source, data):
    def column(leaf):
        values = [leaf.value(i * data.scale + OFFSET) for i in range(data.length)]
        if leaf.shape is None:
            return values
        return np.asfortranarray(np.array(values, leaf.dtype).reshape(data.length, *leaf.shape))

    source.update(index=np.arange(data.length), value=map_leaves(column, data.nest))
    source["draw"] = np.zeros(data.length)


@dataclasses.dataclass(frozen=True)
class Kind:
    make: object
    refill: object = None  # Plain data is written anew after each change, and draws nothing.
    is_stream: bool = False
    keeps_order: bool = True


KINDS = {
    "indexed": Kind(Indexed),
    "by batch": Kind(ByBatch),
    "hooks": Kind(WithHooks, keeps_order=False),
    "list": Kind(lambda _: [], _refill_list),
    "columns": Kind(lambda _: {}, _refill_columns),
    "function": Kind(
        lambda data: lambda index, count: map(data.item, range(index, data.length, count)),
        is_stream=True,
        keeps_order=False,
    ),
    "one iterator": Kind(lambda data: lambda: map(data.item, range(data.length)), is_stream=True),
}


@dataclasses.dataclass
class Case:
    kind: Kind
    nest: object
    length: int
    reuses_buffers: bool
    generator: tuple
    changes: list
    workers: int
    arguments: dict


@st.composite
def cases(draw, kinds=KINDS, generators=GENERATORS, nests=NESTS):
    kind = kinds[draw(st.sampled_from(list(kinds)))]
    arguments = {
        "batch_size": draw(st.integers(1, 7)),
        "shuffle": not kind.is_stream and draw(st.booleans()),
        "drop_remainder": draw(st.booleans()),
        "seed": draw(st.integers(0, 2**64 - 1)),
        "source_shards": draw(st.integers(1, 5)),
        "collate": draw(st.sampled_from([None, None, Kept])),
        "shard": None if kind.is_stream else draw(st.sampled_from([None, None, (0, 2), (2, 3)])),
    }
    change = st.tuples(st.sampled_from(["length", "scale", "OFFSET"]), st.integers(0, 30))
    return Case(
        kind,
        draw(nests),
        draw(st.integers(0, 30)),
        draw(st.booleans()),
        generators["none" if kind.refill else draw(st.sampled_from(list(generators)))],
        draw(st.lists(st.none() | change, min_size=EPOCHS, max_size=EPOCHS)),
        draw(st.integers(1, 3)),
        arguments,
    )


class Kept:
    """A `collate` that keeps the items as it gets them."""

    def __init__(self, items):
        self.items = items


def _exactly(value):
    """Returns a form of a leaf that equals only one with the same dtype, shape and contents."""
    if isinstance(value, (str, bytes)):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "UO":
        return array.tolist()
    return array.dtype.name, array.shape, array.astype(array.dtype.newbyteorder("=")).tobytes()


def _items_in(batch):
    if isinstance(batch, Kept):
        items = batch.items
    else:
        first = next(iter(batch.values())) if isinstance(batch, dict) else batch[0]
        items = [map_leaves(lambda leaf, r=row: leaf[r], batch) for row in range(len(first))]
    triples = [item.values() if isinstance(item, dict) else item for item in items]
    return [(int(i), map_leaves(_exactly, value), float(drawn)) for i, value, drawn in triples]


def _read(case, workers, socket):
    """Returns each epoch's batches, and the values that a plain loop gives in that epoch."""
    global OFFSET
    OFFSET, data, epochs = 0, Data(case), []
    source, refill = case.kind.make(data), case.kind.refill or (lambda *_: None)
    refill(source, data)
    with Loader(source, workers=workers, store=socket, **case.arguments) as loader:
        for change in case.changes:
            if change:
                (globals() if change[0] == "OFFSET" else vars(data))[change[0]] = change[1]
                refill(source, data)
            plain = [map_leaves(_exactly, data.pure(i)) for i in range(data.length)]
            epochs.append(([_items_in(batch) for batch in loader], plain))
    return epochs


def check(case, socket):
    epochs = _read(case, 0, socket)
    assert _read(case, case.workers, socket) == epochs
    size, (shard, shards) = case.arguments["batch_size"], case.arguments["shard"] or (0, 1)
    for batches, plain in epochs:
        indices = [index for batch in batches for index, _, _ in batch]
        wanted = list(range(shard, len(plain), shards))
        if case.arguments["drop_remainder"]:
            wanted = wanted[: len(plain) // shards // size * size]
        # If the last step would leave a rank with no item, the last two are evened out.
        is_evened = not case.kind.is_stream and 0 < len(plain) % (size * shards) < shards
        is_evened &= not case.arguments["drop_remainder"]
        if is_evened and len(wanted) < len(batches):  # There are too few, so an item comes again.
            indices.pop()
        assert len(set(indices)) == len(indices) == len(wanted)
        assert all(len(batch) == size for batch in batches[: -2 if is_evened else -1])
        if case.kind.keeps_order and not case.arguments["shuffle"]:
            assert indices == wanted
        for index, value, _ in (item for batch in batches for item in batch):
            assert repr(value) == repr(plain[index])
    draws = [drawn for batches, _ in epochs for batch in batches for _, _, drawn in batch if drawn]
    assert len(set(draws)) == len(draws)
