"""Datasets that deliver on a GPU. It needs --config=mock_gpus."""

import collections
import concurrent.futures
import ctypes
import itertools

import numpy as np
import pytest
import tensorflow as tf
from gpus import GPUS

import tfplasma as plasma
from helpers import NUMPY_DTYPES, assert_same, sample
from mock_cuda import STALLS, mock
from tfplasma import _native
from tfplasma.tensorflow import Barrier, StagingArea

GPU = GPUS[-1]
Pair = collections.namedtuple("Pair", ["y", "x"])


# With a store for each test, the memory of an earlier one could be unregistered during a later one.
@pytest.fixture(scope="module")
def store():
    with plasma.start_plasma_store(64 << 20) as socket_and_process:
        yield socket_and_process


@pytest.fixture(autouse=True)
def new_area(client):
    client.staging_area("area").delete()


def batch(i, rows=300):
    return np.full((rows, 1000), i, np.float32), np.full(rows, i), np.full(rows, i, np.float16)


def closed_area(client, elements, **arguments):
    outside = client.staging_area("area")
    for element in elements:
        outside.put(element)
    outside.close()
    return StagingArea(shared_name="area", **arguments)


def step(element):
    """Enqueues work on the compute stream, which the mock holds back while it is `computing`."""
    with tf.device(GPU):
        return [tf.raw_ops.DeepCopy(x=element[0]), *element[1:]]


def assert_arrived(tensors, arrays):
    tf.nest.assert_same_structure(tensors, arrays, check_types=False)
    for tensor, array in zip(tf.nest.flatten(tensors), tf.nest.flatten(arrays), strict=True):
        assert_same(np.asarray(tensor.numpy()), array)
        assert tensor.dtype == tf.string or tensor.backing_device.endswith(GPU)


def assert_steady(counts, steps):
    assert {name: counts[name] for name in STALLS if counts[name]} == {}
    assert counts["downloads"] == 0
    assert counts["copies_from_registered"] == counts["uploads"]
    assert counts["uploads_bytes"] >= steps * sum(array.nbytes for array in batch(0))


@pytest.mark.parametrize("wrap", [lambda call: call, tf.function], ids=["eager", "function"])
def test_a_staging_area_reaches_a_steady_state(client, wrap):
    outside = client.staging_area("area")
    outside.put(batch(0))
    iterator = iter(StagingArea(shared_name="area").dataset(device=GPU))
    train, numbers = wrap(lambda: step(next(iterator))), itertools.count(1)

    def run(steps):
        for _ in range(steps):
            outside.put(batch(next(numbers)))
            with tf.device(GPU):  # Or a function would move its results to the first GPU.
                result = train()
        return result

    run(5)
    with mock.counting() as counts:
        last = run(100)  # That is twice the store's capacity.
    assert_steady(counts, 100)
    assert_arrived(last, list(batch(104)))


def test_a_loader_reaches_a_steady_state_and_keeps_it_across_epochs():
    with plasma.Loader([batch(i) for i in range(4)], workers=1) as loader:
        dataset = loader.dataset(device=GPU)
        assert int(dataset.cardinality()) == 4

        def run(epochs):
            for _ in range(epochs):
                results = [step(element) for element in dataset]
            return results

        run(5)
        with mock.counting() as counts:
            results = run(10)
    assert_steady(counts, 40)
    assert_arrived(results, [list(batch(i)) for i in range(4)])


def test_the_ops_and_the_python_client_share_their_page_locks(client):
    with plasma.Loader([batch(i) for i in range(2)], workers=1) as loader:
        assert len(list(loader.dataset(device=GPU))) == 2
        ops_registrations, there = mock.count("registrations"), step([tf.constant(batch(0)[0])])[0]
        images = next(iter(loader))[0]
        copy = _address_of(there), images.ctypes.data, images.nbytes
        feed = _native.GpuFeed(len(GPUS) - 1)
        with mock.counting() as counts:
            feed.wait(feed.start(feed.stream(), images.base, [copy], there))
        assert counts["copies_from_registered"] > 0
        assert counts["registrations"] == 0
    assert mock.count("unregistrations") >= ops_registrations > 0


def _address_of(tensor):
    address_in = ctypes.pythonapi.PyCapsule_GetPointer
    address_in.restype, address_in.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    capsule = tf.experimental.dlpack.to_dlpack(tensor)
    return ctypes.c_uint64.from_address(address_in(capsule, b"dltensor")).value


@pytest.mark.parametrize("prefetch", [False, True])
def test_an_upload_finishes_while_the_step_before_it_is_running(client, prefetch):
    outside = client.staging_area("area")
    outside.put(batch(0))
    dataset = StagingArea(shared_name="area").dataset(device=GPU)
    iterator = iter(dataset.prefetch(1) if prefetch else dataset)
    element = next(iterator)
    mock.set(computing=1)
    first = step(element)
    outside.put(batch(1))
    second = next(iterator)  # It returns only once the bytes are on the GPU.
    mock.set(computing=0)
    outside.close()
    assert_arrived([first, list(second)], [list(batch(0)), list(batch(1))])


def test_an_upload_never_overwrites_memory_that_a_running_step_reads(client):
    iterator = iter(closed_area(client, map(batch, range(6))).dataset(device=GPU))
    first = step(next(iterator))
    first[0].numpy()  # The first step is over before the second is held back.
    mock.set(computing=1)
    second = step(next(iterator))  # Its input is freed at once, so its memory is handed out again.
    third = next(iterator)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        rest = threads.submit(list, iterator)
        assert not concurrent.futures.wait([rest], timeout=0.2).done
        mock.set(computing=0)
    elements = [first, second, third, *rest.result()]
    assert_arrived(list(map(list, elements)), [list(batch(i)) for i in range(6)])


def test_an_iterator_that_is_dropped_has_read_nothing_ahead(client):
    area = closed_area(client, map(batch, range(3)))
    for i in range(3):
        assert_arrived(next(iter(area.dataset(device=GPU))), batch(i))


def test_sizes_may_vary(client):
    batches = [batch(i, rows) for i, rows in enumerate([5, 300, 0, 7, 400, 1])]
    assert_arrived(list(closed_area(client, batches).dataset(device=GPU)), batches)


def test_every_dtype_arrives(client):
    element = tuple(sample(dtype) for dtype in [*NUMPY_DTYPES, object])
    assert_arrived(list(closed_area(client, [element] * 3).dataset(device=GPU)), [element] * 3)


ONE, TWO = np.float32([1]), np.int64([2, 2])


@pytest.mark.parametrize(
    ("element", "is_direct"),
    [
        ({"b": ONE, "a": TWO}, True),
        (({"b": ONE, "a": TWO}, Pair(TWO, ONE)), True),
        (({"a": ONE, "a b": TWO}, ONE), False),
    ],
)
def test_nested_elements_arrive(client, element, is_direct):
    dataset = closed_area(client, [element] * 2).dataset(device=GPU)
    with mock.counting() as counts:
        elements = list(dataset)
    assert_arrived(elements, [element] * 2)
    assert (counts["copies_from_registered"] > 0) == is_direct


def test_a_ragged_tensor_arrives_through_tensorflows_copy(client):
    tf.config.set_soft_device_placement(True)
    with tf.device("/CPU:0"):
        ragged = tf.ragged.constant([[1.0], [], [2.0, 3.0]])
    ((got, dense),) = closed_area(client, [(ragged, ONE)]).dataset(device=GPU)
    assert_arrived(dense, ONE)
    assert (got.values.numpy().tolist(), got.row_splits.numpy().tolist()) == (
        [1, 2, 3],
        [0, 1, 1, 3],
    )


def test_a_barriers_rows_are_joined_on_the_device():
    barrier, rows = Barrier([tf.float32], [(1000,)]), batch(0, 6)[0] + np.float32(range(6))[:, None]
    for i in range(0, 6, 2):
        barrier.insert_many(0, [str(i), str(i + 1)], rows[i : i + 2])
    barrier.close()
    (_, keys, first), (indices, _, second) = barrier.dataset(5, with_keys=True, device=GPU)
    assert_arrived([first, second], [rows[:5], rows[5:]])
    assert (keys.numpy().tolist()[-1], indices.numpy().tolist()) == (b"4", [2 - 2**63])


def test_a_loader_with_no_workers_delivers_through_tensorflows_copy():
    with plasma.Loader([batch(i) for i in range(3)], workers=0) as loader:
        assert_arrived(list(loader.dataset(device=GPU)), [batch(i) for i in range(3)])


def test_a_map_that_follows_gets_tensors_that_the_host_can_read(client):
    dataset = closed_area(client, [batch(3)]).dataset(device=GPU)
    assert [int(total) for total in dataset.map(lambda x, y, z: tf.reduce_sum(y))] == [900]


@pytest.mark.parametrize(
    "spelling", ["gpu:{}", "/GPU:{}", "/job:localhost/replica:0/task:0/device:GPU:{}"]
)
def test_a_device_may_be_spelled_in_any_of_tensorflows_ways(client, spelling):
    name = spelling.format(len(GPUS) - 1)
    area = closed_area(client, [batch(0)] * 3)
    for device in (name, tf.DeviceSpec.from_string(name), tf.config.list_logical_devices()[-1]):
        with mock.counting() as counts:
            element = next(iter(area.dataset(device=device)))
        assert_arrived(element, batch(0))
        assert counts["copies_from_registered"] > 0


@pytest.mark.parametrize("device", ["cuda:0", 0])
def test_what_is_no_device_is_refused(device):
    with pytest.raises(ValueError, match="device must be a name such as '/GPU:0'"):
        StagingArea([tf.float32]).dataset(device=device)


def test_keras_trains_with_no_copy_of_a_batch_but_its_upload():
    import keras

    tf.config.set_soft_device_placement(True)
    mock.set(skip_other_kernels=1)  # So the weights and the loss mean nothing.
    model = keras.Sequential([keras.Input([1000]), keras.layers.PReLU()])
    model.compile("sgd", "mse", jit_compile=False)
    images = batch(0)[0]
    with plasma.Loader([(images, images)] * 4, workers=1) as loader:
        dataset = loader.dataset(device=GPUS[0])
        model.fit(dataset, epochs=2, shuffle=False, verbose=0)
        with mock.counting() as counts:
            model.fit(dataset, epochs=3, shuffle=False, verbose=0)
    assert counts["copies_from_registered"] >= 12 * 2
    assert counts["uploads_bytes"] // images.nbytes == 12 * 2
    assert counts["downloads_bytes"] < images.nbytes
