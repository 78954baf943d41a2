"""The store runs out of something, says what, serves its clients meanwhile, and recovers."""

import contextlib
import os
import socket as sockets
import struct
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import MIB, eventually
from native_wire import RawConnection


def works(client):
    object_id = client.put(np.arange(10))
    assert client.get(object_id).sum() == 45
    client.delete([object_id])


def fill(client, phrase):
    """Puts pinned objects until the store refuses, and then some more."""
    ids = []
    with contextlib.suppress(plasma.PlasmaStoreFull):
        while True:
            ids.append(client.put(np.full(4 * MIB, len(ids) % 256, np.uint8), pin=True))
    for _ in range(50):
        with pytest.raises(plasma.PlasmaStoreFull, match=phrase):
            client.put(np.zeros(32 * MIB, np.uint8))
    for i, object_id in enumerate(ids):
        assert (client.get(object_id) == i % 256).all()
    return ids


def raw_connection(path):
    connection = sockets.socket(sockets.AF_UNIX)
    connection.connect(path)
    return connection


def test_descriptors(run_store):
    store = run_store("-m", "1MB", before="ulimit -n 40")
    first = plasma.connect(store.socket)
    with contextlib.ExitStack() as crowd:
        for _ in range(40):
            crowd.enter_context(raw_connection(store.socket))
        for _ in range(20):
            with pytest.raises(OSError, match=r"out of file descriptors.*ulimit -n.* 40"):
                plasma.connect(store.socket, num_retries=0)
        works(first)
    eventually(lambda: len(os.listdir(f"/proc/{store.process.pid}/fd")) < 20)
    works(plasma.connect(store.socket))
    assert 0 < len(store.log.read_text().splitlines()) <= 3


def test_a_flood_of_broken_clients_keeps_the_log_small(run_store):
    store = run_store("-m", "1MB")
    for _ in range(200):
        with raw_connection(store.socket) as connection:
            connection.sendall(b"nonsense" * 2)
            assert connection.recv(1) == b""
    assert len(store.log.read_text().splitlines()) == 3


@pytest.fixture
def small_directory(mount_tmpfs):
    return mount_tmpfs("64m")


@pytest.mark.parametrize("full_at_start", [True, False])
def test_the_directory(small_directory, run_store, full_at_start):
    filler = small_directory / "filler"
    if full_at_start:
        filler.write_bytes(bytes(64 * MIB))
    store = run_store("-m", "1GiB", "-d", small_directory)
    client = plasma.connect(store.socket)
    if not full_at_start:
        works(client)
        filler.write_bytes(bytes(40 * MIB))
    assert bool(fill(client, str(small_directory))) != full_at_start
    filler.unlink()
    assert client.get(client.put(np.ones(32 * MIB, np.uint8))).all()
    assert 0 < len(store.log.read_text().splitlines()) <= 3


@pytest.fixture
def join_small_container():
    """Makes a control group of 128 MiB inside this process's own, and returns how to join it."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    version_1 = "memory" in groups
    own = "/sys/fs/cgroup" + ("/memory" + groups["memory"] if version_1 else groups[""])
    group = Path(own) / f"tfplasma-test-{os.getpid()}-{os.urandom(4).hex()}"
    try:
        group.mkdir()
        (group / ("memory.limit_in_bytes" if version_1 else "memory.max")).write_text("128M")
    except OSError:
        with contextlib.suppress(OSError):
            group.rmdir()
        pytest.skip("needs the privilege to make a control group with a memory limit")
    yield f"echo 0 > {group}/cgroup.procs"
    group.rmdir()


def test_a_containers_memory_limit(join_small_container, run_store):
    store = run_store("-m", "4GiB", before=join_small_container)
    client = plasma.connect(store.socket)
    ids = fill(client, "the container's memory limit of 128 MiB")
    assert len(ids) > 15
    works(client)
    client.delete(ids)
    assert client.get(client.put(np.ones(64 * MIB, np.uint8))).all()
    assert 0 < len(store.log.read_text().splitlines()) <= 3


def test_endless_requests_under_a_memory_limit(join_small_container, run_store):
    store = run_store("-m", "4GiB", before=join_small_container)
    client = plasma.connect(store.socket)
    claims = {
        RawConnection: struct.pack("<QII", 4 << 30, 1, 4),
        raw_connection: struct.pack("<qqq", 0, 1, 4 << 30),
    }
    for connect, claim in claims.items():
        with connect(store.socket) as connection:
            connection.settimeout(1)
            connection.sendall(claim)
            with pytest.raises(TimeoutError):  # The store has stopped reading.
                connection.sendall(bytes(1024 * MIB))
        works(client)
    assert "memory limit" in store.log.read_text()


def test_every_limit_is_refused_under_a_memory_limit(join_small_container, run_store):
    client = plasma.connect(run_store("-m", "32MiB", before=join_small_container).socket)
    barrier = client.barrier("barrier", [np.int8])
    many = (1 << 20) + 1
    for phrase, call in {
        "1048576 ids": lambda: client.delete([plasma.ObjectID(bytes(20))] * many),
        "at most 1048576": lambda: barrier.take_many(many),
        "4096 bytes": lambda: barrier.insert_many(0, ["k" * 4097], np.int8([1])),
        "to 4096 bytes": lambda: client.staging_area("n" * 4097),
        "65536 tensors": lambda: client.put_arrays([np.int8(1)] * 65537),
        "at most 65536": lambda: client.staging_area("wide", [np.int8] * 65537),
        "at most 254": lambda: client.staging_area("deep", [np.int8], [[1] * 255]),
    }.items():
        with pytest.raises(Exception, match=phrase):
            call()
        works(client)


def test_warming_more_than_there_is(join_small_container, run_store):
    store = run_store("-m", "1GiB", "--warm", before=join_small_container)
    assert "memory limit" in store.answer
    assert store.process.wait() == 1


def test_a_share_of_the_memory_is_one_of_the_containers(join_small_container, run_store):
    store = run_store("-m", "25%", before=join_small_container)
    assert plasma.connect(store.socket).store_capacity() == 32 * MIB
