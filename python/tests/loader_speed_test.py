"""What the Loader does for speed changes no batch: added workers, and arrays made in the store."""

import multiprocessing
import time

import numpy as np
import pytest

from helpers import eventually, place_in_store
from sources import Items, flat, read
from tfplasma import Loader
from tfplasma._loader.machine import available_memory, usable_cores
from tfplasma._loader.workers import growth

LARGE = 1 << 16  # This many float64s are made in the store.


def stacking(items):
    batch = np.stack([np.full(LARGE, float(item)) for item in items])
    return batch, np.array([place_in_store(batch) is not None])


def test_a_large_result_of_collate_is_made_in_the_store():
    batches = read(Items(41), 2, workers=1, collate=stacking)
    assert flat(batch[:, -1] for batch, _ in batches) == list(range(41))
    assert [bool(is_in_place) for _, (is_in_place,) in batches[2:-1]] == [True] * 18


KEPT = []


def keeping(batch):
    KEPT.append(batch)
    for earlier in KEPT[:-1]:
        earlier[...] = -1
    return batch


def growing(batch):
    batch.resize((4, LARGE), refcheck=False)
    batch[2:] = batch[:2]
    return batch


COLLATES = {
    "kept and overwritten": lambda make, _: keeping(make()),
    "twice": lambda make, _: (batch := make(), batch),
    "with a view": lambda make, _: (batch := make(), batch[0]),
    "a temporary first": lambda make, _: (make() + 0.0 * make(), make()),
    "in changing order": lambda make, n: [make(), -make()][:: 1 if n % 3 else -1],
    "in changing shapes": lambda make, n: make()[:, : LARGE - (n // 6 % 2)].copy(),
    "transposed": lambda make, _: make().T,
    "onto zeros": lambda make, n: np.add(zeros := np.zeros((2, LARGE)), n, out=zeros),
    "resized": lambda make, _: growing(make()),
    "with text": lambda make, n: (make(), str(n)),
}


@pytest.mark.parametrize("capacity", [24 << 20])
@pytest.mark.parametrize("name", COLLATES)
def test_whatever_collate_does_with_its_arrays_they_arrive_as_they_were(name, socket):
    def collate(items):
        return COLLATES[name](lambda: np.stack([np.full(LARGE, i + 0.5) for i in items]), items[0])

    options = {"collate": collate, "store": socket}
    plain, previous = Loader(Items(80), 2, workers=0, **options), None
    with Loader(Items(80), 2, workers=2, **options) as loader:
        for pair in zip(loader, plain, strict=True):
            np.testing.assert_equal(*pair)
            np.testing.assert_equal(*(previous or pair))
            previous = pair
    KEPT.clear()


def test_prefetch_bounds_how_far_the_workers_run_ahead():
    furthest = multiprocessing.Value("i", 0)

    def make(index):
        with furthest.get_lock():
            furthest.value = max(furthest.value, index)
        return index

    with Loader(Items(500, make), workers=2, prefetch=3) as loader:
        for index in loader:
            if index in (0, 200):
                eventually(lambda index=index: furthest.value == index + 3)
                time.sleep(0.1)
            assert furthest.value <= index + 3


def waiting(index):
    time.sleep(0.005)
    return index + np.random.rand() / 2


def waiting_in_parts(index, count):
    return map(waiting, range(index, 100_000, count))


@pytest.fixture
def idle_cores(monkeypatch):
    """Other tests may be using the machine's."""
    monkeypatch.setattr(growth, "_idle_time", lambda: time.monotonic() * usable_cores())


@pytest.mark.parametrize("source", [Items(100_000, waiting), waiting_in_parts])
def test_workers_are_added_for_a_source_that_waits_and_are_kept(source, idle_cores):
    options = {"seed": 0, "source_shards": 16}
    with Loader(source, 4, **options) as loader:
        start, batches = loader.stats()["workers"], iter(loader)
        got = []
        while loader.stats()["workers"] == start:
            got.append(next(batches).tolist())
        got += [next(batches).tolist() for _ in range(100)]
        del batches
        chosen = loader.stats()["workers"]
        next(iter(loader))
        assert loader.stats()["workers"] >= chosen > start
    with Loader(source, 4, workers=12, **options) as loader:
        assert [batch.tolist() for _, batch in zip(got, loader, strict=False)] == got


@pytest.mark.parametrize("cause", ["a slow trainer", "workers=", "no memory", "a used quota"])
def test_no_worker_is_added(cause, idle_cores, monkeypatch):
    if cause == "no memory":
        monkeypatch.setattr(growth, "available_memory", lambda: 1 << 20)
    if cause == "a used quota":
        monkeypatch.setattr(growth, "_cpu_time", lambda _: time.monotonic() * usable_cores())
    with Loader(Items(100_000, waiting), 2, workers=2 if cause == "workers=" else None) as loader:
        start, batches = loader.stats()["workers"], iter(loader)
        next(batches)
        deadline = time.monotonic() + 1.5
        while time.monotonic() < deadline:
            time.sleep(0.1 * (cause == "a slow trainer"))
            next(batches)
        assert loader.stats()["workers"] == start


def test_a_containers_limit_bounds_the_available_memory(tmp_path):
    (tmp_path / "cgroup").write_text("0::/job\n")
    (tmp_path / "job").mkdir()
    (tmp_path / "job/memory.max").write_text("max\n")
    assert available_memory(tmp_path / "cgroup", tmp_path) > 1 << 20
    (tmp_path / "memory.max").write_text("4096\n")
    assert available_memory(tmp_path / "cgroup", tmp_path) == 4096


@pytest.mark.parametrize("capacity", [3 << 20])
def test_no_worker_is_added_while_the_others_wait_for_room_in_the_store(socket, idle_cores):
    source = Items(1000, lambda index: np.full(2 * LARGE, waiting(index)))
    with Loader(source, store=socket) as loader:
        start = loader.stats()["workers"]
        assert sum(1 for _ in zip(range(300), loader, strict=False)) == 300
        assert loader.stats()["workers"] <= 4 * start
