"""tfplasma.torch.DataLoader gives what PyTorch's does, and outlives its workers' deaths."""

import collections
import copy
import dataclasses
import itertools
import multiprocessing
import os
import pickle
import time

import datasets
import numpy as np
import pytest
import torch
from datasets_for_torch import Counting, Drawing, Stream, contents, seed_all
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils import data

from helpers import eventually, place_in_store, run_python
from sources import Items
from tfplasma import StreamWarning
from tfplasma._loader.pytorch import tasks
from tfplasma.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class Lazy:
    """A sampler with no end, which draws from the trainer's generator as it is read."""

    def __iter__(self):
        while True:
            yield int(torch.randint(20, ()))


@pytest.mark.parametrize("form", ["numpy", "torch", None])
@pytest.mark.parametrize("extra", [{}, {"text": list("abcdefg")}, {"short": np.int16(range(7))}])
def test_a_hugging_face_dataset_gives_pytorchs_batches(form, extra):
    columns = {"ids": np.arange(21).reshape(7, 3), "label": np.arange(7), **extra}
    columns |= {"weight": np.float32(range(7)), "flag": np.arange(7) > 3}
    dataset = datasets.Dataset.from_dict(columns).with_format(form)
    doubles = dataset.with_transform(lambda rows: {"x": np.float64(rows["label"]).reshape(-1)})
    for source, workers in itertools.product([dataset, doubles], [0, 2]):
        ours, pytorchs = DataLoader(source, 3, num_workers=workers), data.DataLoader(source, 3)
        assert contents(list(ours)) == contents(list(pytorchs))


def reseed(worker):
    np.random.seed(data.get_worker_info().seed % 1000 + worker)


ORDERS = {
    "in turn": lambda: {"batch_size": 3},
    "shuffled": lambda: {"batch_size": 3, "shuffle": True, "drop_last": True},
    "generator": lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(5)},
    "weighted": lambda: {"batch_size": 4, "sampler": data.WeightedRandomSampler(range(20), 15)},
    "batches": lambda: {"batch_sampler": [[3, 1], [4], [1, 5, 9]] * 3},
    "no batches": lambda: {"batch_size": None, "sampler": data.SubsetRandomSampler(range(9))},
    "lazy": lambda: {"batch_size": 2, "sampler": Lazy()},
}


@settings(max_examples=30)
@given(
    order=st.sampled_from([*ORDERS, "iterable"]),
    workers=st.integers(0, 3),
    persistent=st.booleans(),
    prefetch=st.integers(1, 3),
    worker_init=st.sampled_from([None, reseed]),
    steps=st.lists(st.sampled_from([0, 1, 4, 30]), min_size=1, max_size=3),
)
def test_it_gives_pytorchs_batches(order, workers, persistent, prefetch, worker_init, steps):
    def run(cls):
        seed_all(0)
        options = {"batch_size": 2} if order == "iterable" else ORDERS[order]()
        if workers:
            options |= {"persistent_workers": persistent, "prefetch_factor": prefetch}
        dataset = Stream(40) if order == "iterable" else Counting(20)
        loader = cls(dataset, num_workers=workers, worker_init_fn=worker_init, **options)
        return [
            [contents((batch, torch.rand(1))) for batch in itertools.islice(loader, count)]
            for count in [*steps, 30]
        ]

    assert run(DataLoader) == run(data.DataLoader)


Pair = collections.namedtuple("Pair", ["left", "right"])


@dataclasses.dataclass
class Boxed:
    tensor: torch.Tensor
    note: object = None


def large():
    return torch.arange(4 * 3 * 100 * 100.0).reshape(4, 3, 100, 100)


RESULTS = {
    "nothing": lambda: None,
    "classes": lambda: Boxed(large(), collections.OrderedDict(a=Pair({1, 2}, b"x"))),
    "dtypes": lambda: [large().to(t) for t in (torch.bfloat16, torch.bool, torch.complex128)],
    "float8": lambda: torch.ones(3).to(torch.float8_e4m3fn),
    "arrays": lambda: (np.ones((300, 300)).T, np.array(["a"]), np.float32(2), np.ones(2, ">i4")),
    "empty": lambda: (torch.empty(0, 3), torch.tensor(5)),
    "channels last": lambda: large().to(memory_format=torch.channels_last),
    "a gradient": lambda: torch.ones(2, requires_grad=True),
    "a parameter": lambda: torch.nn.Parameter(torch.ones(2)),
    "sparse": lambda: torch.eye(3).to_sparse(),
    "many": lambda: [torch.full((2,), n) for n in range(300)],
}


@pytest.mark.parametrize("name", RESULTS)
def test_any_result_of_collate_arrives(name):
    loader = DataLoader(range(6), num_workers=1, collate_fn=lambda _: RESULTS[name]())
    assert [contents(batch) for batch in loader] == [contents(RESULTS[name]())] * 6


def test_a_slice_travels_without_its_storage_and_one_tensor_stays_one():
    whole = torch.arange(1 << 22).reshape(-1, 4)
    loader = DataLoader(range(2), num_workers=1, collate_fn=lambda _: [whole[:3, ::2]] * 2)
    for first, second in loader:
        assert first is second
        assert first.tolist() == whole[:3, ::2].tolist()
        assert first.untyped_storage().nbytes() == 48


def test_keys_may_be_anything():
    dataset = {"a": 1, ("b", 2): 2, frozenset("c"): 3}
    loader = DataLoader(dataset, 2, sampler=list(dataset), num_workers=2)
    assert [batch.tolist() for batch in loader] == [[1, 2], [3]]


class Corrupt(OSError):
    pass


def test_an_error_keeps_its_class_and_the_epoch_goes_on():
    def make(index):
        if index == 1:
            raise Corrupt("bad file")
        return index

    batches = iter(DataLoader(Items(3, make), num_workers=2))
    assert next(batches) == 0
    with pytest.raises(Corrupt, match=r"(?s)in DataLoader worker process 1.*bad file"):
        next(batches)
    assert list(batches) == [2]


def test_a_batch_that_cannot_be_pickled_is_an_error():
    with pytest.raises(TypeError, match="cannot pickle"):
        list(DataLoader(range(2), num_workers=1, collate_fn=lambda items: (n for n in items)))


def test_timeout():
    with pytest.raises(RuntimeError, match=r"DataLoader timed out after 0\.2 seconds"):
        list(DataLoader(Items(2, lambda _: time.sleep(60)), num_workers=1, timeout=0.2))


def test_out_of_order_a_slow_batch_delays_no_other():
    is_awaited = multiprocessing.Event()

    def make(index):
        return index if index or is_awaited.wait(60) else -1

    batches = iter(DataLoader(Items(10, make), None, num_workers=2, in_order=False))
    assert list(itertools.islice(batches, 8)) == [1, 3, 4, 5, 6, 7, 8, 9]
    is_awaited.set()
    assert list(batches) == [0, 2]


def test_a_batch_is_made_in_the_store_and_is_the_users_to_write():
    def collate(items):
        batch = data.default_collate(items)
        return batch, place_in_store(batch[0]), batch[0].is_shared()

    source = Items(40, lambda index: (torch.full((1 << 16,), index), index))
    batches = list(DataLoader(source, 4, num_workers=1, collate_fn=collate))
    for number, ((images, labels), made_at, is_in_a_file) in enumerate(batches):
        assert images.add_(1)[:, 0].tolist() == (labels + 1).tolist()
        assert (made_at == place_in_store(images)) == (number >= 2)
        assert (place_in_store(labels), is_in_a_file) == (None, False)


@pytest.mark.parametrize("capacity", [64 << 20])
def test_a_user_may_keep_every_batch_with_few_descriptors(default_store):
    program = """
        import resource, torch
        from tfplasma.torch import DataLoader
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        rows = torch.arange(3000).unsqueeze(1).expand(-1, 5000)
        kept = list(DataLoader(rows, num_workers=2))
        print(torch.cat(kept).equal(rows))
    """
    assert run_python(program) == "True"


class Dying:
    """A `collate_fn` that kills each worker once at each of these counts of its batches."""

    def __init__(self, folder, counts):
        self.folder, self.counts, self.count = folder, counts, 0

    def __call__(self, items):
        self.count += 1
        mark = self.folder / f"{self.count}-{data.get_worker_info().id}"
        if self.count in self.counts and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return data.default_collate(items)


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("dataset", [Counting(24), Stream(24)], ids=["indexed", "iterable"])
def test_a_killed_workers_batches_are_made_again_with_the_same_draws(dataset, in_order, tmp_path):
    def run(cls, deaths, in_order):
        seed_all(0)
        options = {"collate_fn": Dying(tmp_path, deaths), "persistent_workers": True}
        loader = cls(dataset, 2, num_workers=2 if in_order else 1, in_order=in_order, **options)
        return [[contents(batch) for batch in loader] for _ in range(3)]

    with pytest.warns(StreamWarning, match="died"):
        assert run(DataLoader, {1, 4, 5, 15}, in_order) == run(data.DataLoader, (), in_order)


@pytest.mark.filterwarnings("ignore:.*died")
@pytest.mark.parametrize("kind", ["indexed", "stateful"])
def test_after_long_work_a_replacement_starts_from_a_checkpoint(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_LONGEST_REPLAY_SECONDS", 0)
    calls = multiprocessing.Value("i", 0)

    def run(cls, deaths):
        def collate(items):
            calls.value += 1
            if calls.value in deaths:
                os.kill(os.getpid(), 9)
            return data.default_collate(items)

        seed_all(0)
        calls.value, dataset = 0, Drawing(100) if kind == "indexed" else Stream(100).saving()
        loader = cls(dataset, 2, num_workers=1, collate_fn=collate, persistent_workers=True)
        return [[contents(batch) for batch in loader] for _ in range(3)]

    wanted = run(data.DataLoader, ())
    assert run(DataLoader, {30, 80, 140}) == wanted
    assert calls.value < 170


@pytest.mark.filterwarnings("ignore:.*died")
@pytest.mark.parametrize("in_order", [True, False])
def test_replacements_that_are_killed_as_they_catch_up_fail_no_batch(in_order):
    calls = multiprocessing.RawValue("i", 0)

    def make(index):
        calls.value += 1
        if calls.value in (20, 22, 25, 29, 34):
            os.kill(os.getpid(), 9)
        return index

    assert list(DataLoader(Items(30, make), None, num_workers=1, in_order=in_order)) == [*range(30)]


@pytest.mark.filterwarnings("ignore:.*died")
def test_an_item_that_always_kills_its_worker_is_an_error():
    loader = DataLoader(Items(4, lambda index: os._exit(3) if index == 2 else index), num_workers=2)
    with pytest.raises(RuntimeError, match="has killed 3 workers, the last with exit code 3"):
        list(loader)


@pytest.mark.parametrize("context", ["spawn", "forkserver"])
def test_workers_can_start_afresh(context):
    dataset = Drawing(8)
    dataset.offset = torch.zeros(1).share_memory_()

    def run(cls, **options):
        seed_all(0)
        dataset.offset[0] = 0
        loader = cls(dataset, 2, num_workers=2, persistent_workers=True, **options)
        first = [contents(batch) for batch in loader]
        dataset.offset[0] = 100
        return first, [contents(batch) for batch in loader]

    assert run(DataLoader, multiprocessing_context=context) == run(data.DataLoader)


def test_workers_end_with_their_iterator_and_a_loader_can_be_copied():
    loader = DataLoader(Items(100, lambda _: os.getpid()), num_workers=2)
    batches = iter(loader)
    pids = {int(next(batches)) for _ in range(2)}
    assert len(list(zip(batches, loader, strict=False))) == 98
    del batches
    eventually(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids))
    loader = DataLoader(range(3), 3, num_workers=1, persistent_workers=True)
    list(loader)
    for clone in (copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))):
        assert [batch.tolist() for batch in clone] == [[0, 1, 2]]


def test_device_moves_each_tensor():
    batch = {"a": Pair(torch.ones(2), "text"), "b": [Boxed(torch.ones(2))]}
    (got,) = DataLoader([0], num_workers=1, collate_fn=lambda _: batch, device="meta")
    assert (got["a"].left.is_meta, got["a"].right, got["b"][0].tensor.is_meta) == (1, "text", 1)
    with pytest.raises(ValueError, match="cannot use the device 'abacus'"):
        DataLoader([0], device="abacus")
