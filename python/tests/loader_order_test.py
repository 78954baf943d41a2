"""Samplers and ranks: every epoch has its items, whoever reads it and wherever it is resumed."""

import collections
import itertools
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sources import Items, flat, lists
from tfplasma import Loader, samplers


class Shuffling:
    """Has the items whose numbers are below `count`, in the order of a generator of its own."""

    def __init__(self, count):
        self.count, self.generator = count, random.Random()

    def __iter__(self):
        return iter(self.generator.sample(range(self.count), self.count))


class InUnevenBatches(Shuffling):
    def __iter__(self):
        indices = super().__iter__()
        while batch := list(itertools.islice(indices, np.random.randint(1, 6))):
            yield batch


def orders(items, size):
    return {
        "in turn": {"batch_size": size},
        "shuffled": {"batch_size": size, "shuffle": True},
        "sampler": {"batch_size": size, "sampler": Shuffling(items)},
        "batch sampler": {"batch_sampler": InUnevenBatches(items)},
        "by length": {"batch_sampler": samplers.by_length(np.arange(items) % 7 + 10, 40)},
    }


def ranks_of(order, items, size, count, state=None):
    loaders = [
        Loader(np.arange(items), workers=0, shard=(rank, count), **orders(items, size)[order])
        for rank in range(count)
    ]
    for loader in loaders if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)))
    return loaders


legs = st.tuples(st.integers(1, 6), st.integers(1, 4), st.integers(0, 4))


@given(st.sampled_from(list(orders(1, 1))), st.integers(1, 60), st.lists(legs, max_size=3), legs)
def test_an_epoch_resumed_under_other_ranks_has_each_item(order, items, stopped, last):
    seen, state = collections.Counter(), None
    for size, count, steps in [*stopped, (*last[:2], None)]:
        loaders = ranks_of(order, items, size, count, state)
        left = items - len(seen)
        passes = [lists(itertools.islice(loader, steps)) for loader in loaders]
        (made,) = set(map(len, passes))
        read = [n for batches in passes for batch in batches for n in batch]
        assert all(batch for batches in passes for batch in batches)
        seen.update(read)
        if (state := loaders[-1].state_dict())["epoch"] == 1:
            assert len(read) == max(left, count * made)
            break
        assert max(seen.values(), default=1) == 1
    assert set(seen) == set(range(items))


@given(st.sampled_from(list(orders(1, 1))), st.integers(1, 60), legs, legs)
def test_a_resumed_epoch_can_be_resumed_again_with_the_same_batches(order, items, first, second):
    (size, count, steps), (other_size, other_count, other_steps) = first, second
    loader = ranks_of(order, items, size, count)[0]
    lists(itertools.islice(loader, steps))
    state = loader.state_dict()
    whole, stopped = (ranks_of(order, items, other_size, other_count, state)[-1] for _ in range(2))
    start, wanted = lists(itertools.islice(stopped, other_steps)), lists(whole)
    if len(start) < len(wanted):
        again = ranks_of(order, items, other_size, other_count, stopped.state_dict())[-1]
        assert start + lists(again) == wanted
        assert lists(again) == lists(whole)


@pytest.mark.parametrize("order", ["sampler", "batch sampler", "by length"])
@pytest.mark.parametrize("persistent", [False, True])
def test_the_seed_and_the_epoch_fix_a_samplers_order(order, persistent):
    def epochs(seed, workers):
        options = {"seed": seed, "workers": workers, "persistent": persistent}
        with Loader(Items(40), **options, **orders(40, 4)[order]) as loader:
            return [(len(loader), lists(loader)) for _ in range(2)]

    first, second = epochs(1, 2)
    assert [first, second] == epochs(1, 0) != epochs(2, 0)
    assert first != second
    assert [first[0], second[0]] == [len(first[1]), len(second[1])]


def test_a_curriculum_is_told_the_epoch_and_read_at_each_start():
    class Curriculum:
        epoch, offset = 0, 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter(range(self.offset, self.offset + self.epoch + 1))

    sampler = Curriculum()
    with Loader(Items(20), 8, sampler=sampler, workers=1, persistent=True) as loader:
        assert [lists(loader), lists(loader)] == [[[0]], [[0, 1]]]
        sampler.offset = 10
        assert lists(loader) == [[10, 11, 12]]
        sampler.set_epoch(0)
        assert lists(loader) == [[10]]


def test_a_state_is_refused_if_the_sampler_has_another_order():
    loader = Loader(Items(9), 2, sampler=[3, 1, 4, 1, 5], workers=0)
    next(iter(loader))
    with pytest.raises(ValueError, match="another order for epoch 0"):
        Loader(Items(9), 2, sampler=[3, 1, 4, 5, 1], workers=0).load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="a sampler in sampler, but this Loader has None"):
        Loader(Items(9), 2, workers=0).load_state_dict(loader.state_dict())


def test_weighted_draws_in_proportion_and_follows_its_weights():
    weights = np.array([0, 1, 3, 0], np.float32)
    loader = Loader(np.arange(4), 500, sampler=samplers.weighted(weights, 8000), workers=0, seed=0)
    shares = np.bincount(np.concatenate(list(loader)), minlength=4) / 8000
    assert (len(loader), shares[0], shares[3]) == (16, 0, 0)
    assert shares[2] == pytest.approx(0.75, abs=0.02)
    weights[:] = [0, 0, 0, 1]
    assert set(np.concatenate(list(loader))) == {3}


@given(st.lists(st.integers(0, 512), min_size=1, max_size=300), st.integers(512, 5000))
def test_by_length_has_each_item_once_with_little_padding(lengths, max_tokens):
    sampler, lengths = samplers.by_length(lengths, max_tokens), np.array(lengths)
    batches = list(sampler)
    assert sorted(itertools.chain(*batches)) == list(range(len(lengths)))
    assert len(batches) == len(sampler)
    for batch in batches:
        padded = len(batch) * lengths[batch].max()
        assert 0.87 * padded <= lengths[batch].sum() <= padded <= max_tokens


def test_by_length_fills_its_batches_and_mixes_them_anew():
    lengths = np.random.default_rng(0).lognormal(4.5, 0.7, 20_000).astype(int).clip(1, 1024)
    sampler = samplers.by_length(lengths)
    assert lengths.sum() / len(sampler) > 0.85 * 4096
    assert len({*map(frozenset, sampler)} & {*map(frozenset, sampler)}) < len(sampler) / 20


class Endless:
    def __iter__(self):
        return itertools.repeat(0)


class Distributed(Shuffling):
    num_replicas = 2


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: {"sampler": 3}, TypeError, "iterable of indices"),
        (lambda: {"sampler": iter([1])}, TypeError, "only one epoch"),
        (lambda: {"sampler": [1], "shuffle": True}, ValueError, "leave out shuffle"),
        (lambda: {"batch_sampler": [[1]], "batch_size": 2}, ValueError, "no batch_size"),
        (lambda: {"sampler": samplers.by_length([1] * 4)}, TypeError, "goes in batch_sampler="),
        (lambda: {"sampler": samplers.weighted([1, 2], 5)}, ValueError, "each of the source's 4"),
        (lambda: {"sampler": samplers.weighted([1, -2], 5)}, ValueError, "item 1 has -2"),
        (lambda: {"sampler": samplers.weighted([0, 0], 5)}, ValueError, "above 0"),
        (lambda: {"sampler": samplers.weighted(["a"], 5)}, TypeError, "array of numbers"),
        (lambda: {"batch_sampler": samplers.by_length([9], 8)}, ValueError, "over max_tokens=8"),
        (lambda: {"sampler": Distributed(4), "shard": (0, 2)}, ValueError, "would divide again"),
        (lambda: {"on_error": "ignore"}, ValueError, '"raise" or "skip"'),
        (lambda: {"timeout": -1}, ValueError, "at least 0 seconds"),
        (lambda: {"timeout": "5s"}, TypeError, "number of seconds"),
        (lambda: {"timeout": 1, "workers": 0}, ValueError, "needs workers"),
        (lambda: {"prefetch": 0}, ValueError, "prefetch must be at least 1"),
    ],
)
def test_a_bad_argument_is_refused_when_the_loader_is_made(make, error, text):
    with pytest.raises(error, match=text):
        Loader(np.arange(4), **make())


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"sampler": [0, 4]}, ValueError, "index 4, but the source has 4"),
        ({"sampler": [-1]}, ValueError, "index -1"),
        ({"sampler": [0.5]}, TypeError, "whole numbers"),
        ({"sampler": [[0, 1]]}, TypeError, "goes in batch_sampler="),
        ({"sampler": Endless()}, ValueError, "Let it end"),
        ({"batch_sampler": [0, 1]}, TypeError, "goes in sampler="),
        ({"batch_sampler": [[0], []]}, ValueError, "at least one index"),
    ],
)
def test_what_a_sampler_gives_is_checked_before_the_first_batch(options, error, text):
    with pytest.raises(error, match=text):
        next(iter(Loader(np.arange(4), workers=0, **options)))


def test_a_stream_takes_no_sampler_and_resumes_under_another_rank():
    def numbers(index, count):
        return range(index, 12, count)

    with pytest.raises(ValueError, match="items by index"):
        Loader(numbers, 2, sampler=[0])
    first, second = (Loader(numbers, 2, shard=(i, 2), source_shards=1, workers=0) for i in (0, 1))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert lists(second) == [[5, 7], [9, 11]]


@given(st.integers(0, 3000), st.integers(0, 2**64 - 1), st.integers(0, 2**40))
def test_the_shuffled_order_is_that_of_numpys_older_generator(items, seed, epoch):
    loader = Loader(np.arange(items), 3000, shuffle=True, seed=seed, workers=0)
    loader.set_epoch(epoch)
    words = [*divmod(seed, 2**32), *divmod(epoch, 2**32)]
    assert flat(loader) == np.random.RandomState(words).permutation(items).tolist()
