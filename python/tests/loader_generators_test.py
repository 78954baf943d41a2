"""Every generator that a source can reach draws anew for each batch, as the seed says."""

import functools
import random
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sources import Items, flat, read
from tfplasma._loader.fetch import generators

MODULES_OWN = np.random.default_rng(0)


class Slotted:
    __slots__ = ["rng"]

    def __init__(self):
        self.rng = np.random.default_rng()


class Hostile(type):
    def __getattribute__(cls, name):
        raise AssertionError(name)


class Proxy(metaclass=Hostile):
    """The search must not call any of this."""

    def __getattr__(self, name):
        raise AssertionError(name)

    __iter__ = __hash__ = __eq__ = __reduce__ = __getattr__


class Shared:
    rng = random.Random()


def with_default(rng=np.random.default_rng()):  # noqa: B008
    return rng.random()


def by_shard(held, index):
    return held.setdefault(index // 10, np.random.default_rng(0)).random()


def records():
    return [[{"frame": frame, "box": [0.5] * 4} for frame in range(100)] for _ in range(600)]


# What the source holds, and how it draws.
CASES = {
    "beside many records": (lambda: (records(), [Slotted()]), lambda h, _: h[1][0].rng.random()),
    "in a long list": (lambda: [*range(5000), Slotted()], lambda h, _: h[-1].rng.random()),
    "in an array": (lambda: np.array([Slotted()]), lambda h, _: h[0].rng.random()),
    "in a set": (lambda: {Slotted()}, lambda h, _: next(iter(h)).rng.random()),
    "beside a proxy": (lambda: (Proxy(), Slotted()), lambda h, _: h[1].rng.random()),
    "made for each shard": (dict, by_shard),
    "legacy on PCG64": (
        lambda: np.random.RandomState(np.random.PCG64()),
        lambda h, _: h.standard_normal(),
    ),
    "bits": (np.random.Philox, lambda h, _: np.random.Generator(h).random()),
    "seed sequence": (
        lambda: np.random.SeedSequence(0),
        lambda h, _: np.random.default_rng(h.spawn(1)[0]).random(),
    ),
    "bound method": (lambda: np.random.default_rng().random, lambda h, _: h()),
    "partial": (lambda: functools.partial(with_default, rng=random.Random()), lambda h, _: h()),
    "default argument": (lambda: None, lambda h, _: with_default()),
    "global variable": (lambda: None, lambda h, _: MODULES_OWN.random()),
    "class attribute": (lambda: None, lambda h, _: Shared.rng.random()),
}


@pytest.mark.parametrize("case", CASES)
def test_draws_are_distinct_and_fixed_by_the_seed(case):
    make, draw = CASES[case]

    def draws(seed, workers):
        held = make()
        source = Items(40, lambda index: time.sleep(0.0005) or draw(held, index))
        return flat(read(source, 2, seed=seed, workers=workers))

    first = draws(1, workers=3)
    assert first == draws(1, workers=0) == draws(1, workers=1)
    assert len({*first, *draws(2, workers=3)}) == 80


def test_the_callers_generators_are_left_as_they_were():
    rng, twin = np.random.default_rng(5), np.random.default_rng(5)
    read(Items(4, lambda _: rng.random() + rng.spawn(1)[0].random()), workers=0)
    assert (rng.random(), rng.spawn(1)[0].random()) == (twin.random(), twin.spawn(1)[0].random())


def test_a_generator_that_an_item_seeds_itself_keeps_its_draws(workers):
    def item(index):
        source.rng = np.random.default_rng(index)
        return source.rng.random()

    source = Items(20, item)
    assert flat(read(source, 2, workers=workers)) == [item(index) for index in range(20)]


@given(st.lists(st.tuples(st.binary(min_size=16, max_size=16), st.integers(0, 3)), max_size=6))
def test_the_quick_seeding_is_numpys_own_whatever_was_drawn_before(seeds_and_draws):
    ours, numpys = np.random.RandomState(), np.random.RandomState()
    control = generators.kinds()[np.random.RandomState](ours)
    for seed, draws in seeds_and_draws:
        control.seed(seed)
        numpys.seed(np.frombuffer(seed, np.uint32))
        np.testing.assert_equal(ours.get_state(), numpys.get_state())
        assert ours.randn(draws).tolist() == numpys.randn(draws).tolist()
