"""A DataLoader that loads a state gives what the one that saved it would have given."""

import io
import itertools
import multiprocessing

import pytest
import torch
from datasets_for_torch import Drawing, Stream, contents, seed_all
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils import data

from sources import Items
from tfplasma.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class SavingSampler:
    def __init__(self):
        self.done, self.generator = 0, torch.Generator().manual_seed(3)

    def __iter__(self):
        while self.done < 17:
            self.done += 1
            yield int(torch.randint(20, (), generator=self.generator))
        self.done = 0

    def state_dict(self):
        return {"done": self.done, "generator": self.generator.get_state()}

    def load_state_dict(self, state):
        self.done = state["done"]
        self.generator.set_state(state["generator"])


class Fixed(Drawing):
    def __init__(self):
        super().__init__(20)
        self.lazy = torch.Generator().manual_seed(2)


KINDS = {
    "shuffled": lambda: {"dataset": Fixed(), "shuffle": True},
    "generator": lambda: {
        "dataset": Fixed(),
        "shuffle": True,
        "generator": torch.Generator().manual_seed(5),
    },
    "saving sampler": lambda: {"dataset": Fixed(), "sampler": SavingSampler()},
    "iterable": lambda: {"dataset": Stream(20)},
    "saving iterable": lambda: {"dataset": Stream(20).saving()},
}


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, weights_only=True)


@settings(max_examples=40)
@given(
    kind=st.sampled_from(list(KINDS)),
    workers=st.integers(0, 3),
    persistent=st.booleans(),
    epochs_before=st.integers(0, 1),
    stops=st.lists(st.sampled_from([0, 1, 2, 5, 7, 99]), min_size=1, max_size=2),
)
def test_a_resumed_run_has_the_same_batches_and_draws(
    kind, workers, persistent, epochs_before, stops
):
    def make(seed):
        seed_all(seed)
        options = {"num_workers": workers, "persistent_workers": persistent and workers > 0}
        return DataLoader(batch_size=3, **options, **KINDS[kind]())

    def read(batches):
        return [contents(batch) for batch in batches]

    whole = make(0)
    wanted = [batch for _ in range(epochs_before + 4) for batch in read(whole)]
    loader = make(0)
    seen = [batch for _ in range(epochs_before) for batch in read(loader)]
    for seed, stop in enumerate(stops):
        seen += read(itertools.islice(loader, stop))
        state = through_a_file(loader.state_dict())
        loader = make(seed + 1)
        loader.load_state_dict(state)
        assert contents(loader.state_dict()) == contents(state)
    seen += read(loader) + read(loader)
    assert seen == wanted[: len(seen)]
    assert len(seen) >= len(wanted) // (epochs_before + 4) * (epochs_before + 1)


def test_a_resumed_worker_reads_no_earlier_item_and_the_workers_may_differ():
    made = multiprocessing.Array("i", 20)

    def make(index):
        made[index] += 1
        return index

    first = DataLoader(Items(20), 2, shuffle=True, num_workers=2)
    start = torch.cat(list(itertools.islice(first, 3))).tolist()
    second = DataLoader(Items(20, make), 2, shuffle=True, num_workers=3)
    second.load_state_dict(first.state_dict())
    assert sorted(start + torch.cat(list(second)).tolist()) == list(range(20))
    assert list(made) == [index not in start for index in range(20)]


def test_out_of_order_the_rest_is_what_has_not_been_delivered():
    never = multiprocessing.Event()
    stuck = Items(10, lambda index: index or never.wait(60))
    first = DataLoader(stuck, None, num_workers=2, in_order=False)
    assert list(itertools.islice(first, 3)) == [1, 3, 4]
    second = DataLoader(Items(10), None, num_workers=2, in_order=False)
    second.load_state_dict(first.state_dict())
    assert sorted(second) == [0, 2, 5, 6, 7, 8, 9]


def test_another_rank_goes_on_in_its_own_part_with_its_own_draws(monkeypatch):
    def make(rank):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("WORLD_SIZE", "2")
        seed_all(rank)
        sampler = data.DistributedSampler(range(20), 2, rank)
        return DataLoader(Drawing(20), 2, sampler=sampler, num_workers=2)

    first = make(0)
    first.sampler.set_epoch(3)
    batches = iter(first)
    next(batches), next(batches)
    state, second = first.state_dict(), make(1)
    second.load_state_dict(state)
    rests = list(batches), list(second)
    assert second.sampler.epoch == 3
    assert torch.cat([batch["index"] for batch in rests[1]]).tolist() == list(second.sampler)[4:]
    assert not rests[0][0]["torch"].equal(rests[1][0]["torch"])


def test_a_state_that_would_lose_items_is_refused():
    loader = DataLoader(Stream(20), 2, num_workers=2)
    next(iter(loader))
    for options, text in [({"batch_size": 3}, "batch_size 2"), ({}, "num_workers 2")]:
        with pytest.raises(ValueError, match=f"in mid-epoch with {text}, but"):
            DataLoader(Stream(20), **{"batch_size": 2} | options).load_state_dict(
                loader.state_dict()
            )
    with pytest.raises(ValueError, match="not what"):
        loader.load_state_dict({"epoch": 1})


def test_a_dataset_whose_state_fails_is_read_all_the_same():
    class Unsaveable(Items):
        def state_dict(self):
            raise NotImplementedError("not yet")

        load_state_dict = state_dict

    loader = DataLoader(Unsaveable(4), num_workers=1)
    assert len(list(loader)) == 4
    with pytest.raises(RuntimeError, match="NotImplementedError: not yet"):
        loader.state_dict()
