"""Epochs are exact, and nothing is lost or awaited in silence, with NumPy alone."""

import itertools
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest

import tfplasma as plasma
from helpers import eventually, joined_producer, python_process

pytestmark = pytest.mark.filterwarnings("error::tfplasma.StreamWarning")


class Stream:
    """A staging area or a barrier of numbers."""

    def __init__(self, client, kind, **options):
        self.is_area = kind == "area"
        opener = client.staging_area if self.is_area else client.barrier
        self.queue = opener("q", [np.int64], **options)

    def write(self, *epochs):
        for epoch in epochs:
            for n in epoch:
                self.queue.put(n) if self.is_area else self.queue.insert_many(0, [str(n)], [n])
            self.queue.end_epoch()

    def __iter__(self):
        if self.is_area:
            return (int(element[0]) for element in self.queue.epoch(5000))
        return (int(batch.values[0][0]) for batch in self.queue.epoch(1, 5000))


@pytest.fixture(params=["area", "barrier"])
def kind(request):
    return request.param


@pytest.mark.parametrize("earlier", ["dropped", "kept", "another reader's"])
def test_a_reader_that_stops_exactly_at_an_epochs_end_gets_the_next(client, other, kind, earlier):
    stream, kept = Stream(client, kind), []
    stream.write([0, 1], [2, 3], [4, 5], [6, 7])
    for epoch in range(4):
        if earlier == "another reader's":
            stream = Stream([client, other][epoch % 2], kind)
        iterator = iter(stream)
        assert list(itertools.islice(iterator, 2)) == [2 * epoch, 2 * epoch + 1]
        kept.append(iterator if earlier == "kept" else None)
        del iterator
        stream.queue.ready_size() if kind == "barrier" else stream.queue.size()


def test_an_iterator_has_no_effect_until_its_first_read(client, kind):
    stream = Stream(client, kind)
    stream.write([0], [1], [2])
    early, _unread = iter(stream), iter(stream)
    assert (list(stream), list(early), list(stream)) == ([0], [1], [2])


def test_readers_that_share_a_queue_count_the_same_epochs(client, other, kind):
    fast, slow = Stream(client, kind), Stream(other, kind)
    fast.write([0, 1, 2], [3, 4], [5, 6])
    lagging = iter(slow)
    assert next(lagging) == 0
    assert (list(fast), list(fast)) == ([1, 2], [3, 4])
    assert (list(lagging), list(slow), next(iter(slow)), list(fast)) == ([], [], 5, [6])


def test_a_finished_name_is_explained_to_the_next_run(client, other, kind):
    first = Stream(client, kind)
    first.write([0])
    first.queue.close()
    assert (list(first), list(first)) == ([0], [])
    with pytest.raises(plasma.QueueClosed, match="tfplasma rm 'q'"):
        Stream(other, kind).write([1])
    with pytest.warns(plasma.StreamWarning, match=r"finished before.*delete\(\).*tfplasma rm 'q'"):
        assert list(Stream(other, kind)) == []


def test_a_dead_producer_is_reported_before_the_drain(client, socket, kind):
    stream = Stream(client, kind, producers=2)
    opener = "staging_area" if kind == "area" else kind
    with stream.queue.producer(), joined_producer(socket, "q", kind=opener) as victim:
        stream.write([0, 1])
        victim.kill(), victim.wait()
        client.list()  # The store has then seen the connection close.
        with pytest.raises(plasma.StreamWarning, match=f"process {victim.pid} died"):
            next(iter(stream))
    numbers = iter(stream)  # The warning was an error, so its take was undone.
    assert (next(numbers), next(numbers)) == (0, 1)
    with pytest.raises(plasma.ProducerFailed):
        next(numbers)


@pytest.mark.filterwarnings("default::tfplasma.StreamWarning")
@pytest.mark.parametrize("producers", [0, 2])
def test_a_dead_producer_is_heard_of_once_and_can_be_replaced(client, socket, producers):
    area = client.staging_area("q", producers=producers)

    def lose_a_producer():
        with joined_producer(socket, "q") as victim:
            victim.kill(), victim.wait()
        client.list()  # The store has then seen the connection close.

    def waits_with_no_error():
        for _ in range(3):
            with pytest.raises(TimeoutError):
                area.get(timeout_ms=10)

    with area.producer() as survivor:
        lose_a_producer()
        with pytest.warns(plasma.StreamWarning, match="died") as said:
            waits_with_no_error()
        assert len(said) == 1
        with area.producer() as replacement:
            replacement.put(1), survivor.put(2)
    assert [area.get(), area.get()] == [[1], [2]]
    with pytest.raises(plasma.OutOfRange if producers else TimeoutError):
        area.get(timeout_ms=10)

    area.delete()
    area = client.staging_area("q", producers=producers)
    lose_a_producer()
    with pytest.raises(plasma.ProducerFailed):
        area.get()
    waits_with_no_error()
    with area.producer() as replacement:
        replacement.put(3)
    assert area.get() == [3]


def test_a_timeout_says_what_was_awaited(client):
    area = client.staging_area("a", producers=2)
    with area.producer(), pytest.raises(TimeoutError, match="1 of 2 producers has joined"):
        area.get(timeout_ms=1)


def test_an_iterator_fails_if_the_store_restarts_between_its_reads(store, client, kind):
    stream = Stream(client, kind)
    stream.write([0, 1])
    numbers = iter(stream)
    assert next(numbers) == 0
    store[1].terminate(), store[1].wait()
    with subprocess.Popen(store[1].args[:6]) as restarted:
        try:
            plasma.connect(store[0])
            with pytest.raises(ConnectionError, match="store was restarted"):
                next(numbers)
        finally:
            restarted.terminate()


@pytest.mark.parametrize("ending", ["close", "delete", "store"])
def test_a_loader_can_end_quietly_when_its_trainer_stops(store, client, ending, capfd):
    area = client.staging_area("a", capacity=1, producers=1)
    source = """
        with plasma.connect(sys.argv[1]).staging_area("a").producer(stop_quietly=True) as producer:
            while True:
                producer.put(1)
        print("done")
    """
    with python_process(source, store[0]) as loader:
        eventually(lambda: area.size() == 1)
        store[1].terminate() if ending == "store" else getattr(area, ending)()
        assert (loader.communicate()[0], loader.returncode) == ("done\n", 0)
    assert "Traceback" not in capfd.readouterr().err
    if ending == "close":
        assert len(list(area)) == 1


def test_a_loaders_own_error_is_never_quiet(client):
    area = client.staging_area("a")
    with pytest.raises(ConnectionError), area.producer(stop_quietly=True):
        raise ConnectionError("the image server is down")
    with pytest.raises(plasma.ProducerFailed, match="image server"):
        list(area)


PROGRAM = """
import multiprocessing, sys
import tfplasma as plasma

def write_to_arguments(client, area, producer, barrier):
    client.staging_area("by client").put(1)
    area.put({"x": (2,)})
    producer.put(3)
    barrier.insert_many(0, ["key"], [4])

def write_by_default():
    plasma.connect().staging_area("default").put(5)

def run(target, *arguments):
    child = multiprocessing.get_context(sys.argv[1]).Process(target=target, args=arguments)
    child.start()
    child.join()

if __name__ == "__main__":
    run(write_by_default)  # This child is the first to need the private store.
    client = plasma.connect()
    area, barrier = client.staging_area("a"), client.barrier("b", ["int64"])
    with client.staging_area("p").producer() as producer:
        run(write_to_arguments, client, area, producer, barrier)
    run(write_by_default)
    print(client.staging_area("by client").get(0)[0], area.get(0)["x"][0], producer.get(0)[0])
    print(barrier.take_many(1, timeout_ms=0).values[0][0], client.staging_area("default").size())
    print(client.store_socket_name)
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_get_clients_and_queues_and_share_the_private_store(tmp_path, method):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", method]
    *numbers, socket = subprocess.check_output(command, text=True, timeout=50).split()
    assert numbers == ["1", "2", "3", "4", "2"]
    eventually(lambda: not os.path.exists(socket))


def test_an_ordinary_run_gives_no_warning(client, other, kind):
    stream = Stream(client, kind)
    stream.write([0, 1, 2], [3])
    stream.queue.close()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert next(iter(stream)) == 0
        assert [list(late) for late in [Stream(other, kind)] * 3] == [[1, 2], [3], []]
