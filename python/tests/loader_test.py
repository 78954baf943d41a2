"""A Loader gives the same whole passes, whatever its source, its workers and its readers do."""

import collections
import itertools
import json
import os
import random
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import MIB, assert_same
from sources import Items, lists
from tfplasma import Loader, ProducerFailed
from tfplasma._loader.machine import usable_cores

Example = collections.namedtuple("Example", ["image", "label"])


@given(
    items=st.integers(0, 30),
    size=st.integers(1, 7),
    shards=st.integers(1, 4),
    shuffle=st.booleans(),
    drop=st.booleans(),
)
def test_shards_make_equal_steps_and_together_have_each_item(items, size, shards, shuffle, drop):
    options = {"shuffle": shuffle, "drop_remainder": drop, "workers": 0}
    loaders = [Loader(np.arange(items), size, shard=(i, shards), **options) for i in range(shards)]
    for _epoch in range(2):
        passes = [lists(loader) for loader in loaders]
        (steps,) = {*map(len, passes), *map(len, loaders)}
        assert all(0 < len(batch) <= size for batches in passes for batch in batches)
        seen = [n for batches in passes for batch in batches for n in batch]
        if drop:
            assert len(set(seen)) == len(seen) == items - items % (size * shards)
        else:
            assert set(seen) == set(range(items))
            assert len(seen) == max(items, shards * steps)


def nested_item(i):
    image = np.full((64, 64, 3), i, np.float32)
    return {"pair": Example(image, i), "name": f"é{i}", "raw": b"\0" * i, "ids": [i, i]}, [
        image,
        0.5,
    ]


def test_items_nest_and_keep_their_types(workers):
    with Loader([nested_item(i) for i in range(5)], 3, workers=workers) as loader:
        (features, (images, weights)), last = loader
    assert type(features["pair"]) is Example
    assert_same(features["pair"].label, np.arange(3))
    assert_same(images, np.stack([nested_item(i)[1][0] for i in range(3)]))
    assert features["name"].tolist() == ["é0", "é1", "é2"]
    assert features["raw"].tolist() == [b"", b"\0", b"\0\0"]
    assert_same(features["ids"], np.array([[0, 0], [1, 1], [2, 2]]))
    assert (weights.tolist(), len(last[1][1])) == ([0.5] * 3, 2)


@pytest.mark.parametrize("kind", ["arrays", "mapped file", "items", "batches"])
def test_large_batches_are_right_and_can_be_written_to(kind, workers, tmp_path):
    x, y = np.random.default_rng(0).random((10, 1 << 15)), np.arange(10)
    if kind == "mapped file":
        np.save(tmp_path / "x.npy", np.concatenate([x[:1], x]))
        source = (np.load(tmp_path / "x.npy", mmap_mode="r")[1:], y)
    else:
        pairs = [(x[i : i + 4], y[i : i + 4]) for i in (0, 4, 8)]
        source = {"arrays": (x, y), "items": list(zip(x, y, strict=True)), "batches": pairs}[kind]
    want = x.copy()
    with Loader(source, None if kind == "batches" else 4, shuffle=True, workers=workers) as loader:
        for _ in range(2):
            seen = []
            for rows, labels in loader:
                assert_same(rows, want[labels])
                seen += labels.tolist()
                rows *= 0
                labels[:] = 0
            assert sorted(seen) == list(range(10))


def test_large_items_whose_numbers_differ_in_form_are_still_stacked():
    items = [(np.zeros(MIB, np.uint8), label) for label in [0, 0.5, 1]]
    with Loader(items, 3, workers=1) as loader:
        assert next(iter(loader))[1].tolist() == [0, 0.5, 1]


def augmented(length):
    rng, legacy, plain = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
    draws = lambda: [random.random(), np.random.rand(), rng.random(), legacy.rand(), plain.random()]  # noqa: E731
    return Items(length, lambda index: np.array([index, *draws()]))


def generating(index, count, epoch):
    for item in range(index, 50, count):
        yield np.array([item, random.random(), np.random.rand(), epoch])


@pytest.mark.parametrize("kind", ["indexed", "function"])
def test_one_seed_fixes_every_draw_and_no_draw_repeats(kind):
    def run(workers, seed=7):
        source, shuffle = (augmented(50), True) if kind == "indexed" else (generating, False)
        with Loader(source, 4, shuffle=shuffle, seed=seed, workers=workers) as loader:
            return np.array([np.concatenate(list(loader)) for _ in range(2)])

    random.seed(1), np.random.seed(1)
    epochs = run(0)
    assert (random.random(), np.random.rand()) == (random.Random(1).random(), 0.417022004702574)
    for workers in (1, 3):
        assert_same(run(workers), epochs)
    assert [sorted(epoch[:, 0]) for epoch in epochs] == [list(range(50))] * 2
    draws = np.concatenate([epochs, run(0, seed=8)])[..., 1 : 6 if kind == "indexed" else 3]
    assert len(np.unique(draws)) == draws.size
    if kind == "function":
        assert epochs[..., 3].mean(axis=1).tolist() == [0, 1]


def test_each_iterator_is_a_whole_pass_and_epochs_advance_on_a_first_read(workers):
    reference = Loader(np.arange(40), 2, shuffle=True, seed=1, workers=0)
    epochs = [lists(reference) for _ in range(5)]
    assert epochs[0] != epochs[1]
    with Loader(np.arange(40), 2, shuffle=True, seed=1, workers=workers) as loader:
        unread, kept = iter(loader), iter(loader)
        assert next(kept).tolist() == epochs[0][0]
        assert next(iter(loader)).tolist() == epochs[1][0]
        together = [(a.tolist(), b.tolist()) for a, b in zip(loader, unread, strict=True)]
        assert together == list(zip(epochs[2], epochs[3], strict=True))
        assert lists(kept) == epochs[0][1:]
        loader.set_epoch(1)
        assert [lists(loader), lists(loader)] == epochs[1:3]


def test_a_slow_batch_keeps_its_place_and_does_not_idle_the_other_worker():
    def get_item(index):
        time.sleep(1 if index == 1 else 0.05)
        return index, time.monotonic()

    with Loader(Items(8, get_item), workers=2) as loader:
        indices, times = zip(*loader, strict=True)
    assert list(indices) == list(range(8))
    assert max(times) == times[1]


@pytest.mark.parametrize(
    "function",
    [
        lambda shard: range(shard.index, 20, shard.count),
        lambda index, count, /: range(index, 20, count),
        lambda shard_index=0, num_shards=1: range(shard_index, 20, num_shards),
    ],
)
def test_a_function_is_told_its_shard(function):
    halves = [Loader(function, 2, shard=(i, 2), source_shards=3, workers=0) for i in range(2)]
    assert sorted(n for half in halves for batch in half for n in batch) == list(range(20))
    assert lists(Loader(lambda: range(3), 2, workers=0)) == [[0, 1], [2]]


@pytest.mark.parametrize("source", [augmented(50), generating], ids=["indexed", "function"])
@pytest.mark.parametrize(("saving", "loading"), [(2, 0), (0, 3)])
def test_a_state_resumes_in_mid_epoch_under_other_workers(source, saving, loading):
    options = {"batch_size": 4, "shuffle": source is not generating}
    with Loader(source, workers=saving, **options) as first:
        list(first)
        at_the_end = first.state_dict()
        iterator = iter(first)
        start = [next(iterator).tolist() for _ in range(5)]
        state = json.loads(json.dumps(first.state_dict()))
        rest, following = lists(iterator), lists(first)
    assert (state["epoch"], state["batch"], first.state_dict()["epoch"]) == (1, 5, 3)
    with Loader(source, workers=loading, **options) as second:
        second.load_state_dict(state)
        second.set_epoch(1)
        assert second.state_dict() == state
        assert [lists(second), lists(second)] == [rest, following]
        second.load_state_dict(at_the_end)
        assert lists(second) == start + rest
    other = Loader(source, 5)
    refusal = "batch_size 4, but this Loader has 5" if callable(source) else "shuffle True, but"
    with pytest.raises(ValueError, match=refusal):
        other.load_state_dict(state)


@pytest.mark.parametrize("error", [KeyError, StopIteration, OSError])
def test_an_exception_fails_the_pass_at_its_place(workers, error):
    def read_the_file(index):
        if index == 7:
            raise error("bad file")
        return index

    with Loader(Items(12, read_the_file), 3, workers=workers) as loader:
        for epoch in range(2):
            batches = iter(loader)
            assert lists(itertools.islice(batches, 2)) == [[0, 1, 2], [3, 4, 5]]
            phrases = f"(?s)item 7, in epoch {epoch}.*in read_the_file.*bad file"
            with pytest.raises(ProducerFailed, match=phrases) as raised:
                next(batches)
            assert isinstance(raised.value, RuntimeError if error is StopIteration else error)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("size", [2, MIB])
def test_uneven_items_name_the_item_and_collate(workers, size):
    items = [{"ids": np.ones(size + (i == 4), np.uint8)} for i in range(6)]
    with (
        Loader(items, 3, workers=workers) as loader,
        pytest.raises(ValueError, match=r"item 4, .*\['ids'\] has shape.*collate="),
    ):
        list(loader)
    with Loader(items, 3, workers=workers, collate=lambda b: [len(i["ids"]) for i in b]) as loader:
        assert lists(loader) == [[size] * 3, [size, size + 1, size]]


@pytest.mark.parametrize(
    ("second", "phrase"),
    [
        ((np.float32(1), 1), "dtype float32"),
        ((1,), "the parts"),
        ((None, 1), "NoneType"),
        ((np.ma.masked_array(1, True), 1), "mask"),
    ],
)
def test_an_item_is_never_changed_to_fit_its_batch(second, phrase):
    with pytest.raises(ProducerFailed, match=f"item 1, .*{phrase}"):
        list(Loader([(np.int64(0), 0), second], 2, workers=0))


@pytest.mark.parametrize(
    ("source", "options", "phrase"),
    [
        (iter([1]), {}, "function that returns it"),
        ("folder", {}, "and not a str"),
        ((np.ones(2), np.ones(3)), {}, r"one length, not \[2, 3\]"),
        ((1, 2), {}, "whole items in a list"),
        (generating, {"shuffle": True}, "inside it"),
        (lambda: [], {"shard": (0, 2)}, r"\(index, count\)"),
        ([1], {"batch_size": 0}, "at least 1"),
        ([1], {"batch_size": "32"}, "whole number"),
        ([1], {"shard": (2, 2)}, "at most 1"),
        ([1], {"workers": -1}, "at least 0"),
        ([threading.Lock()], {}, "cannot be pickled.*lock"),
        ([1], {"length": 1}, "has its own length"),
        ([1], {"worker_init": 1}, "must be a function"),
        ([1], {"store": "/no/such"}, "/no/such"),
    ],
)
def test_bad_arguments_are_explained(source, options, phrase):
    with pytest.raises((TypeError, ValueError, ConnectionError), match=phrase):
        list(Loader(source, **options))


@pytest.mark.parametrize("capacity", [int(1.5 * MIB), 4 * MIB])
def test_a_small_shared_store_serves_a_reader_that_keeps_everything(socket, client):
    source = Items(20, lambda index: np.full(MIB, index, np.uint8))
    with Loader(source, workers=3, store=socket) as loader:
        kept = list(loader) + list(loader)
        for batch in kept:
            batch[0] = 255
    assert [batch[-1] for batch in kept] == [*range(20)] * 2
    del kept, batch
    assert "allocated bytes: 0" in client.debug_string()


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("capacity", [int(2.5 * MIB), 6 * MIB])
def test_an_iterator_that_has_filled_the_store_does_not_hold_up_another(socket, persistent):
    source = Items(20, lambda index: np.full(MIB, index, np.uint8))
    with Loader(source, workers=2, store=socket, persistent=persistent) as loader:
        looking = iter(loader)
        next(looking), next(looking)
        time.sleep(0.3)  # Its workers now wait for room.
        assert [batch[0] for batch in loader] == list(range(20))
        assert [batch[0] for batch in looking] == list(range(2, 20))


def test_the_state_outlasts_the_store(store):
    with Loader(range(40), 2, workers=1, store=store[0]) as loader:
        list(loader)
        batches = iter(loader)
        next(batches), next(batches)
        store[1].kill()
        store[1].wait()
        with pytest.raises(ConnectionError):
            next(batches)
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (1, 2)


def test_a_state_in_mid_epoch_needs_the_length_that_the_source_had():
    items = list(range(6))
    with Loader(items, 2, workers=0) as loader:
        at_the_start = loader.state_dict()
        next(iter(loader))
        items.append(6)
        with pytest.raises(ValueError, match="items 6, but this Loader has 7"):
            loader.load_state_dict(loader.state_dict())
        loader.load_state_dict(at_the_start)
        assert len(list(loader)) == 4


def test_a_short_batch_does_not_end_the_stacking_in_place():
    made = []

    def large(index):
        # Each row is copied before the next is made, so the earlier ones have been freed.
        made[:] = [reference for reference in made if reference() is not None]
        made.append(weakref.ref(item := np.full(MIB, len(made), np.uint8)))
        return item

    with Loader(Items(9, large), 8, workers=1, persistent=True) as loader:
        assert max(batch.max() for _ in range(2) for batch in loader) <= 2


def test_a_batch_of_a_column_major_array_costs_no_more_memory_than_the_batch():
    source = np.asfortranarray(np.arange(2 * MIB).reshape(-1, 8))
    with Loader(source, 16, shuffle=True, workers=0) as loader:
        batches = iter(loader)
        next(batches)
        tracemalloc.start()
        batch, peak = next(batches), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_same(batch, source[batch[:, 0] // 8])
    assert peak < MIB // 4


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}),
        ("0::/the/hosts/path", {"cpu.max": "100000 100000"}),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "90000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_a_cpu_quota_limits_the_cores(tmp_path, membership, files):
    (tmp_path / "cgroup").write_text(membership)
    assert usable_cores(tmp_path / "cgroup", tmp_path) == len(os.sched_getaffinity(0))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path / "cgroup", tmp_path) == 1


@pytest.mark.parametrize("slow", ["workers", "trainer"])
def test_stats_name_the_bottleneck(slow):
    source = Items(20, lambda index: time.sleep(0.02 * (slow == "workers")) or index)
    with Loader(source, workers=1) as loader:
        assert loader.stats()["bottleneck"] is None
        for _ in loader:
            time.sleep(0.02 * (slow == "trainer"))
        stats = loader.stats()
    assert (stats["bottleneck"], stats["batches"]) == (slow, 20)
    assert "worker" in stats["advice"]
