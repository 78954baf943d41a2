"""Items that raise are left out on request, and an item that is stuck is named."""

import json
import os
import time
import warnings

import numpy as np
import pytest

from sources import Items, read
from tfplasma import Loader, ProducerFailed, StreamWarning

pytestmark = pytest.mark.filterwarnings("ignore:the Loader (has )?skip")
every_count = pytest.mark.parametrize("workers", [0, 1, 3])


def failing_at(bad):
    def make(index):
        noisy = index + np.random.rand() / 2
        if index in bad:
            raise OSError(f"file {index} is corrupt")
        return noisy

    return make


class ByBatch(Items):
    def __getitems__(self, indices):
        return [self[index] for index in indices]


def decoding(bad):
    return lambda items: np.array([failing_at(bad)(index) for index in items])


BAD = {1, 4, 5, 6, 7, 18, 19}
KINDS = {
    "indexed": (Items(20, failing_at(BAD)), {"batch_size": 4}),
    "by batch": (ByBatch(20, failing_at(BAD)), {"batch_size": 4}),
    "in collate": (list(range(20)), {"batch_size": 4, "collate": decoding(BAD)}),
    "whole batches": (Items(20, lambda index: [failing_at(BAD)(index)]), {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_bad_items_are_left_out_alike_for_any_workers_and_reported(kind):
    (source, options), passes = KINDS[kind], []
    for workers in (0, 1, 3):
        with Loader(source, workers=workers, on_error=" Skip", seed=0, **options) as loader:
            with pytest.warns(StreamWarning) as caught:
                passes.append([batch.tolist() for batch in loader])
            assert "skips item 1 in epoch 0, for OSError: file 1" in str(caught[0].message)
            assert "skipped 7 bad items in epoch 0: item 1 (OSError" in str(caught[-1].message)
            list(loader)
            stats = loader.stats()
        assert (stats["skipped"], set(stats["skipped_items"])) == (14, BAD)
    assert passes[0] == passes[1] == passes[2]
    assert [int(n) for batch in passes[0] for n in batch] == sorted({*range(20)} - BAD)


@every_count
@pytest.mark.parametrize("persistent", [False, True])
def test_a_state_counts_the_batches_that_were_left_out_whole(workers, persistent):
    source = Items(600, failing_at({*range(2, 8), *range(300, 310)}))
    options = {"workers": workers, "on_error": "skip", "seed": 0, "persistent": persistent}
    with Loader(source, 2, **options) as loader:
        list(loader)
        batches = iter(loader)
        assert [int(next(batches)[0]) for _ in range(2)] == [0, 8]
        state = json.loads(json.dumps(loader.state_dict()))
        rest = [batch.tolist() for batch in batches]
        loader.load_state_dict(state)
        assert [batch.tolist() for batch in loader] == rest
    assert len(rest) == 290


@every_count
def test_a_pass_fails_if_nearly_all_items_are_bad(workers):
    with pytest.raises(ProducerFailed, match=r"nearly all items are bad.* with OSError: file"):
        read(Items(1000, failing_at(range(20, 1000))), 8, workers=workers, on_error="skip")


def test_a_long_run_of_bad_items_is_not_nearly_all():
    batches = read(Items(1000, failing_at(range(500))), 8, on_error="skip")
    assert sum(map(len, batches)) == 500


@every_count
def test_items_that_do_not_go_together_are_not_skipped(workers):
    with pytest.raises(ValueError, match=r"item 1, .*has shape \(2,\)"):
        read(Items(4, lambda index: np.ones(index + 1)), 4, workers=workers, on_error="skip")


def test_one_of_several_ranks_cannot_leave_out_a_whole_batch():
    source = Items(40, failing_at({8, 10}))
    assert len(read(source, 2, shard=(1, 2), on_error="skip")) == 10
    with pytest.raises(ProducerFailed, match=r"starts with item 8.*fewer steps than the others"):
        read(source, 2, shard=(0, 2), on_error="skip")


def test_a_function_cannot_skip():
    with pytest.raises(ValueError, match="Catch the error inside it"):
        Loader(lambda: range(3), on_error="skip")


@pytest.mark.parametrize("persistent", [False, True])
def test_a_timeout_names_the_stuck_item_and_the_next_pass_works(tmp_path, persistent):
    def make(index):
        if index == 5 and not (tmp_path / "mended").exists():
            time.sleep(600)
        return index

    with Loader(Items(8, make), 2, workers=1, timeout=2, persistent=persistent) as loader:
        batches = iter(loader)
        assert [next(batches).tolist(), next(batches).tolist()] == [[0, 1], [2, 3]]
        with pytest.raises(
            TimeoutError, match=r"item 5, in epoch 0, has not returned in timeout=2 s"
        ):
            next(batches)
        (tmp_path / "mended").touch()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*died")
            assert len(list(loader)) == 4


@pytest.mark.parametrize("capacity", [8 << 20])
def test_a_slow_trainer_or_a_long_batch_is_no_timeout(socket):
    def make(index):
        time.sleep(0.4 * (index < 8))
        return np.full(1 << 15, index)

    with Loader(Items(64, make), 8, workers=2, timeout=2, store=socket) as loader:
        batches = iter(loader)
        next(batches)
        time.sleep(3)  # The workers now wait for room in the store.
        assert sum(1 for _ in batches) == 7


def test_a_timeout_covers_worker_init():
    with pytest.raises(TimeoutError, match="the start of a worker"):
        read(Items(4), 2, timeout=0.3, worker_init=lambda _: time.sleep(600))


@pytest.mark.filterwarnings("ignore:.*died")
def test_a_replacement_leaves_out_the_same_items(tmp_path):
    def make(index):
        if index == 6 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(9)
        return failing_at({4})(index)

    with Loader(Items(12, make), 4, workers=2, on_error="skip") as loader:
        assert [len(batch) for batch in loader] == [4, 3, 4]
        assert loader.stats()["skipped"] == 1
