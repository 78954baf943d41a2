"""The GPU kernels' errors, cancellation and fallbacks. It needs --config=mock_gpus."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from gpus import CPU, GPUS

from helpers import eventually, run_python
from mock_cuda import mock
from tfplasma.tensorflow import Barrier, StagingArea

ARRAYS = [np.arange(5.0), np.arange(7.0), np.arange(100_000.0)]
TYPES = [tf.float64] * len(ARRAYS)


@pytest.fixture(autouse=True)
def on_the_gpu():
    with tf.device(GPUS[0]):
        yield


def past_each_failure(call, unchanged):
    """Fails the driver's first call, then its second and so on, until `call` succeeds."""
    for calls in itertools.count():
        mock.set(fail_after=calls)
        try:
            result = call()
        except tf.errors.InternalError as error:
            message = error.message
        else:
            assert calls >= 2
            return result
        finally:
            mock.set(fail_after=-1)
        assert "CUDA_ERROR_UNKNOWN" in message
        assert unchanged()


def same(tensors):
    return all(np.array_equal(*pair) for pair in zip(tensors, ARRAYS, strict=True))


@pytest.fixture
def tensors():
    return [tf.constant(array) for array in ARRAYS]


def test_a_list_takes_one_copy_for_its_small_tensors(ops, tensors, oid):
    with mock.counting() as counts:
        ops.tensor_to_plasma(tensors, oid.binary())
        read = ops.plasma_to_tensors(oid.binary(), TYPES)
    assert (counts["downloads"], counts["uploads"], counts["launches"]) == (2, 2, 2)
    assert same(read)


# A failure to pack or to register is no error, and has its own tests below. A large tensor is not
# packed, and a first transfer each way registers its memory.
@pytest.fixture
def large(ops, tensors, client, oid):
    ops.tensor_to_plasma(tensors, oid.binary())
    ops.plasma_to_tensors(oid.binary(), TYPES, delete=True)[2].numpy()
    eventually(lambda: not client.list())
    return tensors[2]


def test_a_failed_write_leaves_nothing_and_a_failed_read_deletes_nothing(ops, large, client, oid):
    past_each_failure(
        lambda: ops.tensor_to_plasma([large], oid.binary()), lambda: not client.list()
    )
    read = past_each_failure(
        lambda: ops.plasma_to_tensor(oid.binary(), tf.float64, delete=True),
        lambda: client.contains(oid),
    )
    assert np.array_equal(read, ARRAYS[2])
    assert not client.contains(oid)


def test_a_failed_put_adds_nothing_and_a_failed_read_consumes_nothing(large):
    area = StagingArea([tf.float64], capacity=3)
    past_each_failure(lambda: area.put([large]), lambda: area.size().numpy() == 0)
    for added in (1, 2):
        area.put([ARRAYS[2] + added])
    (first,) = past_each_failure(area.get, lambda: area.size().numpy() == 3)
    iterator = iter(area.dataset(device=GPUS[0]))
    second = past_each_failure(iterator.get_next, lambda: area.size().numpy() == 2)
    for added, got in enumerate([first, second, next(iterator)]):
        assert np.array_equal(got, ARRAYS[2] + added)


def test_a_gpu_with_no_memory_left_fails_the_read_and_keeps_the_element(client):
    client.staging_area("area").put([np.ones(40 << 20, np.uint8)])
    area = StagingArea(shared_name="area")
    iterator = iter(area.dataset(device=GPUS[0]))
    mock.set(memory=0)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="out of memory"):
        next(iterator)
    assert area.size().numpy() == 1


def test_a_run_timeout_ends_the_wait_for_a_stuck_device(ops, client, oid):
    with tf.Graph().as_default(), tf.device(GPUS[0]), tf.compat.v1.Session() as session:
        arrays = [tf.constant(array) for array in ARRAYS]
        with tf.device(CPU):
            object_id = tf.constant(oid.binary())
        write = ops.tensor_to_plasma(arrays, object_id)
        session.run(write)  # This puts the constants on the device.
        client.delete([oid])
        mock.set(paused=1)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(write, options=tf.compat.v1.RunOptions(timeout_in_ms=500))
        eventually(lambda: not client.list())
        mock.set(paused=0)
        session.run(write)
    assert np.array_equal(client.get(oid), np.concatenate(ARRAYS))


def test_a_barriers_handle_is_refused_and_keeps_its_rows(ops):
    barrier = Barrier([tf.float32], [()])
    barrier.insert_many(0, ["key"], [1.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="handle of a staging area"):
        ops.plasma_unstage(barrier.barrier_ref, [tf.float32])
    assert barrier.ready_size().numpy() == 1


# It prints each warning, and then where the tensors were.
ROUND_TRIPS = """
    import warnings, tensorflow as tf
    from tfplasma.tensorflow import StagingArea
    warnings.simplefilter("always")
    warnings.showwarning = lambda message, *_: print(message)
    area, sent = StagingArea([tf.float32] * 2), [np.float32([1, 2]), np.float32([3])]
    for _ in range(6):
        area.put(sent)
    elements = iter(area.dataset(device="/GPU:0"))
    got = [area.get(), area.get(), area.get(), next(elements), next(elements), next(elements)]
    assert all(np.array_equal(*pair) for element in got for pair in zip(element, sent))
    print(*(got[i][0].backing_device[-5:] for i in (0, -1)))
"""


def test_a_gpu_that_can_neither_pack_nor_register_works_with_a_warning_for_each(monkeypatch):
    monkeypatch.setenv("MOCK_CUDA_REFUSE_LAUNCHES", "1")
    monkeypatch.setenv("MOCK_CUDA_REFUSE_REGISTRATIONS", "1")
    *warnings, devices = run_python(ROUND_TRIPS).splitlines()
    causes = sorted(warning.split(": ")[-3] for warning in warnings)
    assert (causes, devices) == (["cuLaunchKernel", "cuMemHostRegister"], "GPU:0 GPU:0")


def test_with_the_kernels_off_tensorflow_does_the_copies(monkeypatch):
    monkeypatch.setenv("TFPLASMA_GPU_KERNELS", "Off")
    assert run_python(ROUND_TRIPS) == "CPU:0 GPU:0"
