"""A function's parts make one epoch, with each item once and one short batch at most."""

import functools
import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest

from sources import flat, read
from tfplasma import Loader

every_count = pytest.mark.parametrize("workers", [0, 3])


def numbers(total):
    return lambda index, count: range(index, total, count)


@every_count
def test_the_parts_leftovers_are_joined(workers):
    batches = read(numbers(200), 32, workers=workers)
    assert (list(map(len, batches)), sorted(flat(batches))) == ([32] * 6 + [8], list(range(200)))
    assert len(read(numbers(200), 32, drop_remainder=True, workers=workers)) == 6


def test_leftovers_wait_for_a_slow_part_and_survive_a_killed_worker(tmp_path):
    def uneven(index, count):
        yield from range(100 * index, 100 * index + [3, 6, 1, 11][index])
        if index == 0 and os.getpid() != trainer:
            time.sleep(1.5)
        if index == 3 and os.getpid() != trainer and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    trainer = os.getpid()
    with pytest.warns(match="died"):
        got = read(uneven, 4, source_shards=4, workers=4)
    assert [b.tolist() for b in got] == [
        b.tolist() for b in read(uneven, 4, source_shards=4, workers=0)
    ]


def test_leftovers_that_cannot_be_pickled_name_the_remedy():
    def locks(index, count):
        return [threading.Lock()] * (index + 1)

    with pytest.raises(TypeError, match="source_shards=1"):
        read(locks, 4, collate=len)
    assert read(locks, 4, collate=len, source_shards=1) == [1]


@every_count
def test_a_length_makes_shards_equal(workers):
    options = {"drop_remainder": True, "workers": workers}
    with pytest.raises(ValueError, match="length="):
        Loader(numbers(1013), 4, shard=(0, 2), **options)
    for rank in (0, 1):
        with Loader(numbers(1013), 4, shard=(rank, 2), length=126, **options) as loader:
            assert [len(loader), len(list(loader)), loader.state_dict()["epoch"]] == [126, 126, 1]
    assert (
        len(read(lambda index, count: itertools.count(index, count), length=500, **options)) == 500
    )
    for size in (None, 4):
        with pytest.raises(ValueError, match="ended before its length=20"):
            read(numbers(19), size, length=20, **options)


def takes_bound_shards(shards, shard_size=2, epoch=0):
    yield from (shard + shard_size + epoch for shard in shards)


@pytest.mark.parametrize(
    "function",
    [
        functools.partial(takes_bound_shards, shards=[-3, -2, -1], epoch=1),
        functools.partial(lambda shards: shards, [0, 1, 2]),
        lambda shards=(0, 1, 2): shards,
        lambda index, count: iter([0, 1, 2]),
        lambda count, index: range(index, 3, count),
        lambda num_shards=1, shard_id=0: range(shard_id, 3, num_shards),
    ],
)
def test_a_function_gives_each_item_once_however_it_takes_its_shard(function):
    assert read(function) == [0, 1, 2]


class Shuffling:
    """Its hooks shuffle in place, and it grows."""

    def __init__(self, size=6):
        self.rng, self.order, self.count = np.random.default_rng(), np.arange(size), 3

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.order[index]

    def on_epoch_end(self):
        self.rng.shuffle(self.order)
        self.count += 1


@every_count
def test_hooks_run_in_the_caller_and_can_be_taken_back(workers):
    source = Shuffling()
    with Loader(source, seed=0, workers=workers, persistent=True) as loader:
        epochs = [list(loader) for _ in range(3)]
        assert ([*map(len, epochs), len(loader)], source.count) == ([3, 4, 5, 6], 6)
        source.note = "the user's own change"
        loader.set_epoch(1)
        assert list(zip(loader, loader, strict=False)) == list(zip(*epochs[1:], strict=False))
        assert source.note == "the user's own change"
        loader.set_epoch(2)
        next(iter(loader))
        state = loader.state_dict()
    with Loader(Shuffling(), workers=workers) as resumed:
        resumed.load_state_dict(state)
        assert list(resumed) == epochs[2][1:]


def test_hooks_that_shuffle_too_much_to_keep_cannot_be_taken_back():
    with Loader(Shuffling(9 << 20), workers=0) as loader:
        list(loader)
        loader.set_epoch(0)
        with pytest.raises(ValueError, match=r"cannot go back.*new Loader"):
            list(loader)
