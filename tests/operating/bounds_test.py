"""The store's memory stays bounded, and writers are treated fairly."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import KIB, MIB, eventually


def heap_of(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]) * KIB


def shared_memory_of(process):
    files = Path(f"/proc/{process.pid}/fd").iterdir()
    return next(f for f in files if "memfd:tfplasma " in os.readlink(f)).stat().st_blocks * 512


@pytest.mark.parametrize("capacity", [32 * MIB])
def test_keys_are_refused_at_the_budget(store, client):
    barrier = client.barrier("b", [np.uint8, np.uint8])

    def insert_for_ever():
        for call in range(300):
            keys = [b"%0256d" % (call * 5000 + i) for i in range(5000)]
            barrier.insert_many(0, keys, np.zeros(5000, np.uint8))

    with pytest.raises(plasma.PlasmaStoreFull, match=r"bookkeeping.*budget of 96 MiB"):
        insert_for_ever()
    assert heap_of(store[1]) < 150 * MIB
    barrier.delete()
    client.barrier("b", [np.uint8]).insert_many(
        0, [b"%d" % i for i in range(5000)], np.zeros(5000, np.uint8)
    )


@pytest.mark.parametrize("capacity", [32 * MIB])
def test_small_elements_wait_at_the_budget_and_a_reader_may_keep_them_all(store, client):
    area, count = client.staging_area("a"), 0
    with contextlib.suppress(TimeoutError):
        while True:
            area.put([np.int32(count)], timeout_ms=200)
            count += 1
    assert count > 50_000
    assert heap_of(store[1]) < 150 * MIB
    kept = [area.get()[0] for _ in range(count)]
    for number in range(count, count + 1000):
        area.put([np.int32(number)], timeout_ms=5000)
    kept += [area.get()[0] for _ in range(1000)]
    assert np.array_equal(kept, range(count + 1000))


def test_gaps_between_small_objects_are_closed(store, client, capacity):
    contents = {}
    for size in (1100, 2300, 4700, 9500, 19000):
        with contextlib.suppress(plasma.PlasmaStoreFull):
            while True:
                data = os.urandom(8) * (size // 8)
                contents[client.put_raw_buffer(data, pin=True)] = data
        assert shared_memory_of(store[1]) < 1.25 * capacity + 8 * MIB
        held_id = next(reversed(contents))
        (held,) = client.get_buffers([held_id])
        doomed = list(contents)[:-1:2]
        client.delete(doomed)
        for object_id in doomed:
            del contents[object_id]
        assert client.get_buffers(contents) == list(contents.values())
        assert held == contents[held_id]


def test_spilled_objects_give_their_heap_back(run_store):
    store = run_store("-m", "16MiB", "-e", "hashtable://x")
    client = plasma.connect(store.socket)
    ids = [client.put(np.ones(4 * MIB, np.uint8)) for _ in range(50)]
    assert heap_of(store.process) > 150 * MIB
    client.delete(ids)
    eventually(lambda: heap_of(store.process) < 30 * MIB)


@pytest.mark.parametrize("dtype", [np.uint8, object])
def test_a_late_key_keeps_only_its_own_row(client, dtype):
    shape = [16 * KIB] if dtype is np.uint8 else []
    barrier = client.barrier("b", [dtype, np.uint8], shapes=[shape, []])

    def rows(numbers):
        if dtype is np.uint8:
            return np.repeat(np.uint8(numbers)[:, None], 16 * KIB, axis=1)
        return np.array([bytes([n]) * (16 * KIB - n) for n in numbers], object)

    for call in range(100):  # In all, that is 160 MiB.
        keys = [b"%d-%d" % (call, i) for i in range(100)]
        barrier.insert_many(0, keys, rows(range(100)), timeout_ms=5000)
        barrier.insert_many(1, keys[:call] + keys[call + 1 :], np.zeros(99, np.uint8))
        barrier.take_many(99)
    barrier.insert_many(1, [b"%d-%d" % (i, i) for i in range(100)], np.zeros(100, np.uint8))
    assert barrier.take_many(100).values[0].tolist() == rows(range(100)).tolist()


def test_a_put_that_timed_out_leaves_readers_in_place(client):
    area = client.staging_area("a")
    area.put([np.zeros(8 * MIB, np.uint8)])
    with pytest.raises(TimeoutError):
        client.staging_area("b").put([np.zeros(63 * MIB, np.uint8)], timeout_ms=10)
    assert not area.get()[0].flags.owndata


def test_bulk_calls_give_whole_answers(client, other):
    ids = [client.put_raw_buffer(b"%d" % number) for number in range(20_000)]
    buffers = other.get_buffers([*ids, plasma.ObjectID.from_random()], timeout_ms=0)
    assert buffers == [b"%d" % number for number in range(20_000)] + [None]
    assert {i: entry["ref_count"] for i, entry in client.list().items()} == dict.fromkeys(ids, 1)
    client.delete(ids)
    del buffers
    assert client.list() == {}


def test_room_that_is_made_for_a_waiting_put_is_kept_for_it(client, other):
    area = client.staging_area("a", memory_limit=100)
    for _ in range(3):
        area.put([np.zeros(30, np.uint8)])
    with ThreadPoolExecutor() as pool:
        large = pool.submit(other.staging_area("a").put, [np.zeros(90, np.uint8)], 30_000)
        time.sleep(0.3)
        area.put([np.zeros(10, np.uint8)], timeout_ms=0)
        area.get()
        with pytest.raises(TimeoutError):
            area.put([np.zeros(10, np.uint8)], timeout_ms=20)
        assert [len(area.get()[0]) for _ in range(4)] == [30, 30, 10, 90]
        large.result()


def test_inserts_and_takes_of_many_keys_are_whole_among_rivals(client, socket):
    count = 40_000
    keys, values = [b"%08d" % number for number in range(count)], np.arange(count)

    def barrier():
        return plasma.connect(socket).barrier("b", [np.int64] * 2, shapes=[[], []])

    def insert(component, order):
        barrier().insert_many(component, [keys[i] for i in order], values[order] + component)

    with ThreadPoolExecutor() as pool:
        rivals = [pool.submit(insert, 0, values) for _ in range(2)]
        assert sorted(rival.exception() is None for rival in rivals) == [False, True]
        taking = pool.submit(barrier().take_many, count - 5000)
        shuffled = np.random.default_rng(0).permutation(count)
        insert(1, shuffled[5000:])
        batches = [taking.result()]
    insert(1, shuffled[:5000])  # These rows have moved to a chunk of their own.
    batches.append(barrier().take_many(5000))
    for batch, numbers in zip(batches, (shuffled[5000:], shuffled[:5000]), strict=True):
        assert list(batch.keys) == [keys[i] for i in sorted(numbers)]
        assert np.array_equal(batch.values[0], np.sort(numbers))
        assert np.array_equal(batch.values[1], np.sort(numbers) + 1)


@pytest.mark.parametrize("capacity", [8 * MIB])
def test_a_large_write_takes_the_place_of_very_many_objects(client):
    area, large = client.staging_area("a"), np.arange(7 * MIB // 8)
    for round_trip in (
        lambda: client.get(client.put(large)),
        lambda: area.put([large], timeout_ms=5000) or area.get()[0],
    ):
        for _ in range(20_000):
            client.put_raw_buffer(bytes(400))
        assert np.array_equal(round_trip(), large)


@pytest.mark.parametrize("capacity", [8 * MIB])
def test_the_room_of_many_cleared_elements_is_free_at_once(client):
    area = client.staging_area("a")
    for _ in range(10_000):
        area.put([np.zeros(300, np.uint8)])
    area.clear()
    client.put(np.zeros(8 * MIB - 4 * KIB, np.uint8))
    assert area.size() == 0


def test_large_objects_come_back_from_the_heap(run_store):
    client = plasma.connect(run_store("-m", "16MiB", "-e", "hashtable://x").socket)
    ids = [client.put(np.full(5 * MIB, number, np.uint8)) for number in range(10)]
    for number, object_id in enumerate(ids):
        assert np.array_equal(client.get(object_id, 0), np.full(5 * MIB, number, np.uint8))
