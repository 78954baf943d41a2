"""A staging area behaves the same while it has a lane."""

import contextlib
import json
import threading
import time

import numpy as np
import pytest

import tfplasma as plasma
from helpers import assert_same, churn, eventually, forked, python_process, report


def open_lane(client, other, element, name="a", **limits):
    """Returns a writer and a reader of an empty area, between which elements like this pass."""
    writer, reader = client.staging_area(name, **limits), other.staging_area(name, **limits)
    for _ in range(12):
        writer.put(element)
        reader.get()
    queues = report(client.store_socket_name)["queues"]
    assert [queue["lane"] for queue in queues if queue["name"] == name] == [True]
    return writer, reader


def number(value, size=1):
    return [np.full(size, value, np.int64)]


@pytest.mark.parametrize("capacity_of_area", [0, 1, 16, 1000])
def test_several_processes_write_in_order(client, socket, capacity_of_area):
    source = """
        area = plasma.connect(sys.argv[1]).staging_area("a")
        with area.producer() as producer:
            for epoch in range(3):
                for i in range(2000):
                    producer.put([np.full(1 + i % 50, n) for n in (int(sys.argv[2]), epoch, i)])
                producer.end_epoch()
    """
    area = client.staging_area("a", capacity=capacity_of_area, producers=2)
    with python_process(source, socket, 0), python_process(source, socket, 1):
        for epoch in range(3):
            seen = [[], []]
            for writer, epochs, counts in area:
                assert epochs.tolist() == [epoch] * (1 + counts[0] % 50)
                seen[writer[-1]].append(counts[-1])
            assert seen == [list(range(2000))] * 2
    (queue,) = report(socket)["queues"]
    assert queue["writers"]["elements"] == queue["readers"]["elements"] == 12000


@pytest.mark.parametrize("capacity_of_area", [0, 1, 16, 1000])
def test_several_processes_read_each_element_once_and_in_its_epoch(
    client, socket, capacity_of_area
):
    source = """
        import json
        area = plasma.connect(sys.argv[1]).staging_area("a")
        for epoch in range(3):
            print(json.dumps([int(value[-1]) for (value,) in area]))
            input()
    """
    area = client.staging_area("a", capacity=capacity_of_area)
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(python_process(source, socket)) for _ in range(3)]
        for epoch in range(3):
            eventually(lambda: len(report(socket)["queues"][0]["readers"]["waiting"]) == 3)
            written = range(5000 * epoch, 5000 * (epoch + 1))
            for i in written:
                area.put(number(i, 1 + i % 50))
            area.end_epoch()
            shares = [json.loads(reader.stdout.readline()) for reader in readers]
            assert shares == [sorted(share) for share in shares]
            assert sorted(value for share in shares for value in share) == list(written)
            for reader in readers:
                print(file=reader.stdin, flush=True)
    (queue,) = report(socket)["queues"]
    assert queue["writers"]["elements"] == queue["readers"]["elements"] == 15000


def test_a_second_reader_leaves_the_lane_open(client, other, socket):
    writer, reader = open_lane(client, other, number(0), capacity=4)
    kept = []
    for i in range(100):
        writer.put(number(i))
        kept += [reader, writer][i % 2].get()
    assert report(socket)["queues"][0]["lane"]
    with pytest.raises(TimeoutError):
        writer.get(timeout_ms=1)
    churn(client)
    assert [array[0] for array in kept] == list(range(100))


def test_a_killed_reader_loses_only_what_it_had(client, other, socket):
    source = """
        area = plasma.connect(sys.argv[1]).staging_area("a")
        kept = [area.get() for _ in range(3)]
        print(*(array[0] for (array,) in kept))
        input()
    """
    writer, reader = open_lane(client, other, number(0), capacity=8)
    with python_process(source, socket) as victim:
        for i in range(8):
            writer.put(number(i))
        assert victim.stdout.readline() == "0 1 2\n"
        assert reader.get()[0] == 3
    assert [reader.get()[0][0] for _ in range(4)] == [4, 5, 6, 7]
    eventually(lambda: report(socket)["used_bytes"] == 0)


def test_a_reader_that_forks_keeps_its_views_beside_another(client, other):
    writer, reader = open_lane(client, other, number(0), capacity=2)
    writer.put(number(-1))
    (kept,) = writer.get()

    def child():
        for i in range(500):
            writer.put(number(i))
            assert writer.get()[0] == i
        assert kept == -1

    with forked(child):
        kept = None
    assert reader.size() == 0


@pytest.mark.parametrize(("limits", "room"), [({"capacity": 3}, 3), ({"memory_limit": 20}, 2)])
def test_limits_hold(client, other, limits, room):
    writer, reader = open_lane(client, other, number(0), **limits)
    with writer.reserve([((1,), np.int64)]) as (last,):
        last[:] = room - 1
        for i in range(room - 1):
            writer.put(number(i))
        with pytest.raises(TimeoutError, match="a reader to make room"):
            writer.put(number(9), timeout_ms=5)
        assert reader.size() == room - 1
    assert reader.peek(room - 1)[0] == room - 1
    assert [reader.get()[0] for _ in range(room)] == list(range(room))


def test_an_area_with_no_limit_never_makes_its_writer_wait(client, other):
    writer, reader = open_lane(client, other, number(0))
    for i in range(2000):
        writer.put(number(i), timeout_ms=0)
    assert [reader.get()[0][0] for _ in range(2000)] == list(range(2000))


def test_what_does_not_suit_the_lane_is_judged_by_the_store(client, other):
    element = {"x": np.zeros((2, 3), np.float32), "text": np.array([b"a\0"], object)}
    writer, reader = open_lane(client, other, element)
    with pytest.raises(ValueError, match="types"):
        writer.put({**element, "x": np.zeros((2, 3))})
    for x in [np.ones((5, 3), "f4"), np.ones((3, 2), "f4").T, np.ones(7, ">f4"), np.float32(1)]:
        writer.put({**element, "x": x})
        arrived = reader.get()
        assert_same(arrived["x"], np.array(x, np.float32, order="C"))
        assert arrived["text"].tolist() == [b"a\0"]
        assert not arrived["x"].flags.writeable


def test_views_outlive_their_lane_on_both_sides(client, other):
    writer, reader = open_lane(client, other, number(0, 100), capacity=4)
    written, taken = [], []
    for i in range(1000):
        with writer.reserve([((100,), np.int64)]) as (array,):
            array[:] = i
        (element,) = reader.get()
        if i % 2:
            written.append(array)
        else:
            taken.append(element)
    churn(client)
    assert [array[-1] for array in written] == list(range(1, 1000, 2))
    assert [array[-1] for array in taken] == list(range(0, 1000, 2))


def test_a_reservation_survives_the_lanes_end_and_frees_its_place_on_an_error(client, other):
    writer, reader = open_lane(client, other, number(0), capacity=1)
    with pytest.raises(KeyError), writer.reserve([((1,), np.int64)]):
        raise KeyError
    writer, reader = open_lane(client, other, number(0), capacity=1, name="b")
    with writer.reserve([((1,), np.int64)], timeout_ms=0) as (array,):
        reader.clear()
        array[:] = 7
    assert reader.get()[0] == 7
    client.staging_area("a").put(number(1), timeout_ms=0)


def test_a_forked_child_keeps_its_views_and_gets_a_lane_of_its_own(client, other):
    writer, reader = open_lane(client, other, number(0), capacity=2)
    writer.put(number(-1))
    (kept,) = reader.get()

    def child():
        for i in range(500):
            writer.put(number(i))
        assert kept == -1

    with forked(child):
        kept = None
        assert [reader.get()[0][0] for _ in range(500)] == list(range(500))


@pytest.mark.parametrize("capacity", [1 << 20])
def test_a_lane_gives_its_memory_back(client, other, socket, capacity):
    areas = open_lane(client, other, number(0, 10_000))
    assert report(socket)["used_bytes"] == 0
    client.create(plasma.ObjectID.from_random(), capacity)
    assert not report(socket)["queues"][0]["lane"]
    areas = open_lane(client, other, number(0), name="b")
    eventually(lambda: not report(socket)["queues"][1]["lane"])
    assert areas[1].size() == 0


@pytest.mark.parametrize(
    ("end", "error"),
    [
        (lambda writer, _: writer.close(), plasma.OutOfRange),
        (lambda writer, _: writer.delete(), plasma.PlasmaObjectNotFound),
        (lambda _, client: client.disconnect(), ConnectionError),
    ],
)
def test_a_wait_ends(client, other, end, error):
    writer, reader = open_lane(client, other, number(0))
    threading.Timer(0.05, end, [writer, other]).start()
    with pytest.raises(error):
        reader.get()


def test_reports_count_the_lanes_work_and_waits(client, other, socket):
    writer, reader = open_lane(client, other, number(0))
    before = report(socket)
    threading.Timer(0.2, writer.put, [number(1)]).start()
    start = time.monotonic()
    reader.get()
    waited, after = time.monotonic() - start, report(socket)
    assert [after[count] - before[count] for count in ("writes", "reads")] == [1, 1]
    assert after["written_bytes"] == after["read_bytes"]
    seconds = [each["queues"][0]["readers"]["wait_seconds"] for each in (before, after)]
    assert waited / 2 < seconds[1] - seconds[0] <= waited
