"""Sources whose states were saved by the release that wrote version 1."""

import functools
import random

import numpy as np


class Noisy:
    def __init__(self):
        self.steps = [{"jitter": None}, np.random.default_rng()]

    def __len__(self):
        return 11

    def __getitem__(self, index):
        return 1000 * index + 100 * np.random.randint(10) + self.steps[1].integers(100)


class Reshuffled:
    def __init__(self):
        self.rng, self.order = random.Random(), list(range(7))

    def __len__(self):
        return 7

    def __getitem__(self, index):
        return self.order[index]

    def on_epoch_begin(self):
        np.random.shuffle(self.order)

    def on_epoch_end(self):
        self.rng.shuffle(self.order)


def shuffled_part(index, count, rng):
    return rng.permutation(np.arange(index, 23, count))


def part():
    return functools.partial(shuffled_part, rng=np.random.default_rng())


# Each is a function that makes the source, and the Loader's arguments.
CASES = {
    "shuffled": (Noisy, {"batch_size": 2, "shuffle": True}),
    "sharded": (lambda: np.arange(25), {"batch_size": 3, "shuffle": True, "shard": (1, 2)}),
    "hooks": (Reshuffled, {"batch_size": 2}),
    "function": (part, {"batch_size": 3, "source_shards": 3}),
    "dropping": (part, {"batch_size": 3, "source_shards": 3, "drop_remainder": True}),
    "ignores its part": (
        lambda: lambda index, count: range(3),
        {"batch_size": 2, "source_shards": 2},
    ),
}
