"""No write through a view, or through what a writer has kept, changes what others read."""

import ctypes
import os

import numpy as np
import pytest

import tfplasma as plasma
from helpers import churn, forked

SIZES = [100, 3 << 20]


def scribble(array):
    """Writes as TensorFlow and PyTorch do, which ignore the read-only flag."""
    ctypes.memset(array.ctypes.data, 7, array.nbytes)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("raw", [False, True])
def test_a_slice_kept_from_before_the_seal(client, other, oid, size, raw):
    draft = client.create(oid, size) if raw else client.create_array(oid, size, np.uint8)
    kept = np.frombuffer(draft, np.uint8)[:]
    kept[:] = 1
    client.seal(oid)
    assert (kept == 1).all()
    kept[:] = 2
    for reader in (client, other):
        got = np.frombuffer(reader.get_buffers([oid])[0], np.uint8) if raw else reader.get(oid)
        assert (got == 1).all()


@pytest.mark.parametrize("size", SIZES)
def test_a_slice_kept_from_a_reserved_element(client, other, size):
    writer, reader = client.staging_area("a"), other.staging_area("a")
    for number in range(20):  # The later ones go through a lane.
        with writer.reserve([((size,), np.uint8)]) as (array,):
            kept = array[:]
            kept[:] = number
        kept[:] = 99
        assert (reader.get()[0] == number).all()


@pytest.mark.parametrize("size", SIZES)
def test_a_forked_child_still_fills_its_parents_draft(client, oid, size):
    draft = client.create_array(oid, size, np.uint8)
    with forked(lambda: draft.fill(5)):
        pass
    client.seal(oid)
    assert (client.get(oid) == 5).all()


def test_more_drafts_than_there_are_mappings_for(client):
    ids = [plasma.ObjectID(os.urandom(20)) for _ in range(5000)]
    drafts = [client.create_array(object_id, 1, np.int64) for object_id in ids]
    kept = [draft[:] for draft in drafts]
    for number, object_id in enumerate(ids):
        kept[number][0] = number
        client.seal(object_id)
        kept[number][0] = -1
    del drafts, kept
    assert [array[0] for array in client.get(ids)] == list(range(len(ids)))


@pytest.mark.parametrize("size", SIZES)
def test_a_reader_may_overwrite_what_it_took(client, other, size):
    writer, reader = client.staging_area("a"), other.staging_area("a")
    for number in range(20):
        writer.put([np.full(size, number, np.uint8)])
        (array,) = reader.get()
        assert (array == number).all()
        scribble(array)
        assert (array == 7).all()


@pytest.mark.parametrize("size", [100, 100_000])
def test_a_taker_cannot_change_what_another_has_peeked_at(client, other, size):
    area = client.staging_area("a")
    for _ in range(20):
        area.put([np.ones(size, np.uint8)])
    (peeked,) = other.staging_area("a").peek(10)
    taken = [area.get()[0] for _ in range(20)]
    for array in taken:
        scribble(array)
    del taken
    churn(client)
    assert (peeked == 1).all()


def readers_of(client, value):
    """Returns a function for each way in which several readers can see one value."""
    object_id, raw_id = client.put(value), client.put_raw_buffer(value)
    nested_id = client.put({"a": [value]})
    client.publish("latest", value)
    area, names = client.staging_area("peeked"), map(str, range(8))
    shared, map_area = (
        client.staging_area("a", groups=names),
        client.map_staging_area("m", [np.uint8]),
    )
    area.put([value]), shared.put([value]), map_area.put(1, [value])
    groups = map(str, range(8))
    return [
        lambda: client.get(object_id),
        lambda: client.get_arrays(object_id)[0],
        lambda: np.frombuffer(client.get_buffers([raw_id])[0], np.uint8),
        lambda: client.get(nested_id)["a"][0],
        lambda: client.latest("latest")[1],
        lambda: area.peek(0)[0],
        lambda: shared.group(next(groups)).get()[0],
        lambda: map_area.peek(1)[0],
    ]


@pytest.mark.parametrize("size", [100, 40_000, 3 << 20])
def test_a_write_changes_only_its_own_view(client, size):
    for read in readers_of(client, np.ones(size, np.uint8)):
        for _ in range(2):  # The second round reuses the addresses of the first.
            views = [read() for _ in range(4)]
            while views:
                assert all((view == 1).all() for view in views)
                scribble(views[0])
                assert (views.pop(0) == 7).all()


def test_a_write_by_a_forked_child_or_a_system_call_is_noticed_too(client, oid):
    client.put(np.ones(100_000, np.uint8), oid)

    def write_and_read_again():
        for _ in range(100):
            view = client.get(oid)
            assert view[-1] == 1
            with open("/dev/zero", "rb", buffering=0) as zeros:
                zeros.readinto((ctypes.c_char * view.size).from_address(view.ctypes.data))
            assert view[-1] == 0
            del view

    write_and_read_again()
    with forked(write_and_read_again):
        pass
