"""A number from before a restart or a deletion never names anything that came after it."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import ref_counts
from tfplasma.tensorflow import StagingArea

pytestmark = pytest.mark.filterwarnings("ignore::tfplasma.StreamWarning")
GONE = (ConnectionError, plasma.PlasmaObjectNotFound, ValueError)


@pytest.fixture
def world(run_store):
    store = run_store("-m", "8MB")
    path = store.socket

    def restart():
        store.process.kill(), store.process.wait()
        run_store("-m", "8MB", "-s", path)

    return SimpleNamespace(
        socket=path, client=plasma.connect(path), new=lambda: plasma.connect(path), restart=restart
    )


@pytest.fixture(params=["restart", "deletion"])
def start_over(request, world):
    """Returns a function that ends a queue, either with its store or by the given call."""
    return lambda delete: world.restart() if request.param == "restart" else delete()


def test_a_late_reply_reaches_no_other_caller(world, start_over):
    service = world.client.service("echo")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(world.new().service("echo").call, np.array([1]))
        early = service.batches()
        stale = next(early)
        start_over(world.new().service("echo").delete)
        assert isinstance(first.exception(30), GONE)

        second = pool.submit(world.new().service("echo").call, np.array([2]))
        later = service.batches()
        fresh = next(later)
        with contextlib.suppress(*GONE):
            stale.reply(np.array([1]))
        early.close()
        fresh.reply(fresh.inputs)
        assert second.result(30).tolist() == [2]


def test_a_reader_of_versions_misses_no_new_one(world, start_over):
    for number in range(5):
        world.client.publish("weights", np.array([number]))
    version, _ = world.client.latest("weights")
    start_over(lambda: world.new().delete_latest("weights"))
    assert world.new().publish("weights", np.array([99])) == 1 < version
    version, value = world.client.latest("weights", after=version, timeout_ms=30_000)
    assert (version, value.tolist()) == (1, [99])
    with pytest.raises(TimeoutError):
        world.client.latest("weights", after=version, timeout_ms=20)


@pytest.mark.parametrize("in_tensorflow", [False, True])
def test_an_iterator_does_not_go_on_in_another_area(world, start_over, in_tensorflow):
    area = world.client.staging_area("a", [np.int64])
    area.put([1])
    elements = iter(
        StagingArea(shared_name="a", store=world.socket).dataset() if in_tensorflow else area
    )
    next(elements)
    start_over(world.new().staging_area("a").delete)
    successor = world.new().staging_area("a")
    successor.put([2])
    with pytest.raises((*GONE, tf.errors.UnavailableError, tf.errors.NotFoundError)):
        next(elements)
    assert successor.get(timeout_ms=0) == [2]


def test_a_producer_does_not_finish_for_another(world, start_over):
    with contextlib.ExitStack() as old:
        old.enter_context(world.client.staging_area("a", producers=1).producer()).put([1])
        start_over(world.new().staging_area("a").delete)
        successor = world.new().staging_area("a", producers=1)
        with successor.producer() as producer:
            with contextlib.suppress(*GONE):
                old.close()
            producer.put([2])
    assert list(successor) == [[2]]


def test_a_reservation_is_not_committed_to_another_area(world, start_over):
    with contextlib.ExitStack() as old:
        old.enter_context(world.client.staging_area("a").reserve([((), np.int64)]))[0][...] = 1
        start_over(world.new().staging_area("a").delete)
        successor = world.client.staging_area("a")
        with successor.reserve([((), np.int64)]) as (number,):
            with pytest.raises(GONE):
                old.close()
            assert successor.size() == 0
            number[...] = 2
    assert (successor.get(), successor.size()) == ([2], 0)


def test_a_lane_carries_nothing_from_one_area_to_the_next(world, start_over):
    writer, reader = world.client.staging_area("a"), world.new().staging_area("a")
    for number in range(1000):  # A steady reader gets a lane.
        writer.put([number])
        assert reader.get() == [number]
    writer.put([-1])
    start_over(world.new().staging_area("a").delete)
    for call in reader.get, lambda: writer.put([-2]):
        with pytest.raises(plasma.PlasmaObjectNotFound, match="was deleted"):
            call()
    assert world.client.staging_area("a").size() == 0


def test_dropping_an_old_view_ends_no_new_hold(world, oid):
    world.client.put(np.arange(1000), oid)
    old = world.client.get(oid)
    world.restart()
    world.client.put(np.ones(1000), oid)
    new = world.client.get(oid)
    assert old.sum() == 499_500
    del old
    gc.collect()
    assert ref_counts(world.client) == {1}
    assert new.sum() == 1000
