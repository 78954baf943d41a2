"""The calls that programs written for pyarrow.plasma make."""

import contextlib
import struct
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfplasma as plasma
from helpers import churn, forked, ref_counts


def test_older_call_forms(socket):
    for arguments, keywords in [
        (("", 0), {}),
        (("", 0, 5), {}),
        ((5,), {}),
        ((), {"manager_socket_name": "", "release_delay": 64, "num_retries": 1}),
    ]:
        client = plasma.connect(socket, *arguments, **keywords)
        ids = [client.put(i, None, 6) for i in range(3)]
        for collection in [[None], ids[:1], tuple(ids[1:2]), client.list()]:
            client.delete(collection)
        assert client.list() == {}
    with pytest.warns(FutureWarning, match="serialization_context"):
        client.put(1, serialization_context=object())


def test_a_store_sized_as_fairseq_does():
    array = np.arange(10**6)
    for capacity in [1.05 * array.nbytes, 100 << 30]:
        with plasma.start_plasma_store(capacity) as (socket, _):
            client = plasma.connect(socket)
            assert client.store_capacity() == int(capacity)
            assert client.get(client.put(array))[-1] == array[-1]


def test_a_buffer_is_writable_until_it_is_sealed(client, oid):
    buffer = client.create(oid, 4, bytearray(b"meta"))
    memoryview(buffer)[:] = b"ab\xffd"
    assert np.from_dlpack(buffer).ctypes.data == buffer.address
    assert client.get_buffers([oid], 10, with_meta=True) == [(None, None)]
    client.seal(oid)
    with pytest.raises(TypeError, match="read-only"):
        memoryview(buffer)[0] = 0
    ((metadata, got),) = client.get_buffers([oid], with_meta=True)
    assert (metadata, got, client.get_metadata([oid])[0]) == (b"meta", b"ab\xffd", b"meta")
    assert (got.size, got.is_mutable, got[-2], got.hex()) == (4, False, 255, b"6162FF64")
    assert got[1:3].to_pybytes() == got.slice(1, 2).to_pybytes() == b"b\xff"
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":  # Older DLPack cannot say read-only.
        assert np.from_dlpack(got).ctypes.data == got.address


def test_an_unsealed_object_is_listed_and_keeps_its_id(client, oid):
    start = int(time.time())
    buffer = client.create(oid, 11, b"7 bytes")
    with pytest.raises(plasma.PlasmaObjectExists, match="unsealed"):
        client.create(oid, 11)
    entry = client.list()[oid]
    assert (entry["data_size"], entry["metadata_size"], entry["ref_count"]) == (len(buffer), 7, 1)
    assert (entry["state"], entry["construct_duration"]) == ("created", -1)
    time.sleep(1)
    client.seal(oid)
    entry = client.list()[oid]
    assert start <= entry["create_time"] <= time.time() - 1
    assert 1 <= entry["construct_duration"] <= time.time() - start


def test_a_negative_size_is_refused(client, oid):
    with pytest.raises(ValueError, match="-1 bytes"):
        client.create(oid, -1)


@pytest.mark.parametrize("step", [1, 2])
def test_a_raw_buffer_is_all_its_bytes(client, step):
    array = np.arange(6, dtype=np.float32)[::step]
    assert client.get_buffers([client.put_raw_buffer(array)]) == [array.tobytes()]


def test_a_dropped_buffer_is_aborted_but_can_still_be_sealed(client, other, oid):
    memoryview(client.create(oid, 2))[:] = b"ok"
    assert not other.list()
    client.seal(oid)
    assert other.get_buffers([oid]) == [b"ok"]


def test_a_dropped_buffer_keeps_neither_its_id_nor_its_room(client, other, oid):
    client.create(oid, 1)
    client.create(oid, 1)
    other.put(b"theirs", oid)
    with pytest.raises(plasma.PlasmaObjectExists):
        client.seal(oid)
    churn(other)
    with pytest.raises(plasma.PlasmaObjectNotFound, match="dropped its buffer"):
        client.seal(oid)


@pytest.mark.parametrize("capacity", [1000])
def test_a_quota_keeps_a_clients_newest_objects(client, other):
    with pytest.raises(plasma.PlasmaStoreFull, match="30%"):
        client.set_client_options("loader", 701)
    client.set_client_options("loader", 300)
    with pytest.raises(plasma.PlasmaStoreFull, match="quota"):
        client.put_raw_buffer(bytes(301))
    ids = [client.put_raw_buffer(bytes(100)) for _ in range(5)]
    assert other.evict(1000) == 0
    assert set(other.list()) == set(ids[2:])
    assert "quotas: 300" in other.debug_string()
    client.disconnect()
    assert other.evict(1000) == 300


def test_an_external_store_loses_nothing():
    with plasma.start_plasma_store(100_000, external_store="hashtable://test") as (socket, _):
        client = plasma.connect(socket)
        ids = [client.put(np.full(5000, i)) for i in range(10)]
        assert [client.get(i)[-1] for i in ids] == list(range(10))
        with pytest.raises(plasma.PlasmaStoreFull, match="spilled"):
            client.get(ids)
        client.delete(ids[1:])
        assert (list(client.list()), ref_counts(client)) == (ids[:1], {0})


def test_notifications(client, other):
    with pytest.raises(ValueError, match="subscribe"):
        client.get_next_notification()
    before = other.put_raw_buffer(b"abc", metadata=b"m")
    client.subscribe()
    client.subscribe()
    other.delete([before])
    assert client.get_next_notification() == (before, 3, 1)
    with client.get_notification_socket() as source:
        (size,) = struct.unpack("<q", source.recv(8))
        assert client.decode_notifications(source.recv(size)) == ([before], [-1], [-1])

    def subscribe_again():
        client.subscribe()
        assert (client.put_raw_buffer(b""), 0, 0) == client.get_next_notification()

    with forked(subscribe_again):
        assert client.get_next_notification()[1:] == (0, 0)


def test_a_subscription_ends_with_its_store(store, client):
    client.subscribe()
    store[1].kill()
    with pytest.raises(ConnectionError, match="subscription has ended"):
        client.get_next_notification()


@given(position=st.integers(0, 99), damage=st.binary(min_size=1, max_size=4))
def test_a_damaged_notification_is_an_error_at_worst(client, position, damage):
    client.subscribe()
    client.put(b"")
    with client.get_notification_socket() as source:
        message = bytearray(source.recv(1000)[8:])
    message[position : position + len(damage)] = damage
    with contextlib.suppress(ValueError):
        assert len(client.decode_notifications(message)[0]) < len(message)
