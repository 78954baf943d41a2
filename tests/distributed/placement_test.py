"""Ops that are placed on a task use the store of its host."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from helpers import assert_same, eventually, sample
from tfplasma.tensorflow import Barrier, StagingArea

FIRST, SECOND = "/job:worker/task:0", "/job:worker/task:1"


@pytest.fixture(scope="module")
def servers(hosts, addresses):
    servers = [host.start("serve_host.py", i, *addresses) for i, host in enumerate(hosts)]
    assert [server.stdout.readline() for server in servers] == ["serving\n"] * 2
    return servers


@pytest.fixture
def new_session(servers, addresses):
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(
            contextlib.closing(tf.compat.v1.Session(f"grpc://{addresses[0]}"))
        )


def copy_across(ops, object_id, dtypes):
    with tf.device(FIRST):
        tensors = ops.plasma_to_tensors(object_id.binary(), dtypes)
    with tf.device(SECOND):
        return ops.tensor_to_plasma(tensors, object_id.binary())


def test_an_object_crosses_from_one_store_to_the_other(hosts, new_session, ops, oid):
    arrays = [sample("float32", (1000, 1000)), sample(object)]
    hosts[0].client.put_arrays(arrays, oid)
    assert not hosts[1].client.contains(oid)
    new_session().run(copy_across(ops, oid, [tf.float32, tf.string]))
    for got, want in zip(hosts[1].client.get_arrays(oid, 0), arrays, strict=True):
        assert_same(got, want)
    eventually(lambda: hosts[0].client.list()[oid]["ref_count"] == 0)


def test_a_barrier_gathers_from_another_host(hosts, new_session):
    with tf.device(FIRST):
        area = StagingArea([tf.int32], [[1]], shared_name="halves")
    with tf.device(SECOND):
        barrier = Barrier([tf.int32] * 2, shared_name="pairs")
    hosts[0].client.staging_area("halves").put(np.int32([1]))
    pairs = hosts[1].client.barrier("pairs", [np.int32] * 2)
    pairs.insert_many(1, ["key"], np.int32([2]))
    new_session().run(barrier.insert_many(0, ["key"], area.get()[0]))
    assert np.ravel(pairs.take_many(1, timeout_ms=0).values).tolist() == [1, 2]


def test_a_run_timeout_ends_a_remote_wait_and_consumes_nothing(hosts, new_session):
    with tf.device(SECOND):
        get = StagingArea([tf.int32], shared_name="late").get()
    session = new_session()
    with pytest.raises((tf.errors.DeadlineExceededError, tf.errors.CancelledError)):
        session.run(get, options=tf.compat.v1.RunOptions(timeout_in_ms=1000))
    eventually(lambda: not hosts[1].has_waiting_readers())
    hosts[1].client.staging_area("late").put(np.int32(7))
    assert session.run(get) == [7]


def test_the_relay_example(hosts, servers, addresses):
    feeder = hosts[0].start("feed_host.py", 1, 20)
    relay = hosts[0].start("relay.py", *addresses)
    assert relay.communicate(timeout=200)[0] == "relayed 20 batches\n"
    assert relay.returncode == feeder.wait() == 0
    fits = [fit.ravel() for (fit,) in hosts[1].client.staging_area("fits")]
    np.testing.assert_allclose(fits, [[2, -3, 0.5]] * 20, atol=0.05)
    assert hosts[0].client.staging_area("fits").size() == 0


def test_a_killed_worker_fails_the_step_and_loses_nothing_in_its_store(
    hosts, servers, addresses, new_session, ops, oid
):
    kept = hosts[1].client.put(np.int32([5]))
    with tf.device(SECOND):
        area = StagingArea([tf.int32], shared_name="survivor")
        held = ops.plasma_to_tensor(kept.binary(), tf.int32)
        with tf.control_dependencies([held]):
            product = held * area.get()[0]
    with tf.device(FIRST):
        write = ops.tensor_to_plasma([product], oid.binary())

    with ThreadPoolExecutor() as pool:
        step = pool.submit(new_session().run, write)
        eventually(hosts[1].has_waiting_readers)
        assert hosts[1].client.list()[kept]["holders"] == [servers[1].pid]
        servers[1].kill()
        assert isinstance(step.exception(120), (tf.errors.UnavailableError, tf.errors.AbortedError))
    eventually(lambda: hosts[1].client.list()[kept]["holders"] == [])
    assert not hosts[0].client.contains(oid)

    hosts[1].client.staging_area("survivor").put(np.int32(3))
    servers[1] = hosts[1].start("serve_host.py", 1, *addresses)
    assert servers[1].stdout.readline() == "serving\n"

    def step_succeeds():  # gRPC takes a while to dial again.
        with contextlib.suppress(tf.errors.UnavailableError):
            new_session().run(write)
        return hosts[0].client.contains(oid)

    eventually(step_succeeds)
    assert hosts[0].client.get(oid).tolist() == [15]
