"""Every reader group of a staging area gets every element."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfplasma as plasma
from helpers import assert_one_copy, eventually, joined_producer, python_process


def numbers(elements):
    return [int(element[0].flat[0]) for element in elements]


def test_each_group_gets_every_epoch_and_its_readers_share_them(client, other):
    area = client.staging_area("a", capacity=2, producers=1, groups=["x", "y"])
    groups = [other.staging_area("a").group(name) for name in "xyy"]
    groups[0] = pickle.loads(pickle.dumps(groups[0]))
    with ThreadPoolExecutor() as pool:
        reads = [pool.submit(lambda g=g: [numbers(g) for _ in range(2)]) for g in groups]
        with area.producer() as producer:
            for number in range(200):
                producer.put([np.full(10, number)])
                if number == 119:
                    producer.end_epoch()
        x, y1, y2 = (read.result(30) for read in reads)
    assert x == [list(range(120)), list(range(120, 200))]
    assert sorted(n for epoch in y1 + y2 for n in epoch) == list(range(200))


@pytest.mark.parametrize("capacity", [16 << 20])
def test_the_groups_share_one_copy(client):
    names = [str(number) for number in range(20)]
    area = client.staging_area("a", groups=names)
    area.put([np.ones(4 << 20, np.uint8)], timeout_ms=0)
    first, *others = (area.group(name).get(0)[0] for name in names)
    assert_one_copy(first, *others)
    assert not first.flags.writeable


def test_the_slowest_group_holds_the_writer_back_until_it_leaves(client):
    area = client.staging_area("a", capacity=2, groups=["quick", "slow"])
    for number in range(2):
        area.put([number])
        area.group("quick").get()
    with pytest.raises(TimeoutError, match="a/group:slow' has 2 elements to read"):
        area.put([2], timeout_ms=20)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(area.put, [2])
        area.group("slow").leave()
        waiting.result(30)
    assert (area.size(), area.group("quick").get()) == (1, [2])


def test_a_late_group_gets_what_comes_later_and_the_first_gets_all(client):
    area = client.staging_area("a")
    area.put([0])
    first = area.group("first")
    late = area.group("late")
    area.put([1])
    area.close()
    assert (numbers(first), numbers(late)) == ([0, 1], [1])


def test_a_dead_group_is_released_and_the_rest_go_on(client, socket):
    area = client.staging_area("a", capacity=1, groups=["dies", "lives"])
    source = """
        plasma.connect(sys.argv[1]).staging_area("a").group("dies").get()
        input("read\\n")
    """
    with python_process(source, socket) as reader:
        area.put([0])
        reader.stdout.readline()
    lives = client.staging_area("a", groups=["dies", "lives"]).group("lives")
    for number in range(20):
        assert lives.get() == [number]
        area.put([number + 1], timeout_ms=30_000)
    with pytest.warns(plasma.StreamWarning, match="missed"), pytest.raises(TimeoutError):
        area.group("dies").get(0)


def test_every_group_hears_of_a_dead_producer(client, socket):
    area = client.staging_area("a", groups=["x", "y"])
    with joined_producer(socket, "a", [7]):
        eventually(area.size)
    for name in "xy":
        got = []
        with pytest.warns(plasma.StreamWarning), pytest.raises(plasma.ProducerFailed):
            got.extend(area.group(name))
        assert got == [[7]]


def test_misuse_says_what_to_do(client):
    area = client.staging_area("a", groups=["x"])
    with pytest.raises(ValueError, match=r'through one, such as group\("x"\)'):
        area.get()
    with pytest.raises(ValueError, match="write to Staging area 'a'"):
        area.group("x").put([1])
    with pytest.raises(ValueError, match="name"):
        area.group("")
    group = area.group("x")
    area.delete()
    with pytest.raises(plasma.PlasmaObjectNotFound):
        group.get()


def test_one_loader_feeds_several_groups(client):
    area = client.staging_area("a", producers=1, groups=["x", "y"])
    with plasma.Loader(list(range(6)), 2, workers=1) as loader:
        loader.feed(area, epochs=2)
    for name in "xy":
        group = area.group(name)
        assert [numbers(group) for _ in range(3)] == [[0, 2, 4], [0, 2, 4], []]
