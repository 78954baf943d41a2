"""A cached source makes each item once, for all workers, epochs and ranks."""

import collections
import gc
import os
import pickle
import random

import numpy as np
import pytest

import tfplasma as plasma
from helpers import assert_same, python_process
from sources import Items, flat, read
from tfplasma import Loader, cached


@pytest.fixture
def made(tmp_path):
    """Counts by index the items that any process has made with `made.note`."""

    class Made:
        path = tmp_path / "made"

        def note(self, index, size=4):
            with self.path.open("a") as file:
                file.write(f"{index}\n")
            return np.full(size, index)

        def counts(self):
            return collections.Counter(map(int, self.path.read_text().split()))

    return Made()


@pytest.mark.parametrize("workers", [0, 3])
def test_each_item_is_made_once_and_augmented_anew(made, workers):
    decoded = cached(Items(50, made.note))

    def augment(index):
        image = decoded[index]
        image += 100
        return image[0] + np.random.rand()

    with Loader(Items(50, augment), 4, workers=workers) as loader:
        first, second = flat(loader), flat(loader)
    assert [*map(int, first)] == [*map(int, second)] == list(range(100, 150))
    assert not set(first) & set(second)
    assert made.counts() == collections.Counter(range(50))


def test_an_item_of_any_form_comes_back_as_it_was():
    item = {"x": np.ones((3, 70_000), np.float32).T, "text": "é", "rest": (1, [2.5], None)}
    source = cached(Items(2, lambda _: item))
    for index in (1, -1, np.int64(1)):
        got = source[index]
        assert_same(got.pop("x"), item["x"])
        assert got == {"text": "é", "rest": (1, [2.5], None)}
    assert pickle.loads(pickle.dumps(cached([7])))[0] == 7
    with pytest.raises(IndexError):
        source[2]


def test_past_the_limit_items_are_made_again(made):
    source = cached(Items(10, lambda index: made.note(index, 1 << 17)), limit=3.5 * 2**20)
    for _ in range(3):
        assert [int(batch[0, 0]) for batch in read(source, 1)] == list(range(10))
    assert sorted(made.counts().values()) == [1] * 3 + [3] * 7


@pytest.mark.parametrize("limit", [0, 100])
def test_an_item_larger_than_the_limit_is_only_not_kept(made, limit):
    source = cached(Items(1, lambda index: made.note(index, 1000)), limit=limit)
    assert (source[0].shape, source[0].shape, made.counts()) == ((1000,), (1000,), {0: 2})


@pytest.mark.parametrize("by", ["store=", "TFPLASMA_SOCKET"])
def test_ranks_share_it_by_name(made, socket, by):
    program = """
        import os, time
        path, socket, by, rank = sys.argv[1:]
        class Slow:
            def __len__(self):
                return 30
            def __getitem__(self, index):
                time.sleep(0.01)
                print(index, file=open(path, "a"))
                return index
        options = {"store": socket} if by == "store=" else os.environ.update({by: socket}) or {}
        loader = plasma.Loader(plasma.cached(Slow(), name="slow"), 4, seed=int(rank), **options)
        print(sum(int(batch.sum()) for batch in loader))
    """
    with (
        python_process(program, made.path, socket, by, 0) as first,
        python_process(program, made.path, socket, by, 1) as second,
    ):
        assert [rank.communicate(timeout=100)[0] for rank in (first, second)] == ["435\n"] * 2
    assert made.counts() == collections.Counter(range(30))


@pytest.mark.parametrize("capacity", [16 << 20])
def test_a_cache_with_no_name_ends_with_its_source(default_store, made):
    for _ in range(4):  # Each takes over a third of the store.
        source = cached(Items(6, lambda index: made.note(index, 1 << 17)))
        assert [source[i % 6][0] for i in range(12)] == [*range(6)] * 2
        del source
        gc.collect()
    assert set(made.counts().values()) == {4}


class WithGenerator(Items):
    def __getitem__(self, index):
        self.generator = getattr(self, "generator", None) or np.random.default_rng()
        return self.generator.random()


@pytest.mark.parametrize(
    "source",
    [
        Items(4, lambda _: random.random()),
        Items(4, lambda index: np.random.randn() if index == 3 else 0.0),
        Items(4, lambda _, own=np.random.default_rng(0): own.random()),  # noqa: B008
        WithGenerator(4),
    ],
    ids=["Python's", "NumPy's", "its own", "made on first use"],
)
def test_an_item_that_draws_is_refused(source, workers):
    with pytest.raises(ValueError, match=r"has drawn random numbers.*augment outside"):
        read(cached(source), 2, workers=workers, on_error="skip")


def test_an_item_may_draw_from_a_generator_that_its_index_seeds():
    source = Items(4, lambda index: np.random.default_rng(index).random())
    assert flat(read(cached(source), 2)) == [source[index] for index in range(4)]


@pytest.mark.filterwarnings("ignore:.*died")
def test_a_worker_that_dies_in_an_item_leaves_it_to_the_next(made):
    def make(index):
        if made.note(index)[0] == 2 and made.counts()[2] == 1:
            os._exit(9)
        return index

    assert flat(read(cached(Items(6, make)), 2)) == list(range(6))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((lambda: range(3),), TypeError),
        (((np.ones(3), np.ones(3)),), TypeError),
        (([1], 3), TypeError),
        (([1], ""), ValueError),
        (([1], None, -1), ValueError),
        (([1], None, "2GiB"), TypeError),
    ],
)
def test_bad_arguments_are_refused(arguments, error):
    with pytest.raises(error):
        plasma.cached(*arguments)
