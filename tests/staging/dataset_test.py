"""Areas and barriers feed tf.data and Keras."""

import time

import keras
import numpy as np
import pytest
import tensorflow as tf

from helpers import assert_one_copy, joined_producer, python_process, report
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")

LOADER = """
    with plasma.connect().staging_area("a", producers=1).producer() as producer:
        for epoch in range(int(sys.argv[1])):
            for i in range(int(sys.argv[2])):
                producer.put({"x": np.full((32, 2048), i, np.float32), "epoch": epoch})
            producer.end_epoch()
"""


@pytest.mark.parametrize("capacity", [4 << 20])
@pytest.mark.parametrize(
    "read",
    [
        lambda dataset: list(dataset.shuffle(1000)),
        lambda dataset: list(dataset.batch(1000).unbatch()),
        lambda dataset: list(dataset.cache()),
        lambda dataset: list(dataset.map(lambda e: {"x": e["x"][:8]}).shuffle(1000)),
        list,
    ],
)
def test_holding_ten_times_the_store_never_deadlocks(read):
    with python_process(LOADER, 1, 160):
        elements = read(StagingArea(shared_name="a").dataset(timeout_ms=30_000))
    assert sorted(int(element["x"][0, 0]) for element in elements) == list(range(160))


def test_the_spec_comes_from_the_area_and_each_iterator_reads_an_epoch():
    with pytest.raises(TimeoutError, match="first element"):
        StagingArea(shared_name="a", timeout_ms=10)
    with python_process(LOADER, 3, 4):
        dataset = StagingArea(shared_name="a").dataset()
        assert dataset.element_spec == {
            "x": tf.TensorSpec([None, 2048]),
            "epoch": tf.TensorSpec([], tf.int64),
        }
        assert [int(e["epoch"]) for e in dataset] == [0] * 4
        abandoned = iter(dataset)
        assert next(abandoned)["x"][0, 0] == 0
        time.sleep(0.2)
        del abandoned
        assert [int(e["x"][0, 0]) for e in dataset] == [1, 2, 3]
        assert tf.function(lambda: dataset.reduce(np.int64(0), lambda n, e: n + e["epoch"]))() == 8
        assert not list(dataset)


def test_an_element_is_read_in_place(client):
    area = StagingArea([tf.float32], [[None]], shared_name="a")
    area.put(tf.ones(1 << 20))
    assert_one_copy(area.peek(0)[0], next(iter(area.dataset())))


def test_a_killed_producer_fails_the_dataset(client, socket):
    client.staging_area("a", producers=2)
    with joined_producer(socket, "a", 1) as victim:
        pass
    iterator = iter(StagingArea([tf.int64], shared_name="a").dataset())
    assert next(iterator) == 1
    with pytest.raises(tf.errors.AbortedError, match=f"process {victim.pid}"):
        next(iterator)


def test_a_wait_ends_with_its_iterator_or_a_run_timeout():
    iterator = iter(StagingArea([tf.int64]).dataset().prefetch(1))
    with pytest.raises(tf.errors.DeadlineExceededError):
        next(iter(StagingArea([tf.int64]).dataset(timeout_ms=10)))
    del iterator
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        area = StagingArea([tf.int64])
        reader = tf.compat.v1.data.make_initializable_iterator(area.dataset())
        session.run([reader.initializer, area.put(5)])
        assert session.run(reader.get_next()) == 5
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(reader.get_next(), options=tf.compat.v1.RunOptions(timeout_in_ms=100))


class Steps(keras.callbacks.Callback):
    def __init__(self):
        self.totals = []

    def on_epoch_end(self, epoch, logs=None):
        self.totals.append(int(self.model.optimizer.iterations))


@pytest.mark.parametrize("steps_per_epoch", [None, 5])
@pytest.mark.parametrize("kind", ["area", "barrier"])
def test_keras_fits_each_epoch_whole(kind, steps_per_epoch):
    x, y, keys = np.ones((4, 3), np.float32), np.ones((4, 1), np.float32), list("abcd")
    if kind == "area":
        queue = StagingArea([tf.float32] * 2, [[None, 3], [None, 1]], producers=1)
    else:
        queue = Barrier([tf.float32] * 2, [[3], [1]], producers=1)
    with queue.producer() as producer:
        for _ in range(3):
            for _ in range(5):
                if kind == "area":
                    producer.put([x, y])
                else:
                    producer.insert_many(0, keys, x)
                    producer.insert_many(1, keys, y)
            producer.end_epoch()
    dataset = queue.dataset() if kind == "area" else queue.dataset(4)
    model, steps = keras.Sequential([keras.Input([3]), keras.layers.Dense(1)]), Steps()
    model.compile("sgd", "mse")
    data = dataset.repeat() if steps_per_epoch else dataset
    model.fit(
        data, epochs=3, steps_per_epoch=steps_per_epoch, verbose=0, callbacks=[steps], shuffle=False
    )
    assert steps.totals == [5, 10, 15]


def test_a_barriers_dataset_can_carry_its_keys():
    barrier = Barrier(tf.string)
    barrier.insert_many(0, ["a", "b", "c"], ["A", "B", "C"])
    barrier.close()
    batches = [[t.numpy().tolist() for t in batch] for batch in barrier.dataset(2, with_keys=True)]
    assert batches == [[[-(2**63)] * 2, [b"a", b"b"], [b"A", b"B"]], [[-(2**63)], [b"c"], [b"C"]]]


def test_numpy_code_may_change_an_element_in_place(client):
    def double(x):
        x *= 2
        return x

    writer = client.staging_area("a")
    for _ in range(20):
        writer.put([np.ones((64, 1024), np.float32)])
    writer.close()
    data = StagingArea(shared_name="a").dataset()
    doubled = data.map(lambda x: tf.numpy_function(double, [x], tf.float32))
    assert [float(tf.reduce_mean(x)) for x in doubled] == [2] * 20


def test_a_steady_dataset_reads_through_a_lane(client):
    writer = client.staging_area("a", [np.int64], [[]], capacity=8)
    iterator = iter(StagingArea(shared_name="a").dataset())
    for number in range(100):
        writer.put([np.int64(number)])
        assert int(next(iterator)) == number
    assert report(client.store_socket_name)["queues"][0]["lane"]
