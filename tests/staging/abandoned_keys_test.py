"""TensorFlow's side of taking what is ready, removing keys and letting them expire."""

import pickle

import pytest
import tensorflow as tf

from helpers import eventually
from tfplasma.tensorflow import Barrier

pytestmark = pytest.mark.usefixtures("default_store")


def remove_and_take(barrier, ordered=lambda *_: tf.control_dependencies([])):
    with (
        ordered(barrier.insert_many(0, list("abcd"), [1, 2, 3, 4])),
        ordered(barrier.insert_many(1, list("abc"), [5, 6, 7])),
        ordered(removed := barrier.remove(["b", "d", "z"])),
    ):
        taken = barrier.take_up_to(10)
    return removed, taken.keys, taken.values[1]


@pytest.mark.parametrize("mode", ["eager", "function", "session"])
def test_remove_and_take_up_to(mode):
    if mode == "session":
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            barrier = Barrier([tf.int32] * 2)
            results = remove_and_take(barrier, lambda op: tf.control_dependencies([op]))
            assert [result.shape.as_list() for result in results] == [[], [None], [None]]
            results = session.run(results)
    else:
        run = tf.function(remove_and_take) if mode == "function" else remove_and_take
        results = [result.numpy() for result in run(Barrier([tf.int32] * 2, shared_name="b"))]
    assert [result.tolist() for result in results] == [2, [b"a", b"c"], [5, 7]]


def test_bad_calls_name_their_cause():
    barrier = Barrier([tf.int32])
    with pytest.raises(tf.errors.InvalidArgumentError, match="keys must be a vector"):
        barrier.remove("a")
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least one"):
        barrier.take_up_to(0)
    with pytest.raises(tf.errors.DeadlineExceededError):
        barrier.take_up_to(1, timeout_ms=10)
    with pytest.raises(ValueError, match="expiry_ms cannot be -1"):
        Barrier([tf.int32], expiry_ms=-1)


def test_a_barrier_is_never_made_anew_without_its_expiry():
    barrier = Barrier([tf.int32] * 2, shared_name="b", expiry_ms=50)
    pickled = pickle.dumps(barrier)
    barrier.delete()
    with pytest.raises(tf.errors.NotFoundError, match="was deleted"):
        barrier.insert_many(0, ["a"], [1])
    reopened = pickle.loads(pickled)
    reopened.insert_many(0, ["a"], [1])
    eventually(lambda: reopened.incomplete_size() == 0)
