"""Plasma's protocol has none of Plasma's defects here. tests/peers compares all the rest."""

import contextlib
import os
import socket as sockets
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plasma_wire as wire
import tfplasma as plasma
from helpers import eventually
from plasma_wire import WireClient, frame

A, B, C = (bytes([letter]) * 20 for letter in b"abc")


@pytest.fixture
def old(socket):
    return WireClient(socket)


@pytest.mark.parametrize(
    "message",
    [
        frame(99),
        frame(wire.CONTAINS, A[:19]),
        frame(wire.GET, [A + b"x"], 0),
        frame(wire.BATCH, [B], True, [], [], []),
        pytest.param(frame(wire.GET, [A] * 10_000 + [b"x"], 0), id="long"),
        frame(wire.SUBSCRIBE) + b"no descriptor",
        struct.pack("<qqq", 0, wire.GET, -1),
        struct.pack("<qqq", 0, wire.GET, 1 << 60),
        struct.pack("<qqq", 1, wire.CONNECT, 0),
        struct.pack("<qqq", 0, wire.GET, 4) + b"junk",
    ],
)
def test_a_bad_frame_ends_only_its_sender_which_keeps_its_memory(old, client, message):
    old.create(A, b"mine")
    old.socket.sendall(message)
    with pytest.raises(EOFError):
        old.read(1)
    assert list(client.list()) == [plasma.ObjectID(A)]
    old.socket.close()
    assert not client.list()


def test_bad_seals_releases_and_aborts_are_harmless(old, socket):
    intruder = WireClient(socket)
    old.create(A, b"mine")
    assert intruder.seal(A) == old.seal(B) == wire.NOT_FOUND
    intruder.release(A)
    intruder.call(wire.ABORT, A)
    assert (old.seal(A), old.seal(A)) == (wire.OK, wire.NOT_FOUND)
    old.call(wire.ABORT, A)
    assert intruder.get([A]) == [(b"mine", b"")]


@pytest.mark.parametrize("capacity", [100])
def test_a_create_that_fails_evicts_nothing(old):
    old.call(wire.CREATE_AND_SEAL, A, True, b"x" * 60, b"", b"")
    for size in [101, -1]:
        assert old.call(wire.CREATE, B, True, size, 0).number(2) == wire.OUT_OF_MEMORY
    assert old.call(wire.CREATE, B, True, 1, 0, 1).number(2) == wire.OUT_OF_MEMORY  # On a GPU.
    for ids, error in [([B, C], wire.OUT_OF_MEMORY), ([B, A], wire.EXISTS), ([B, B], wire.EXISTS)]:
        assert (
            old.call(wire.BATCH, ids, True, [b"x" * 60] * 2, [b""] * 2, [b""] * 2).number(0)
            == error
        )
    assert list(old.list()) == [A]


def test_duplicate_ids_are_all_answered(old, client):
    with ThreadPoolExecutor() as pool:
        client.create_and_seal(plasma.ObjectID(A), b"a")
        waiting = pool.submit(old.get, [A, A, B, B], -1)
        eventually(lambda: client.list()[plasma.ObjectID(A)]["ref_count"])
        client.create_and_seal(plasma.ObjectID(B), b"b")
        assert [data for data, _ in waiting.result()] == [b"a", b"a", b"b", b"b"]
    old.release(A)
    assert client.list()[plasma.ObjectID(A)]["ref_count"] == 0


def test_bulk_calls_give_whole_answers(old):
    ids = [b"%020d" % number for number in range(12_000)]
    data = [os.urandom(3 << 20), *ids[1:]]
    reply = old.call(wire.BATCH, ids, True, data, [b"m"] * len(ids), [b""] * len(ids))
    assert reply.number(0) == wire.OK
    old.call(wire.REFRESH, ids)
    assert set(old.list()) == set(ids)
    assert old.get([*ids, A]) == [*((each, b"m") for each in data), None]
    assert old.delete([*ids, A]) == [wire.IN_USE] * len(ids) + [wire.NOT_FOUND]


def test_a_delete_mark_ends_with_its_object(old):
    old.create(A, b"first")
    assert old.delete([A]) == [wire.NOT_SEALED]
    old.call(wire.ABORT, A)
    old.create(A, b"second")
    old.seal(A)
    old.release(A)
    assert old.contains(A)


def test_a_spilled_object_keeps_its_metadata():
    with plasma.start_plasma_store(100, external_store="hashtable://x") as (socket, _):
        old = WireClient(socket)
        for object_id in [A, B]:
            old.call(wire.CREATE_AND_SEAL, object_id, True, object_id * 4, b"meta", b"")
        assert old.get([A]) == [(A * 4, b"meta")]
        assert old.get([B], -1) == [None]  # It cannot come back while the other is held.


@pytest.mark.parametrize("capacity", [8 << 20])
def test_objects_far_into_the_file_come_in_further_segments(old, client):
    ids = [client.put_raw_buffer(bytes(1 << 20), pin=True) for _ in range(7)]
    client.delete(ids[::2])
    old.create(A, b"x" * (5 << 20))
    old.seal(A)
    assert [len(data) for data, _ in old.get([ids[1].binary(), A])] == [1 << 20, 5 << 20]
    assert len(old.segments) == 2


def test_silent_and_deaf_clients_hold_up_no_one(old, socket, client):
    for _ in range(100):
        client.put(b"")
    old.socket.sendall(frame(wire.LIST)[:13])
    deaf = WireClient(socket)
    deaf.socket.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        deaf.socket.sendall(frame(wire.LIST) * 200_000)
    assert len(WireClient(socket).list()) == 100


def test_a_subscriber_that_never_reads_is_cut_off(old, socket):
    old.subscribe()
    writer = WireClient(socket)
    ids = [i.to_bytes(20, "little") for i in range(1000)]
    empty = [b""] * len(ids)
    batch, delete = frame(wire.BATCH, ids, True, empty, empty, empty), frame(wire.DELETE, 0, ids)
    for request in [batch, delete] * 600:
        writer.socket.sendall(request)
        writer.read(struct.unpack("<qqq", writer.read(24))[2])
    while old.notifications.recv(1 << 20):
        pass
    assert old.list() == {}


def test_stray_descriptors_are_closed(old, store):
    def open_files():
        return len(os.listdir(f"/proc/{store[1].pid}/fd"))

    old.contains(A)  # By its answer, the store has closed what it opened for the greeting.
    before = open_files()
    for _ in range(20):
        sockets.send_fds(old.socket, [frame(wire.RELEASE, A)], [0, 1, 2])
    old.contains(A)
    old.contains(A)
    assert open_files() == before


def test_both_protocols_see_the_same_objects(old, client):
    old.subscribe()
    big = client.put(np.arange(1 << 20))
    small = client.put_raw_buffer(b"data", metadata=b"meta")
    digests = [old.next_message()[0][1][2] for _ in range(2)]
    assert digests == [client.hash(big), client.hash(small)]
    assert old.list()[small.binary()] == (4, 4, 0, digests[1])
    assert old.get([small.binary()]) == [(b"data", b"meta")]
    assert "objects: 2" in old.call(wire.DEBUG_STRING).text(0).decode()
