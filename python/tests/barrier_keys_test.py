"""A barrier hands over what is ready, and lets go of the keys that were abandoned."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfplasma as plasma
from helpers import eventually


def test_take_up_to_waits_for_only_one_key(client):
    barrier = client.barrier("b", [np.int64] * 2)
    barrier.insert_many(0, list("abcd"), range(4))
    with pytest.raises(TimeoutError, match="4 keys lack a component"):
        barrier.take_up_to(2, timeout_ms=20)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(barrier.take_up_to, 2, 30_000)
        barrier.insert_many(1, ["c"], [9])
        _, keys, values = waiting.result()
    assert (keys.tolist(), np.ravel(values).tolist()) == ([b"c"], [2, 9])
    barrier.insert_many(1, list("abd"), range(3))
    barrier.close()
    assert [barrier.take_up_to(2).keys.tolist() for _ in "12"] == [[b"a", b"b"], [b"d"]]
    with pytest.raises(plasma.OutOfRange):
        barrier.take_up_to(2)
    with pytest.raises(ValueError, match="at least one"):
        barrier.take_up_to(0)


def test_a_removed_key_can_be_used_again(client):
    barrier = client.barrier("b", [np.int64] * 2)
    barrier.insert_many(0, ["a", "b"], [1, 2])
    barrier.insert_many(1, ["b"], [3])
    assert (barrier.remove(["a", b"b", "c"]), barrier.remove([])) == (2, 0)
    for component in (0, 1):
        barrier.insert_many(component, ["a"], [7])
    assert np.ravel(barrier.take_up_to(9).values).tolist() == [7, 7]
    with pytest.raises(TypeError, match="not one"):
        barrier.remove("a")
    with pytest.raises(ValueError, match="at most 4096 bytes"):
        barrier.remove(["k" * 4097])


@pytest.mark.parametrize("capacity", [8 << 20])
def test_the_last_rows_of_an_insert_do_not_keep_the_removed_ones(client):
    barrier, keys = client.barrier("b", [np.uint8] * 2, [[6000], []]), list(map(str, range(1000)))
    barrier.insert_many(0, keys, np.full((1000, 6000), 5, np.uint8))
    assert barrier.remove(keys[1:]) == 999
    barrier.insert_many(0, keys[1:], np.zeros((999, 6000), np.uint8), timeout_ms=30_000)
    barrier.insert_many(1, keys[:1], [1])
    assert (barrier.take_up_to(9).values[0] == 5).all()


def test_incomplete_keys_expire_whoever_inserted_them(client, other):
    barrier = pickle.loads(pickle.dumps(client.barrier("b", [np.int64] * 2, expiry_ms=50)))
    other.barrier("b").insert_many(0, ["a", "b"], [1, 2])
    eventually(lambda: barrier.incomplete_size() == 0)
    barrier.insert_many(0, ["a"], [3])  # It would be refused if the key still had the component.
    with pytest.raises(ValueError, match="expiry_ms cannot be -1"):
        client.barrier("b", expiry_ms=-1)
