"""No call sees what an earlier one left, and the client outlives its executor and its worker."""

import time

import numpy as np
import portpicker
import tensorflow as tf
import tensorflow_federated as tff
import workers
from tfplasma_worker import connect

in_tensorflow = tff.tensorflow.computation
add_one = in_tensorflow(lambda x: x + 1, np.int32)
total = in_tensorflow(lambda d: d.reduce(0.0, tf.add), tff.SequenceType(np.float32))


def test_a_table_made_of_the_argument_is_made_again(agree):
    @in_tensorflow(tff.TensorType(np.str_, [2]))
    def position_of_a(words):
        entries = tf.lookup.KeyValueTensorInitializer(words, np.int64([0, 1]))
        return tf.lookup.StaticHashTable(entries, -1).lookup(tf.constant("a"))

    assert [agree(position_of_a, words) for words in (["a", "b"], ["b", "a"])] == [0, 1]


def test_a_mutable_table_starts_empty(agree):
    @in_tensorflow(np.int64)
    def insert(key):
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
        with tf.control_dependencies([table.insert(key, key)]):
            return table.size()

    assert [agree(insert, key) for key in range(3)] == [1, 1, 1]


def test_seeded_draws_repeat_and_others_do_not(ours):
    seeded = in_tensorflow(lambda: tf.random.uniform([], seed=1))
    unseeded = in_tensorflow(lambda: tf.random.uniform([], dtype=tf.float64))
    noise = tf.data.Dataset.range(3).map(lambda _: tf.random.uniform([], seed=1))
    shuffled = tf.data.Dataset.range(99, output_type=tf.float32).shuffle(99, seed=1).take(5)
    for call, distinct in [
        ((seeded,), 1),
        ((total, noise), 1),
        ((total, shuffled), 1),
        ((unseeded,), 4),
    ]:
        assert len({ours.run(*call) for _ in range(4)}) == distinct


def test_the_client_starts_again_after_its_executor_is_reclaimed():
    with workers.start(workers.OURS, "--idle-timeout=500ms") as worker:
        assert worker.run(add_one, 1) == 2
        time.sleep(1)
        assert worker.run(add_one, 2) == 3


def test_the_client_goes_on_with_a_restarted_worker():
    port = portpicker.pick_unused_port()
    with workers.start(workers.OURS, port=port) as first:
        assert first.run(add_one, 1) == 2
    with workers.start(workers.OURS, port=port):
        assert first.run(add_one, 2) == 3


def test_connecting_to_nothing_says_so():
    workers.require_loopback_alone()
    with np.testing.assert_raises_regex(ConnectionError, "no worker answered"):
        connect(f"127.0.0.1:{portpicker.pick_unused_port()}", timeout=0.2)
