"""Values arrive exactly: nothing is rounded, cast, transposed or dropped."""

import collections
import dataclasses
import datetime
import decimal
import types

import numpy as np
import pytest

from helpers import assert_same
from odd_items import assert_any_two_stack_alike
from sources import Items, flat, read
from tfplasma import ProducerFailed

Example = collections.namedtuple("Example", ["image", "label"])


@dataclasses.dataclass(frozen=True)
class Record:
    pixels: np.ndarray


WRAPPERS = {
    "array": (lambda buffer: buffer, lambda item: item),
    "view": (lambda buffer: buffer[1:], lambda item: item),
    "ordered dict": (lambda buffer: collections.OrderedDict(x=buffer), lambda item: item["x"]),
    "namedtuple": (lambda buffer: Example(buffer, 0), lambda item: item.image),
    "dataclass": (Record, lambda item: item.pixels),
    "namespace": (lambda buffer: types.SimpleNamespace(x=buffer), lambda item: item.x),
}


@pytest.mark.parametrize("size", [3, 200_000])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_collate_gets_each_filling_of_a_reused_buffer(workers, wrapper, size):
    buffer, (wrap, unwrap) = np.zeros(size), WRAPPERS[wrapper]

    def fill(index):
        buffer[:] = index
        return wrap(buffer)

    def collate(items):
        return np.array([unwrap(item)[-1] for item in items])

    for source in (Items(5, fill), lambda: map(fill, range(5))):
        assert flat(read(source, 3, collate=collate, workers=workers)) == [0, 1, 2, 3, 4]


def test_collate_cannot_change_the_source(workers):
    records = [{"label": n, "x": np.ones(2)} for n in range(4)]

    def collate(items):
        items[0]["x"] *= 0
        return [item.pop("label") for item in items]

    assert flat(read(records, 2, collate=collate, workers=workers)) == [0, 1, 2, 3]
    assert [(record["label"], record["x"].sum()) for record in records] == [
        (n, 2) for n in range(4)
    ]


def test_dates_and_durations_arrive(workers):
    paris = datetime.timezone(datetime.timedelta(hours=1))

    def item(n):
        noon = datetime.datetime(2021, 3, 1 + n, 12, 0, 0, 7)
        times = [noon.date(), noon, noon.replace(tzinfo=paris), datetime.timedelta(n, 1)]
        return (*times, np.datetime64(n, "ns"), np.arange(2).astype("m8[h]"))

    ((day, noon, zoned, duration, fine, hours),) = read(Items(2, item), 2, workers=workers)
    assert_same(day, np.array(["2021-03-01", "2021-03-02"], "M8[D]"))
    assert noon.tolist() == [item(0)[1], item(1)[1]]
    assert_same(noon - zoned, np.array([3600 * 10**6] * 2, "m8[us]"))
    assert duration.tolist() == [item(0)[3], item(1)[3]]
    assert_same(fine, np.arange(2).astype("M8[ns]"))
    assert_same(hours, np.array([[0, 1]] * 2, "m8[h]"))


@pytest.mark.parametrize(
    "values",
    [[2**60 + 1, 0.5], [[2**60 + 1], [0.5]], [2**63 + 1, -1], [2**64, 1], [np.int8(1), 300]],
)
def test_numbers_that_no_dtype_holds_are_refused_by_name(workers, values):
    with pytest.raises(ValueError, match=r"item \d, .*\['account'\]"):
        read([{"account": value} for value in values], 2, workers=workers)


def test_large_integers_are_exact(workers):
    for values in ([2**60 + 1, -3], [2**64 - 1, 3], [2**60, 0.5]):
        assert flat(read(values, 2, workers=workers)) == values


@pytest.mark.parametrize("batch_size", [None, 1, 2])
def test_a_lists_numbers_have_one_dtype_throughout(workers, batch_size):
    items = [{"price": 4, "labels": []}] * 40 + [{"price": 0.5, "labels": [1]}] * 2
    for source in (items, {key: [item[key] for item in items] for key in items[0]}):
        batches = read(source, batch_size, workers=workers)
        dtypes = {(batch["price"].dtype.name, batch["labels"].dtype.name) for batch in batches}
        assert dtypes == {("float64", "int64")}


def test_pythons_numbers_take_the_dtype_of_the_others(workers):
    items = [(np.float32(0.5), [1]), (4, [2]), (4, []), (4, [])]
    batches = read(Items(4, items.__getitem__), 2, workers=workers)
    assert [(a.dtype.name, b.dtype.name) for a, b in batches] == [("float32", "int64")] * 2
    assert flat(a for a, _ in batches) == [0.5, 4, 4, 4]


def test_collate_may_return_anything(workers):
    masked = np.ma.masked_array([1, 2], [True, False])

    def collate(_):
        odd = {"ragged": [[1], [2, 3]], "money": decimal.Decimal("0.1"), "none": None, "empty": {}}
        return odd | {3: masked, "record": np.zeros(2, "i4, f8"), "name": "a\udc80"}

    (batch,) = read([0], 1, collate=collate, workers=workers)
    assert list(batch) == list(collate([]))
    assert [batch[key] for key in list(batch)[:4]] == list(collate([]).values())[:4]
    assert (batch[3].tolist(), batch["name"].item()) == ([None, 2], "a\udc80")
    assert_same(batch["record"], np.zeros(2, "i4, f8"))


def test_a_dict_of_items_by_number_is_not_taken_for_columns(workers):
    assert flat(read({0: [1, 2], 1: [3, 4]}, 1, workers=workers)) == [[1, 2], [3, 4]]


def test_getitems_is_called_once_for_each_batch(workers):
    class Centred(Items):
        def __getitems__(self, indices):
            return [self[index] - np.mean(indices) for index in indices]

    class Stacked(Items):
        def __getitems__(self, indices):
            return np.array(indices), -np.array(indices)

    class Doubled(Centred):
        def __getitem__(self, index):
            return 2 * index

    assert flat(read(Centred(4, float), 2, workers=workers)) == [-0.5, 0.5] * 2
    assert [b.tolist() for _, b in read(Stacked(3, int), 2, workers=workers)] == [[0, -1], [-2]]
    assert flat(read(Doubled(4, float), 2, workers=workers)) == [0, 2, 4, 6]
    with pytest.raises(ProducerFailed, match="item 2, "):
        read(Centred(4, lambda index: 1 / (index - 2)), 4, workers=workers)


@pytest.mark.parametrize("rows", [3, 4500])  # The larger batches are made in the store.
def test_an_odd_item_is_stacked_or_refused_as_without_workers(rows):
    square = np.arange(4).reshape(2, 2)
    numbers = [1, 2**63, 0.5, True, np.int32(2), np.float64(3), np.array(4)]
    arrays = [square, square.T, square.ravel(), square.astype(">i8"), square.view(np.float64)]
    nests = [(1,), (1, 2), {"a": 1, "b": 2}, {"b": 3, "a": 4}, None]
    for values in (numbers, [1, *arrays], nests):
        assert_any_two_stack_alike(values, rows)
