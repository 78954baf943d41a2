"""Checks that workers, which copy each item into its row, give what `workers=0` gives."""

import itertools

from helpers import assert_same
from sources import Items
from tfplasma import Loader, ProducerFailed
from the_rule import map_leaves


def assert_any_two_stack_alike(values, rows):
    """Tries a batch for each pair of values: one is in a middle row, and one in all the others."""
    pairs = list(itertools.product(values, repeat=2))

    def item(index):
        usual, odd = pairs[index // rows]
        return {"value": (odd if index % rows == rows // 2 else usual, index)}

    def outcomes(workers):
        # A batch that fails ends its pass, so each gets a pass of its own.
        batches = [[]]
        source = Items(rows * len(pairs), item)
        with Loader(source, batch_sampler=batches, workers=workers, persistent=True) as loader:
            for first in range(0, len(source), rows):
                batches[0] = list(range(first, first + rows))
                try:
                    yield from loader
                except ProducerFailed as error:
                    yield type(error), str(error).splitlines()[0]

    for pair, ours, plain in zip(pairs, outcomes(1), outcomes(0), strict=True):
        if isinstance(plain, dict) and isinstance(ours, dict):
            map_leaves(assert_same, ours, plain)
        else:
            assert ours == plain, pair
