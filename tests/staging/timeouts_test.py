"""A session's run that times out delivers what it took, leaves it, or says that it is consumed."""

import contextlib
import random
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")
v1 = tf.compat.v1
SOON = v1.RunOptions(timeout_in_ms=200)
COUNT = 500


def area_named(name):
    return StagingArea([tf.int64], [[]], shared_name=name)


def time_out(session, fetches):
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(fetches, options=SOON)


@pytest.mark.parametrize("kind", ["area", "barrier"])
def test_polling_with_a_short_timeout_gets_every_element(session, client, kind):
    if kind == "area":
        take, queue = area_named("q").get()[0], client.staging_area("q")
    else:
        take = Barrier([tf.int64], [[]], shared_name="q").take_many(1)[2][0][0]
        queue = client.barrier("q", [np.int64])

    def produce():
        pauses = random.Random(0)
        for number in range(COUNT):
            time.sleep(pauses.random() * 0.004)
            queue.put([number]) if kind == "area" else queue.insert_many(0, [str(number)], [number])
        queue.close()

    doubled, got, timeouts = take * 2, [], 0
    (producer := threading.Thread(target=produce)).start()
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while True:
            try:
                got.append(session.run(doubled, options=v1.RunOptions(timeout_in_ms=2)))
            except tf.errors.DeadlineExceededError:
                timeouts += 1
    producer.join()
    assert got == list(range(0, 2 * COUNT, 2))
    assert timeouts > 0


def test_a_take_is_undone_when_another_of_its_step_times_out(session, client):
    total = area_named("a").get()[0] + area_named("b").get()[0]
    for number in (1, 2):
        client.staging_area("a").put([number])
    time_out(session, total)
    client.staging_area("b").put([10])
    assert session.run(total) == 11
    assert client.staging_area("a").get(timeout_ms=0) == [2]


def test_a_read_that_deletes_is_undone_too(session, client, ops, oid):
    client.put(np.array(7), oid)
    read = ops.plasma_to_tensors(oid.binary(), [tf.int64], delete=True)[0]
    time_out(session, [read, area_named("empty").get()])
    assert session.run(read, options=v1.RunOptions(timeout_in_ms=30_000)) == 7
    assert not client.contains(oid)


def test_a_step_that_has_used_its_element_says_so(session, client):
    total = v1.Variable(np.int64(0))
    add = total.assign_add(area_named("a").get()[0])
    session.run(total.initializer)
    client.staging_area("a").put([5])
    with pytest.warns(plasma.StreamWarning, match="consumed"):
        time_out(session, [add, area_named("empty").get()])
    assert (session.run(total), client.staging_area("a").size()) == (5, 0)


def test_a_step_that_has_put_says_so(session, client):
    with pytest.warns(plasma.StreamWarning, match="would repeat them"):
        time_out(session, [area_named("a").put([5]), area_named("empty").get()])
    assert client.staging_area("a").size() == 1
