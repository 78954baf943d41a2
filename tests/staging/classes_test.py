"""StagingArea and Barrier replace TensorFlow's, in each of its modes, without their defects."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from helpers import eventually, run_python
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")
v1 = tf.compat.v1
SOON = v1.RunOptions(timeout_in_ms=300)


@pytest.fixture
def session():
    config = v1.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)
    with tf.Graph().as_default(), v1.Session(config=config) as opened:
        yield opened


@pytest.fixture
def pool():
    with ThreadPoolExecutor(200) as threads:
        yield threads


def is_blocked(future):
    time.sleep(0.2)
    return not future.done()


def test_mistakes_when_building_have_tensorflows_phrases(session):
    plain, named = StagingArea([tf.float32], [[2]]), StagingArea([tf.float32], names=["x"])
    x = tf.zeros(2)
    for phrase, build in {
        "Datatypes do not match": lambda: plain.put(tf.zeros(2, tf.int32)),
        "Unexpected number of inputs": lambda: plain.put([x, x]),
        "are incompatible": lambda: plain.put(tf.zeros(3)),
        "must have names to enqueue a dictionary": lambda: plain.put({"x": x}),
        "must enqueue a dictionary": lambda: named.put([x]),
        "do not match names": lambda: named.put({"y": x}),
        "less than minimum 0": lambda: StagingArea([tf.float32], capacity=-1),
        "must be fully defined": lambda: Barrier(tf.float32, [[None]]),
        r"received shape '\(0,\)' at index 1": lambda: Barrier([tf.float32] * 2, ((1,), (0,))),
        "must be >= 0": lambda: Barrier(tf.float32).take_many(-1),
        "incompatible": lambda: Barrier(tf.float32).insert_many(0, ["a"], x),
    }.items():
        with pytest.raises(ValueError, match=phrase):
            build()


def test_static_shapes_and_the_barriers_node(session):
    assert StagingArea([tf.int32], [[None, 2]], ["x"]).get()["x"].shape.as_list() == [None, 2]
    barrier = Barrier((tf.float32, tf.string), ((1, 2), (8,)), shared_name="B", name="B")
    node = barrier.barrier_ref.op
    assert (node.name, barrier.name, node.get_attr("capacity"), node.get_attr("container")) == (
        "B",
        "B",
        -1,
        b"",
    )
    assert (node.get_attr("shared_name"), node.get_attr("component_types")) == (
        b"B",
        [tf.float32, tf.string],
    )
    assert [tf.TensorShape(shape) for shape in node.get_attr("shapes")] == [[1, 2], [8]]
    indices, keys, values = barrier.take_many(3)
    assert [t.shape.as_list() for t in [indices, keys, *values]] == [[3], [3], [3, 1, 2], [3, 8]]
    assert barrier.take_many(3, True).keys.shape.as_list() == [None]
    assert barrier.ready_size().shape == []

    session.run(barrier.barrier_ref)
    for phrase, arguments in [("types", [tf.float32]), ("shapes", [(tf.float32, tf.string)])]:
        with pytest.raises(
            tf.errors.InvalidArgumentError, match=f"has component {phrase}.*but requested"
        ):
            session.run(Barrier(*arguments, shared_name="B").barrier_ref)


def test_a_put_sits_with_the_area_and_a_result_with_its_caller(session):
    with tf.device("/cpu:0"):
        area = StagingArea([tf.float32])
    with tf.device("/gpu:0"):
        assert (area.put(tf.zeros(1)).device, area.get()[0].device) == (
            "/device:CPU:0",
            "/device:GPU:0",
        )


def test_a_memory_limit_blocks_the_third_put(session, pool):
    area = StagingArea([tf.uint8], shapes=[[]], memory_limit=512 << 10)
    fed = v1.placeholder(tf.uint8)
    put, get = area.put([fed]), area.get()
    puts = [pool.submit(session.run, put, {fed: np.zeros(200 << 10)}) for _ in range(3)]
    eventually(lambda: sum(future.done() for future in puts) >= 2)
    assert is_blocked(min(puts, key=lambda future: future.done()))
    assert session.run(get)[0].shape == (200 << 10,)
    assert [future.result() for future in puts] == [None] * 3
    with pytest.raises(tf.errors.ResourceExhaustedError, match="tensors with combined size of"):
        session.run(put, {fed: np.zeros(513 << 10)})


def test_bad_feeds_leave_the_contents_intact(session):
    area, barrier = StagingArea([tf.int32], [[2, 3]]), Barrier(tf.int32)
    fed, keys = v1.placeholder(tf.int32), v1.placeholder(tf.string)
    session.run([area.put(tf.zeros([2, 3], tf.int32)), barrier.insert_many(0, ["a"], [1])])
    for op, value, phrase in [
        (area.put(fed), [0] * 5, "incompatible"),
        (area.peek(fed), -1, "cannot be -1"),
        (area.peek(fed), [0], "index must be scalar"),
        (barrier.take_many(fed), -1, "cannot be -1"),
        (barrier.take_many(fed), [1], "num_elements must be a scalar"),
        (barrier.insert_many(0, keys, fed), [1], "one row for each of 2 keys"),
        (barrier.insert_many(0, keys, fed), [[1], [1]], "Shape mismatch in tuple component 0"),
        (barrier.insert_many(0, keys, fed), [[], []], "Tensors with no elements are not supported"),
        (barrier.insert_many(1, keys, fed), [1, 1], "The component ID is out of range"),
        (barrier.insert_many(0, keys, tf.zeros(2)), 0, "Signature mismatch"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
            session.run(op, {fed: value, keys: ["b", "c"]})
    assert session.run([area.size(), barrier.ready_size(), barrier.incomplete_size()]) == [1, 1, 0]


def test_every_wait_can_be_ended_and_consumes_nothing(session, pool):
    area, barrier = StagingArea([tf.int32], capacity=1), Barrier(tf.int32)
    get, put, insert = area.get(), area.put(7), barrier.insert_many(0, ["a"], [1])
    session.run(insert)
    for op, options in [
        (get, SOON),
        (area.get(timeout_ms=5), None),
        (barrier.take_many(2, timeout=5), None),
    ]:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(op, options=options)
    assert session.run(barrier.ready_size()) == 1

    waiting = pool.submit(session.run, get)  # With one inter-op thread.
    assert is_blocked(waiting)
    session.run(put)
    assert waiting.result() == [7]

    session.run(put)
    waits = [pool.submit(session.run, op) for op in (put, barrier.take_many(2))]
    assert is_blocked(waits[0])
    session.close()
    assert all(isinstance(wait.exception(30), tf.errors.CancelledError) for wait in waits)


def test_closing_a_barrier_has_none_of_tensorflows_defects(session, pool):
    barrier = Barrier([tf.int32, tf.int32])
    session.run([barrier.insert_many(0, ["a", "b"], [1, 2]), barrier.insert_many(1, ["a"], [3])])
    large, small = barrier.take_many(5), barrier.take_many(5, allow_small_batch=True)
    too_large = pool.submit(session.run, large)
    assert is_blocked(too_large)
    partial = pool.submit(session.run, small)
    assert is_blocked(partial)
    session.run(barrier.close())
    session.run(barrier.insert_many(1, ["b"], [4]))
    assert "(requested 5, current size 2)" in too_large.exception(30).message
    assert partial.result().keys.tolist() == [b"a", b"b"]
    session.run(barrier.close(True), options=SOON)


@pytest.mark.parametrize("cancel", [False, True])
def test_a_hundred_threads_insert_and_take_while_it_is_closed(session, pool, cancel):
    barrier = Barrier([tf.int64, tf.string])
    keys, values = v1.placeholder(tf.string, [10]), v1.placeholder(tf.int64, [10])
    with tf.control_dependencies([barrier.insert_many(0, keys, values)]):
        insert = barrier.insert_many(1, keys, keys)
    take, close = barrier.take_many(10), barrier.close(cancel)

    def inserting(i):
        rows = range(10 * i, 10 * i + 10)
        return pool.submit(session.run, insert, {keys: [str(r) for r in rows], values: rows})

    takes = [pool.submit(session.run, take) for _ in range(100)]
    inserts = [inserting(i) for i in range(50)]
    inserts[25].result()
    session.run(close)
    inserts += [inserting(i) for i in range(50, 100)]
    failures = {type(f.exception()) for f in inserts}, {type(f.exception()) for f in takes}
    assert failures == (
        {type(None), tf.errors.CancelledError},
        {type(None), tf.errors.OutOfRangeError},
    )
    batches = [f.result() for f in takes if not f.exception()]
    taken = sorted(int(value) for batch in batches for value in batch.values[0])
    assert taken == [
        r for i, f in enumerate(inserts) if not f.exception() for r in range(10 * i, 10 * i + 10)
    ]
    assert all(
        list(map(int, b.keys)) == list(map(int, b.values[1])) == list(b.values[0]) for b in batches
    )


def is_empty(client):
    return "allocated bytes: 0\n" in client.debug_string()


def test_a_private_area_is_its_sessions(client):
    with tf.Graph().as_default():
        area = StagingArea([tf.int32])
        first, second = v1.Session(), v1.Session()
        first.run(area.put(1))
        assert (first.run(area.size()), second.run(area.size())) == (1, 0)
        assert not is_empty(client)
        first.close()
        del first
        gc.collect()
        assert is_empty(client)


def test_eagerly_a_private_area_is_its_handles(client):
    first, second = StagingArea([tf.string], shapes=[[]]), StagingArea([tf.string], shapes=[[]])
    first.put([["a", "b"]])
    assert (first.size(), second.size(), first.peek(0)[0].numpy().tolist()) == (1, 0, [b"a", b"b"])
    del first
    assert is_empty(client)
    run_python(
        "import os, tfplasma.tensorflow as t; a = t.StagingArea(['int32']); a.put(1); os._exit(0)"
    )
    assert is_empty(client)


@pytest.mark.parametrize("shared_name", [None, "shared"])
@pytest.mark.parametrize("inside", [False, True])
def test_program_order_holds_in_a_function(inside, shared_name):
    def make():
        return StagingArea([tf.int32], shared_name=shared_name), Barrier(
            [tf.int32] * 2, shared_name=shared_name and "b"
        )

    outside = None if inside else make()

    @tf.function
    def step(x):
        area, barrier = outside or make()
        for i in range(3):
            area.put(x + i)
        barrier.insert_many(0, ["k"], area.get(timeout_ms=0))
        barrier.insert_many(1, ["k"], area.get(timeout_ms=0))
        return barrier.take_many(1, timeout=0).values, area.size()

    for x, want, left in [(10, [[10], [11]], 1), (20, [[12], [20]], 2)]:
        values, size = step(tf.constant(x))
        assert ([v.numpy().tolist() for v in values], size) == (want, left)


def test_a_saved_model_reaches_a_shared_area_by_name(client, tmp_path):
    area = StagingArea([tf.float32, tf.int64], names=["y", "x"], shared_name="a")
    module = tf.Module()
    module.step = tf.function(lambda: area.get()["y"] * 2, input_signature=[])
    tf.saved_model.save(module, str(tmp_path))
    client.staging_area("a").put({"x": 1, "y": np.float32(4)})
    source = """
        import tensorflow as tf, tfplasma.tensorflow
        model = tf.saved_model.load(sys.argv[1])
        print(model.step().numpy())
    """
    assert run_python(source, tmp_path) == "8.0"


def test_producers_in_graph_mode(session):
    area = StagingArea([tf.int32], producers=1)
    with pytest.raises(KeyError), area.producer() as producer:  # noqa: PT012
        session.run(producer.put(1))
        raise KeyError("lost")
    assert session.run(area.get()) == [1]
    with pytest.raises(tf.errors.AbortedError, match=r"process \d+ failed: KeyError: 'lost'"):
        session.run(area.get())


def test_a_slice_of_an_element_is_not_overwritten(client):
    area = StagingArea([tf.float32], shared_name="a")
    area.put(tf.ones([16, 1024]))
    shared = client.staging_area("a").peek(0)[0]
    assert tf.reduce_sum(tf.function(lambda: area.get()[0][1:3] + 1)()) == 4096
    assert (shared == 1).all()
