"""`make bench`: many objects, many connections, fragmentation, and rest."""

import contextlib
import itertools
import multiprocessing
import os
import random
import resource
import struct
import time
from pathlib import Path

import numpy as np
from measure import KIB, MIB, race, report, running, shared_bytes, status_bytes, store, timed

import tfplasma as plasma
from native_wire import RawConnection

numbers = itertools.count()


def id_of(number):
    return plasma.ObjectID(number.to_bytes(20, "little"))


def operations(client, existing):
    """Returns a timing of a put, a get of any of `existing` objects, and a delete."""
    choose, spare = random.Random(0).randrange, id_of(1 << 60)

    def run():
        client.put_raw_buffer(b"12345678", spare)
        assert client.get_buffers([id_of(choose(existing))], 0)[0].size == 8
        client.delete([spare])

    return lambda: timed(run, 5000)


def filled(socket, count):
    client = plasma.connect(socket)
    for number in range(count):
        client.put_raw_buffer(b"12345678", id_of(number))
    return client


def seconds_until_returned(pid):
    start = time.perf_counter()
    while (
        shared_bytes(pid) + status_bytes("RssAnon", pid) > 20 * MIB
        and time.perf_counter() - start < 60
    ):
        time.sleep(0.1)
    return time.perf_counter() - start


def bench_objects():
    million = 10**6
    with store("-m", "1GiB") as (few, _), store("-m", "1GiB") as (many, process):
        before, client = status_bytes("RssAnon", process.pid), filled(many, million)
        contenders = {
            "100,000": operations(filled(few, 100_000), 100_000),
            "1,000,000": operations(client, million),
        }
        at_few, at_many = race("Put + get + delete among many objects", contenders).values()
        each = (status_bytes("RssAnon", process.pid) - before) / million
        client.put_raw_buffer(bytes(512 * MIB), id_of(million))
        client.delete([id_of(number) for number in range(million + 1)])
        seconds = seconds_until_returned(process.pid)
    yield "Bookkeeping for each of 1,000,000 objects", f"{each:.0f} B"
    yield "Operations among 1,000,000 objects, over 100,000", at_many / at_few
    yield "Memory is back after deleting everything", f"{seconds:.1f} s"


def waiting_connection(path, waits):
    connection = RawConnection(path)
    get = struct.Struct("<QII?I20s")
    gets = (
        get.pack(get.size - 16, number + 1, 5, True, 1, os.urandom(20)) for number in range(waits)
    )
    connection.sendall(b"".join(gets))
    return connection


def bench_connections():
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    with (
        store("-m", "1GiB") as (alone, _),
        store("-m", "1GiB") as (crowded, _),
        contextlib.ExitStack() as stack,
    ):
        for _ in range(1000):
            stack.callback(plasma.connect(crowded).disconnect)
            stack.enter_context(waiting_connection(crowded, 10))
        contenders = {
            "alone": operations(filled(alone, 1), 1),
            "in the crowd": operations(filled(crowded, 1), 1),
        }
        quiet, busy = race(
            "Put + get + delete beside 2,000 connections and 10,000 waits", contenders
        ).values()
    yield "Latency beside 2,000 connections and 10,000 waits", busy / quiet


def peak_resident(capacity, least):
    """Fills a store, frees every other object, and fills it with larger ones, again and again."""
    rng, peak, shared_peak, live = random.Random(0), 0, 0, {}
    with store("-m", str(capacity)) as (socket, process):
        client, zeros = plasma.connect(socket), memoryview(bytes(capacity // 4))
        growing = itertools.takewhile(
            lambda size: size < len(zeros), ((least + 1) << n for n in range(30))
        )
        phases = [lambda size=size: size for size in growing]
        phases += [lambda: int(least * 2 ** rng.uniform(0, 8))] * 6
        for next_size in phases:
            used = sum(live.values())
            while used + (size := next_size()) <= capacity:
                live[client.put_raw_buffer(zeros[:size], id_of(next(numbers)), pin=True)] = size
                used += size
            peak = max(peak, shared_bytes(process.pid) + status_bytes("RssAnon", process.pid))
            shared_peak = max(shared_peak, shared_bytes(process.pid))
            doomed = list(live)[::2]
            client.delete(doomed)
            for object_id in doomed:
                del live[object_id]
    return peak / capacity, shared_peak / capacity


def bench_fragmentation():
    capacity = 512 * MIB
    (large, _), (small, small_shared) = (peak_resident(capacity, n) for n in (64 * KIB, KIB))
    yield "Resident over capacity, objects of 64 KiB and more", large
    yield "The same, from 1 KiB on, without the bookkeeping", small_shared
    yield "  and with it", small


def hear_of_all(socket, count):
    """Subscribes, and reads a notification for each object. They all have the same size."""
    client = plasma.connect(socket)
    client.subscribe()
    with client.get_notification_socket() as outlet, outlet.makefile("rb") as stream:
        (size,) = struct.unpack("<q", stream.read(8))
        left = count * (8 + size) - 8
        assert len(stream.read(left)) == left
    client.disconnect()


def calls_on_ids(socket, count):
    client, ids = filled(socket, count), [id_of(number) for number in range(count)]
    yield "get", lambda: client.get_buffers(ids)
    yield "list", client.list
    yield "subscription", lambda: hear_of_all(socket, count)
    yield "delete", lambda: client.delete(ids)
    filled(socket, count)
    yield "eviction", lambda: client.evict(8 * count)


def calls_on_keys(socket, count):
    barrier = plasma.connect(socket).barrier("keys", [np.int64] * 2, shapes=[[], []])
    keys, values = [b"%d" % number for number in range(count)], np.arange(count)
    barrier.insert_many(0, keys, values)
    random.Random(0).shuffle(keys)
    yield "insert", lambda: barrier.insert_many(1, keys, values)
    yield "take", lambda: barrier.take_many(count)


def calls_on_elements(socket, count):
    area, element = plasma.connect(socket).staging_area("elements"), [np.zeros(1)]
    for _ in range(count):
        area.put(element)
    yield "clear", area.clear


def calls_on_kibibytes(socket, count):
    client = plasma.connect(socket)
    object_id = client.put_raw_buffer(bytes(count * KIB))
    yield "KiB to hashtable://", lambda: client.evict(1)
    yield "KiB back from it", lambda: client.get_buffers([object_id])


def bench_bulk_calls():
    """Times calls on many things, and the longest that another process waits during each."""
    flags = {calls_on_ids: ["--evict"], calls_on_keys: [], calls_on_elements: []}
    flags[calls_on_kibibytes] = ["-e", "hashtable://heap"]
    for count, calls in itertools.product((5_000, 50_000, 500_000), flags):
        with store("-m", "1GiB", *flags[calls]) as (socket, _), bystander(socket) as longest_wait:
            for name, call in calls(socket, count):
                longest_wait()
                start = time.perf_counter()
                call()
                each = (time.perf_counter() - start) / count
                waited = longest_wait()
                yield (
                    f"Another client's longest wait, {name} of {count:,}",
                    f"{waited * 1e3:.1f} ms",
                )
                yield "  and that call's time for each", f"{each * 1e6:.2f} µs"


def keep_calling(socket, orders):
    client, longest = plasma.connect(socket), 0
    while True:
        start = time.perf_counter()
        client.contains(id_of(1 << 60))
        longest = max(longest, time.perf_counter() - start)
        if orders.poll(0.001):
            orders.recv()
            orders.send(longest)
            longest = 0


@contextlib.contextmanager
def bystander(socket):
    """Yields a function that returns the longest wait of another process since its last call."""
    orders, theirs = multiprocessing.Pipe()
    with running(keep_calling, socket, theirs):
        yield lambda: orders.send(None) or orders.recv()


def bench_rest():
    def cpu_seconds():
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    with store("-m", "100GiB") as (socket, process):
        client = filled(socket, 1)
        before = cpu_seconds()
        time.sleep(15)
        share = (cpu_seconds() - before) / 15
        size = status_bytes("VmRSS", process.pid) / MIB
        client.disconnect()
    yield "An idle store's share of a core", f"{share:.3%}"
    yield "An idle store's memory", f"{size:.1f} MiB"


if __name__ == "__main__":
    parts = bench_objects, bench_connections, bench_fragmentation, bench_bulk_calls, bench_rest
    report([row for part in parts for row in part()])
