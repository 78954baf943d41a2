"""Staging areas and barriers, with NumPy alone."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import (
    MIB,
    NUMPY_DTYPES,
    assert_one_copy,
    assert_same,
    churn,
    eventually,
    forked,
    joined_producer,
    sample,
)


def numbers(elements):
    return [int(element[0]) for element in elements]


def test_elements_keep_their_types_shapes_and_order(client, other):
    arrays = [
        sample(dtype, shape) for dtype in [*NUMPY_DTYPES, object] for shape in [(), (0, 2), (3,)]
    ]
    client.staging_area("lists").put(arrays)
    churn(client)  # Staged data is never evicted.
    for got, want in zip(other.staging_area("lists").get(), arrays, strict=True):
        assert_same(got, want)
        assert not got.flags.writeable

    area = client.staging_area("dicts", ["uint8", "float32"], [[], [None]], names=["y", "x"])
    area.put({"x": [1.5], "y": 3})
    assert other.staging_area("dicts").peek(0) == area.get() == {"x": [1.5], "y": 3}
    for bad, phrase in [
        ({"x": [1.5]}, "do not match names"),
        ({"x": np.ones(1), "y": 3}, "float32, not float64"),
        ({"x": [[1.5]], "y": 3}, "incompatible"),
        ({"x": [1.5], "y": 300}, "does not fit"),
    ]:
        with pytest.raises(ValueError, match=phrase):
            area.put(bad)
    assert area.size() == 0


def test_an_element_is_filled_and_read_in_place(client):
    area = client.staging_area("a", capacity=1)
    layout = {"label": ((3,), np.int8), "image": ((MIB,), np.int8)}
    with pytest.raises(KeyError), area.reserve(layout) as abandoned:
        abandoned["missing"]
    with area.reserve(layout, timeout_ms=0) as element:
        element["image"][:], element["label"][:] = 1, 2
        assert area.size() == 0
    assert not element["image"].flags.writeable
    peeked, got = area.peek(0), area.get()
    for name in layout:
        assert_one_copy(peeked[name], got[name])
    assert (got["image"].sum(), got["label"].sum()) == (MIB, 6)


@pytest.mark.parametrize("capacity", [8 * 10**6])
def test_sixty_batches_pass_through_a_small_store_to_a_late_reader(client):
    def load():
        with client.staging_area("a", producers=2).producer() as producer:
            for i in range(30):
                producer.put(np.full(MIB, i, np.uint8))

    area = client.staging_area("a")
    with forked(load), forked(load):
        eventually(lambda: area.size() == 7)
        batches = list(area)  # Seven times the store, all kept.
    assert sorted(batch[0][-1] for batch in batches) == sorted([*range(30)] * 2)
    with pytest.raises(plasma.PlasmaStoreFull, match="never fit"):
        client.staging_area("b").put(np.zeros(8 * 10**6, np.uint8))


@pytest.mark.parametrize("capacity", [8 * MIB])
@pytest.mark.parametrize("peeking", [False, True])
def test_pinned_objects_shrink_what_a_reader_may_keep(client, peeking):
    client.put(np.zeros(5 * MIB, np.uint8), pin=True)
    area, kept = client.staging_area("a"), []
    for _ in range(20):
        area.put(np.zeros(MIB, np.uint8), timeout_ms=5000)
        kept.append(area.peek(0) if peeking else area.get())
        area.clear()
    assert len(kept) == 20


def test_a_timeout_changes_nothing(client):
    area = client.staging_area("a", capacity=1)
    with pytest.raises(TimeoutError, match="waiting for elements"):
        area.get(timeout_ms=10)
    area.put(1, timeout_ms=0)
    with pytest.raises(TimeoutError, match="make room"):
        area.put(2, timeout_ms=10)
    with pytest.raises(ValueError, match="-1"):
        area.peek(-1)
    area.close()
    assert numbers(area) == [1]
    with pytest.raises(plasma.OutOfRange):
        area.get()
    with pytest.raises(plasma.QueueClosed):
        area.put(3)


def test_a_get_that_gives_up_on_a_stopped_store_consumes_nothing(store, client, other):
    area = client.staging_area("a")
    area.put(1)
    area.put(2)
    store[1].send_signal(signal.SIGSTOP)
    eventually(lambda: "T (stopped)" in Path(f"/proc/{store[1].pid}/status").read_text())
    with pytest.raises(TimeoutError, match="does not answer"):
        area.get(timeout_ms=10)
    store[1].send_signal(signal.SIGCONT)
    other.list()
    other.staging_area("a").close()
    assert numbers(other.staging_area("a")) == [1, 2]


def test_a_put_that_may_yet_happen_is_no_timeout(store, client):
    area = client.staging_area("a")
    store[1].send_signal(signal.SIGSTOP)
    eventually(lambda: "T (stopped)" in Path(f"/proc/{store[1].pid}/status").read_text())
    with pytest.raises(ConnectionError, match="may yet take effect"):
        area.put(1, timeout_ms=10)
    store[1].send_signal(signal.SIGCONT)


def test_a_fast_producer_waits_for_a_slow_one_at_each_epoch(client):
    area = client.staging_area("a", producers=2)
    with area.producer() as fast, area.producer() as slow:
        fast.put(1)
        fast.end_epoch()
        with pytest.raises(TimeoutError, match="end the epoch"):
            fast.put(3, timeout_ms=10)
        slow.put(2)
        slow.end_epoch()
        fast.put(3)
        with pytest.raises(ValueError, match="all its 2 producers"), area.producer():
            pass
        assert int(next(iter(area))[0]) == 1  # This iterator is abandoned.
        sharing = iter(area)
        assert int(next(sharing)[0]) == 2
        assert numbers(area) == numbers(sharing) == []
    assert (numbers(area), numbers(area)) == ([3], [])


@pytest.mark.parametrize("ending", ["kill", "raise"])
def test_a_failed_producer_is_named_after_the_drain(client, socket, ending):
    area = client.staging_area("a", producers=2)
    with area.producer() as survivor, joined_producer(socket, "a", 1) as victim:
        victim.kill() if ending == "kill" else victim.stdin.close()
        victim.wait()
        survivor.put(2)
        survivor.end_epoch()
        elements = iter(area)
        assert numbers([next(elements), next(elements)]) == [1, 2]
        with pytest.raises(
            plasma.ProducerFailed, match=f"process {victim.pid} (died|failed: EOFError)"
        ):
            next(elements)


def test_a_named_area_lasts_until_it_is_deleted(client, other):
    client.staging_area("a").put(np.ones(MIB))
    client.disconnect()
    area = other.staging_area("a")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(area.peek, 1)
        assert area.size() == 1
        area.delete()
        assert isinstance(waiting.exception(), plasma.PlasmaObjectNotFound)
    assert "allocated bytes: 0" in other.debug_string()
    with pytest.raises(ValueError, match="4096"):
        other.staging_area("x" * 4097)


def test_a_barrier_joins_components_from_two_processes(client):
    barrier = client.barrier("b", [np.float32, bytes], [[2], []])
    with forked(lambda: client.barrier("b").insert_many(1, ["y", "x"], ["Y\0", "X"])):
        barrier.insert_many(0, ["x", "y", "z"], [[1, 1], [2, 2], [3, 3]])
        batch = barrier.take_many(2)
    rows = dict(
        zip(batch.keys, zip(batch.values[0][:, 0], batch.values[1], strict=True), strict=True)
    )
    assert rows == {b"x": (1, b"X"), b"y": (2, b"Y\0")}
    assert (barrier.ready_size(), barrier.incomplete_size()) == (0, 1)
    assert barrier.take_many(0).values[0].shape == (0, 2)
    with pytest.raises(ValueError, match="has component types"):
        client.barrier("b", [np.float32])
    with pytest.raises(ValueError, match="Barrier 'b' exists"):
        client.staging_area("b")


@pytest.mark.parametrize("capacity", [3 * MIB])
def test_an_insert_waits_only_while_a_take_could_make_room(client):
    barrier = client.barrier("b", [np.uint8, np.uint8], [[MIB], []])
    block = np.zeros((1, MIB), np.uint8)
    barrier.insert_many(0, ["a"], block)
    barrier.insert_many(0, ["b"], block)
    with pytest.raises(plasma.PlasmaStoreFull, match="no take could free"):
        barrier.insert_many(0, ["c"], block)
    barrier.insert_many(1, ["a"], [0])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(barrier.insert_many, 0, ["c"], block)
        assert not wait([waiting], 0.1).done
        barrier.take_many(1)
        waiting.result()
    assert barrier.incomplete_size() == 2


def test_a_barrier_has_epochs_with_a_short_last_batch(client):
    barrier = client.barrier("b", [np.int64], producers=1)
    with barrier.producer() as producer:
        for _ in range(2):
            producer.insert_many(0, list("abc"), [1, 2, 3])
            producer.end_epoch()
    for want in [[2, 1], [2, 1], []]:
        assert [len(batch.keys) for batch in barrier.epoch(2)] == want
