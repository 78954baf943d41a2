"""Where ops run and tensors lie, in each way to run TensorFlow. It needs --config=mock_gpus."""

import contextlib
import re

import numpy as np
import pytest
import tensorflow as tf
from gpus import CPU, GPUS

import tfplasma as plasma
from mock_cuda import mock
from tfplasma.tensorflow import Barrier, MapStagingArea, StagingArea, latest, publish

GPU = GPUS[-1]  # With two, it is not the one that TensorFlow prefers.
VALUES = np.arange(50_000, dtype=np.float32)


class Eager:
    """`run` calls a function that adds ops, and returns its tensors' values and devices."""

    def run(self, build):
        tensors = tf.nest.flatten(self.call(build))
        tensors = [tensor for tensor in tensors if tensor is not None]
        return [t.numpy() for t in tensors], [t.backing_device[-len(GPU) :] for t in tensors]

    def call(self, build):
        return build()

    def read(self, dataset):
        return self.run(lambda: next(iter(dataset())))


class Function(Eager):
    def call(self, build):
        def without_operations():
            return [part for part in tf.nest.flatten(build()) if tf.is_tensor(part)]

        return tf.function(without_operations, autograph=False)()


class Graph:
    def __init__(self, session):
        self.session = session

    def run(self, build):
        parts, metadata = tf.nest.flatten(build()), tf.compat.v1.RunMetadata()
        options = tf.compat.v1.RunOptions(output_partition_graphs=True)
        values = self.session.run(parts, options=options, run_metadata=metadata)
        nodes = [node for graph in metadata.partition_graphs for node in graph.node]
        # A take runs under its name with a suffix, which tells it how to treat a timeout.
        placed = {re.sub(r"/_role_\d$", "", node.name): node.device for node in nodes}
        tensors = [(v, p) for v, p in zip(values, parts, strict=True) if tf.is_tensor(p)]
        return [v for v, _ in tensors], [placed[p.op.name][-len(GPU) :] for _, p in tensors]

    def read(self, dataset):
        iterator = tf.compat.v1.data.make_initializable_iterator(dataset())
        self.session.run(iterator.initializer)
        return self.run(iterator.get_next)


@pytest.fixture(params=["strict", "soft"])
def soft(request):
    tf.config.set_soft_device_placement(request.param == "soft")
    return request.param == "soft"


@pytest.fixture(params=["eager", "function", "graph"])
def mode(request, soft):
    if request.param != "graph":
        yield Eager() if request.param == "eager" else Function()
        return
    config = tf.compat.v1.ConfigProto(allow_soft_placement=soft)
    config.graph_options.rewrite_options.disable_model_pruning = True  # It keeps fetched names.
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        yield Graph(session)


@pytest.fixture(params=[None, GPU, CPU])
def home(request):
    """The device in whose scope a queue is made."""
    return request.param


def scope(device):
    return tf.device(device) if device else contextlib.nullcontext()


def under(device, build):
    def build_there():
        with scope(device):
            return build()

    return build_there


def area_on(device, *dtypes, name="area"):
    with scope(device):
        return StagingArea(list(dtypes or [tf.float32]), shared_name=name)


def fill(client, count):
    outside = client.staging_area("area")
    for i in range(count):
        outside.put([VALUES + i])
    return outside


def test_reads_stay_on_the_areas_device_beside_every_other_op(mode, home, client):
    fill(client, 1)
    area = area_on(home)
    if isinstance(mode, Graph):  # An op that is never run still takes part in placement.
        area.close(), area.clear(), area.delete(), area.end_epoch(), area.dataset()
    for read in (lambda: area.peek(0), area.get):
        with mock.counting() as counts:
            (got,), devices = mode.run(read)
        assert np.array_equal(got, VALUES)
        assert devices == [home or GPUS[0]]
        assert counts["copies_from_registered"] == counts["uploads"] == (home != CPU)


@pytest.mark.parametrize("caller", [None, GPUS[0]])
def test_control_ops_run_and_move_nothing_to_or_from_a_gpu(mode, home, caller, client):
    outside, area = fill(client, 2), area_on(home)
    with mock.counting() as counts:
        assert mode.run(under(caller, area.size))[0] == [2]
        mode.run(under(caller, area.clear))
        assert outside.size() == 0
        mode.run(under(caller, area.end_epoch))
        mode.run(under(caller, area.close))
        with pytest.raises(plasma.QueueClosed):
            outside.put([VALUES])
        mode.run(under(caller, area.delete))
    assert (counts["uploads"], counts["downloads"]) == (0, 0)


@pytest.mark.parametrize("name", ["area", None])
def test_a_producer_in_a_gpus_scope_writes_numbers_and_strings(mode, home, name):
    area = area_on(home, tf.float32, tf.string, tf.int32, name=name)
    with tf.device(GPU), area.producer() as producer:
        mode.run(under(GPU, lambda: producer.put([VALUES, b"text", 7])))
    (numbers, text, seven), devices = mode.run(under(GPU, area.get))
    assert (numbers.tolist(), text, seven, devices[0]) == (VALUES.tolist(), b"text", 7, GPU)


def test_a_map_and_a_latest_value_work_in_any_scope(mode, home):
    with scope(home):
        area = MapStagingArea([tf.float32, tf.string], shared_name="map")
    mode.run(under(GPU, lambda: area.put(3, [VALUES, b"text"], [0, 1])))
    (key, numbers, text), _ = mode.run(under(home, area.get))
    assert (key, numbers.tolist(), text) == (3, VALUES.tolist(), b"text")
    assert mode.run(under(home, lambda: publish("w", VALUES)))[0] == [1]
    (version, numbers), _ = mode.run(under(home, lambda: latest("w", tf.float32)))
    assert (version, numbers.tolist()) == (1, VALUES.tolist())


def test_a_producer_reports_its_failure(mode, home, client):
    with pytest.raises(KeyError), area_on(home).producer():
        raise KeyError("lost")
    with pytest.raises(plasma.ProducerFailed, match="lost"):
        client.staging_area("area").get(timeout_ms=0)


def test_a_put_downloads_its_values_and_nothing_else(mode, client):
    fill(client, 1)
    area, copy = area_on(GPU), area_on(GPU, name="copy")
    with mock.counting() as counts:
        mode.run(lambda: copy.put(area.get()))
    assert (counts["uploads"], counts["downloads"], counts["copies_from_registered"]) == (1, 1, 2)
    assert np.array_equal(client.staging_area("copy").get()[0], VALUES)


@pytest.mark.parametrize("caller", [None, GPU])
@pytest.mark.parametrize("device", [None, GPU])
def test_a_dataset_delivers_where_it_is_asked_to(mode, home, caller, device, client):
    fill(client, 1)
    area = area_on(home)
    with mock.counting() as counts:
        (got,), devices = mode.read(under(caller, lambda: area.dataset(device=device)))
    assert np.array_equal(got, VALUES)
    assert devices == [device or CPU]
    assert counts["copies_from_registered"] == counts["uploads"] == (device is not None)


def test_a_private_areas_dataset_finds_it(mode, home):
    area = area_on(home, name=None)
    mode.run(lambda: area.put([VALUES]))
    (got,), devices = mode.read(lambda: area.dataset(device=GPU))
    assert (got.tolist(), devices) == (VALUES.tolist(), [GPU])


def test_a_barrier_works_in_any_scope(mode, home):
    with scope(home):
        barrier = Barrier([tf.float32], shared_name="barrier")
    with tf.device(GPU), barrier.producer() as producer:
        mode.run(under(GPU, lambda: producer.insert_many(0, ["a", "b"], [1.0, 2.0])))
    assert mode.run(under(GPU, barrier.ready_size))[0] == [2]
    (_, keys, values), _ = mode.run(under(GPU, lambda: barrier.take_many(1)))
    assert (keys.tolist(), values.tolist()) == ([b"a"], [1])
    mode.run(under(GPU, barrier.close))
    (values,), devices = mode.read(lambda: barrier.dataset(device=GPU))
    assert (values.tolist(), devices) == ([2], [GPU])


@pytest.mark.parametrize("device", GPUS)
def test_objects_go_to_and_from_the_scopes_gpu(ops, mode, device, client, oid):
    source = client.put(VALUES)

    def build():
        with tf.device(CPU):
            first, second = tf.constant(source.binary()), tf.constant(oid.binary())
        with tf.device(device):
            tensor = ops.plasma_to_tensor(first, tf.float32)
            return tensor, ops.tensor_to_plasma([tensor], second)

    # A function's results go to the device on which it is called.
    with mock.counting() as counts, tf.device(device):
        _, devices = mode.run(build)
    assert (devices, counts["copies_from_registered"]) == ([device], 2)
    assert np.array_equal(client.get(oid), VALUES)
