"""The GPU kernels, on each GPU: the machine's, or with --config=mock_gpus the mock driver's."""

import os

import numpy as np
import pytest
import tensorflow as tf
from gpus import GPUS

import tfplasma as plasma
from helpers import NUMPY_DTYPES, assert_same, churn, eventually, ref_counts, sample
from mock_cuda import IS_MOCK
from tfplasma.tensorflow import StagingArea


@pytest.fixture(params=GPUS or [None], autouse=True)
def device(ops, request):
    if request.param is None:
        assert not os.path.exists("/dev/nvidiactl"), "there is a GPU, but TensorFlow sees none"
        pytest.skip("needs a GPU")
    with tf.device(request.param):
        yield request.param


def mixed(size=5):
    numbers = [sample(dtype, (size,)) for dtype in ["float32", "int32", "uint8", "complex128"]]
    return [numbers[0], sample(object), *numbers[1:], np.zeros((0, 3), np.float16)]


def read(ops, object_id, arrays, **attributes):
    dtypes = [tf.as_dtype(array.dtype) for array in arrays]
    return ops.plasma_to_tensors(object_id.binary(), dtypes, **attributes)


def assert_all_same(tensors, arrays):
    for tensor, array in zip(tensors, arrays, strict=True):
        assert_same(np.asarray(tensor.numpy()), array)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_each_dtype_goes_both_ways(ops, client, oid, dtype):
    arrays = [sample(dtype, (n,)) for n in (3, 1, 0, 70_001, 5)]
    ops.tensor_to_plasma(arrays, oid.binary())
    assert_same(client.get(oid), np.concatenate(arrays))
    assert_all_same(read(ops, oid, arrays), arrays)
    assert_all_same([ops.plasma_to_tensor(oid.binary(), dtype)], [np.concatenate(arrays)])


@pytest.mark.parametrize("size", [5, 2_000_000])
def test_a_mixed_list_goes_both_ways_and_is_then_released(ops, client, oid, size):
    arrays = mixed(size)
    ops.tensor_to_plasma(arrays, oid.binary())
    tensors = read(ops, oid, arrays)
    assert_all_same(tensors, arrays)
    eventually(lambda: ref_counts(client) == {0})


def test_only_int32_and_strings_stay_on_the_host(ops, client, device):
    for dtype, holds in [(np.float32, 0), (np.int32, 1)]:
        object_id = client.put(np.ones(100, dtype))
        tensor = ops.plasma_to_tensor(object_id.binary(), dtype)
        assert tensor.numpy().sum() == 100
        assert tensor.backing_device.endswith("CPU:0" if holds else device)
        eventually(lambda: client.list()[object_id]["ref_count"] == holds)  # noqa: B023


def test_a_thousand_small_tensors(ops, oid):
    arrays = [np.full(1024, i, np.float32) for i in range(1000)]
    ops.tensor_to_plasma(arrays, oid.binary())
    assert_all_same(read(ops, oid, arrays), arrays)


def copy_often(x):
    for _ in range(20):
        x = tf.raw_ops.DeepCopy(x=x)
    return x


def multiply_often(x):
    if IS_MOCK:
        pytest.skip("needs a GPU that computes")
    for _ in range(20):
        x = tf.matmul(x, tf.eye(512))
    return x


@pytest.mark.parametrize("compute", [copy_often, multiply_often])
def test_transfers_are_ordered_with_computation(ops, client, compute):
    @tf.function
    def step(source, target):
        (x,) = ops.plasma_to_tensors(source, [tf.float32], delete=True, timeout_ms=0)
        ops.tensor_to_plasma([compute(x)], target)

    for i in range(20):
        source, target = (
            client.put(np.full((512, 512), i, np.float32)),
            plasma.ObjectID.from_random(),
        )
        step(tf.constant(source.binary()), tf.constant(target.binary()))
        assert set(client.get(target)) == {i}
        if i % 5 == 0:
            churn(client)


def test_a_dataset_is_ordered_with_computation(client, device):
    outside = client.staging_area("area", capacity=30)
    for i in range(30):
        outside.put([np.full((512, 512), i, np.float32)])
    outside.close()
    results = [copy_often(x) for x in StagingArea(shared_name="area").dataset(device=device)]
    assert [set(x.numpy().flat) for x in results] == [{i} for i in range(30)]


def test_a_staging_area(client):
    arrays = mixed()
    area = StagingArea([tf.as_dtype(array.dtype) for array in arrays], shared_name="area")
    with area.producer() as producer:
        producer.put(arrays)
        producer.put(mixed(300_000))
    assert area.size().numpy() == 2
    assert_all_same(area.peek(1), mixed(300_000))
    assert_all_same(area.get(timeout_ms=0), arrays)
    for got, want in zip(client.staging_area("area").get(), mixed(300_000), strict=True):
        assert got.tolist() == want.tolist()


def test_a_session_keeps_a_staging_area_on_the_device(device):
    with tf.Graph().as_default(), tf.device(device), tf.compat.v1.Session() as session:
        area = StagingArea([tf.float32])
        put, (got,) = area.put([tf.constant([0.0, 2.0, 4.0])]), area.get()
        session.run(put)
        assert session.run(area.size()) == 1
        assert session.run(copy_often(got)).tolist() == [0, 2, 4]
        session.run(area.close())
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(got)
