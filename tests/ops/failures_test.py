"""Mistakes get the fitting status, and every wait can be ended."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import python_process, ref_counts, run_python

ONE_THREAD = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=True)


@pytest.mark.parametrize(
    ("dtypes", "options", "phrase"),
    [
        ([tf.int32], {}, "holds float32 where the op asks for int32"),
        ([tf.float32] * 2, {}, "holds 1 tensors where the op asks for 2"),
        ([tf.float32], {"shapes": [[2, 3]]}, r"holds shape \[5\] where the op asks for \[2,3\]"),
        ([tf.qint8], {}, "qint8 cannot be stored"),
    ],
)
def test_a_mismatched_read_loses_nothing(ops, client, socket, oid, dtypes, options, phrase):
    client.put(np.ones(5, np.float32), oid)
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        ops.plasma_to_tensors(oid.binary(), dtypes, socket, delete=True, **options)
    assert (client.contains(oid), ref_counts(client)) == (True, {0})


def test_a_flat_read_needs_one_dtype(ops, socket, oid):
    ops.tensor_to_plasma([1.0, 1], oid.binary(), socket)
    with pytest.raises(tf.errors.InvalidArgumentError, match="holds int32 where"):
        ops.plasma_to_tensor(oid.binary(), tf.float32, socket)


@pytest.mark.parametrize(
    ("bad_id", "phrase"),
    [
        (b"a" * 19, "20 bytes, not 19"),
        (b"a" * 21, "not 21"),
        ([b"a" * 20], "scalar"),
        ([], "scalar"),
    ],
)
def test_bad_ids(ops, socket, bad_id, phrase):
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        ops.tensor_to_plasma([1], bad_id, socket)
    with pytest.raises(tf.errors.InvalidArgumentError, match=phrase):
        ops.plasma_to_tensor(bad_id, tf.int32, socket)


@pytest.mark.parametrize("capacity", [1 << 20])
def test_refused_writes_change_nothing(ops, client, socket, oid):
    client.put(np.arange(2), oid)
    with pytest.raises(tf.errors.AlreadyExistsError, match=oid.binary().hex()):
        ops.tensor_to_plasma([7], oid.binary(), socket)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="store full: need 4 MiB"):
        ops.tensor_to_plasma([tf.ones(1 << 20)], b"b" * 20, socket)
    with pytest.raises(tf.errors.InvalidArgumentError, match="resource cannot be stored"):
        ops.tensor_to_plasma([tf.Variable(1).handle], b"b" * 20, socket)
    assert (list(client.list()), client.get(oid).tolist()) == ([oid], [0, 1])


def test_a_missing_store(ops, oid):
    with pytest.raises(tf.errors.UnavailableError, match="/no/such: No such file"):
        ops.tensor_to_plasma([1], oid.binary(), "/no/such")
    with pytest.raises(tf.errors.UnavailableError, match="/no/such: No such file"):
        ops.plasma_to_tensor(oid.binary(), tf.int32, "/no/such")


def test_a_store_that_dies(ops, store, client, socket, oid):
    held = ops.plasma_to_tensor(client.put(np.arange(3)).binary(), tf.int64, socket)
    threading.Timer(0.2, store[1].kill).start()
    with pytest.raises(tf.errors.UnavailableError, match=socket):
        ops.plasma_to_tensor(oid.binary(), tf.int32, socket)
    with pytest.raises(tf.errors.UnavailableError, match=socket):
        ops.tensor_to_plasma([1], oid.binary(), socket)
    assert held.numpy().tolist() == [0, 1, 2]


@pytest.mark.parametrize("timeout_ms", [0, 50])
def test_the_timeout_attribute(ops, socket, oid, timeout_ms):
    with pytest.raises(tf.errors.DeadlineExceededError, match="is not in the store"):
        ops.plasma_to_tensor(oid.binary(), tf.int32, socket, timeout_ms=timeout_ms)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_run_timeout_ends_a_wait_and_consumes_nothing(ops, store, client, socket, oid, stopped):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        read = ops.plasma_to_tensor(oid.binary(), tf.int64, socket, delete=True)
        session.run(ops.tensor_to_plasma([1], b"c" * 20, socket))
        store[1].send_signal(signal.SIGSTOP if stopped else 0)
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(read, options=tf.compat.v1.RunOptions(timeout_in_ms=300))
        store[1].send_signal(signal.SIGCONT)
        client.put(np.arange(2), oid)
        assert session.run(read).tolist() == [0, 1]
        assert not client.contains(oid)


def test_closing_the_session_ends_a_wait(ops, socket, oid):
    with tf.Graph().as_default(), ThreadPoolExecutor() as pool:
        session = tf.compat.v1.Session()
        waiting = pool.submit(session.run, ops.plasma_to_tensor(oid.binary(), tf.int32, socket))
        time.sleep(0.5)
        session.close()
        assert isinstance(waiting.exception(timeout=30), tf.errors.CancelledError)


def test_dropping_an_iterator_ends_its_wait(ops, client, socket, oid):
    ids = [client.put(np.ones(1)).binary(), oid.binary()]
    dataset = tf.data.Dataset.from_tensor_slices(ids)
    iterator = iter(dataset.map(lambda i: ops.plasma_to_tensor(i, tf.float64, socket)).prefetch(1))
    assert next(iterator) == 1
    time.sleep(0.1)
    del iterator
    assert ref_counts(client) == {0}


def test_one_inter_op_thread_is_enough(ops, socket):
    ids = [plasma.ObjectID.from_random().binary() for _ in range(20)]
    with tf.Graph().as_default(), tf.compat.v1.Session(config=ONE_THREAD) as session:
        reads = [ops.plasma_to_tensor(i, tf.int32, socket) for i in ids]
        # Each write needs the read of the one before, and all the reads start at once.
        writes = [
            ops.tensor_to_plasma([read + 1], i, socket)
            for read, i in zip(reads, ids[1:], strict=False)
        ]
        first = ops.tensor_to_plasma([0], ids[0], socket)
        with ThreadPoolExecutor() as pool:
            chain = pool.submit(session.run, [reads[-1], writes])
            time.sleep(0.2)
            session.run(first)
            assert chain.result(timeout=30)[0].tolist() == [19]


def test_ctrl_c_ends_a_wait(socket):
    source = """
        import tensorflow as tf
        plasma.build_plasma_tensorflow_op()
        read = lambda: plasma.tf_plasma_op.plasma_to_tensor(b"a" * 20, tf.int32, sys.argv[1])
        for wait in [read, tf.function(read).get_concrete_function()]:
            try:
                print("waiting")
                wait()
            except (KeyboardInterrupt, RuntimeError) as error:  # Python 3.11 gets the second.
                print("interrupted" if "KeyboardInterrupt" in repr(error) else error)
    """
    with python_process(source, socket) as process:
        for _ in range(2):
            assert process.stdout.readline() == "waiting\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"


def test_a_library_for_another_tensorflow_is_not_loaded():
    source = """
        import tensorflow as tf
        tf.__version__ = "1.2.3"
        try:
            plasma.load_plasma_tensorflow_op()
        except ImportError as error:
            print(error)
    """
    assert f"TensorFlow {tf.__version__}, but this is 1.2.3" in run_python(source)
