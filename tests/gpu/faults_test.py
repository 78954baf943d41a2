"""The GPU kernels' errors and cancellation. It needs --config=late_device."""

import ctypes
import itertools

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import eventually
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")
ARRAYS = [np.arange(5.0), np.arange(7.0), np.arange(100_000.0)]
TYPES = [tf.float64] * len(ARRAYS)


@pytest.fixture
def device(ops):
    library = ctypes.CDLL(plasma.TF_PLASMA_OP_PATH)
    yield library
    library.tfplasma_test_fail_after(1 << 30)
    library.tfplasma_test_pause(False)


def past_each_failure(device, call, unchanged):
    """Fails the device's first call, then its second and so on, until `call` succeeds."""
    for calls in itertools.count():
        device.tfplasma_test_fail_after(calls)
        try:
            result = call()
        except tf.errors.InternalError as error:
            message = error.message
        else:
            assert calls >= 2
            return result
        assert "as the test asked" in message
        assert unchanged()


def same(tensors):
    return all(np.array_equal(*pair) for pair in zip(tensors, ARRAYS, strict=True))


def test_a_failed_write_leaves_nothing_and_a_failed_read_deletes_nothing(ops, device, client, oid):
    past_each_failure(
        device, lambda: ops.tensor_to_plasma(ARRAYS, oid.binary()), lambda: not client.list()
    )
    read = past_each_failure(
        device,
        lambda: ops.plasma_to_tensors(oid.binary(), TYPES, delete=True),
        lambda: client.contains(oid),
    )
    assert same(read)
    assert not client.contains(oid)


def test_a_failed_put_adds_nothing_and_a_failed_get_consumes_nothing(device):
    area = StagingArea(TYPES, capacity=2)
    past_each_failure(device, lambda: area.put(ARRAYS), lambda: area.size() == 0)
    device.tfplasma_test_fail_after(1 << 30)
    area.put([array + 1 for array in ARRAYS])
    assert same(past_each_failure(device, area.get, lambda: area.size() == 2))
    assert area.size() == 1


def test_a_run_timeout_ends_the_wait_for_a_stuck_device(ops, device, client, oid):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        write = ops.tensor_to_plasma(ARRAYS, oid.binary())
        device.tfplasma_test_pause(True)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(write, options=tf.compat.v1.RunOptions(timeout_in_ms=500))
        eventually(lambda: not client.list())
        device.tfplasma_test_pause(False)
        session.run(write)
    assert np.array_equal(client.get(oid), np.concatenate(ARRAYS))


def test_a_list_takes_one_copy_for_its_small_tensors(ops, device, oid):
    before = device.tfplasma_test_copies()
    ops.tensor_to_plasma(ARRAYS, oid.binary())
    assert same(ops.plasma_to_tensors(oid.binary(), TYPES))
    assert device.tfplasma_test_copies() - before == 4


def test_a_barriers_handle_is_refused_and_keeps_its_rows(ops, device):
    barrier = Barrier([tf.float32], [()])
    barrier.insert_many(0, ["key"], [1.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="handle of a staging area"):
        ops.plasma_unstage(barrier.barrier_ref, [tf.float32])
    assert barrier.ready_size() == 1
