"""The latest value under a name."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfplasma as plasma
from helpers import assert_same, python_process, sample


def test_versions_count_from_one_and_values_keep_their_form(client, other):
    x = sample("float32")
    assert client.publish("w", x) == 1
    assert_same(other.latest("w")[1], x)
    assert client.publish("w", [x]) == 2
    assert client.publish("w", {"step": 3, "layers": (x, x.T)}) == 3
    version, value = other.latest("w", after=1)
    assert (version, value["step"]) == (3, 3)
    assert_same(value["layers"][1], x.T.copy())
    client.delete_latest("w")
    assert client.publish("w", [x]) == 1
    assert_same(other.latest("w")[1][0], x)


def test_a_reader_waits_for_a_newer_version(client, other):
    with pytest.raises(TimeoutError, match="at version 0"):
        other.latest("w", timeout_ms=10)
    client.publish("w", np.zeros(1))
    with ThreadPoolExecutor() as pool:
        newer = pool.submit(other.latest, "w", after=1)
        client.publish("w", np.ones(1))
        assert newer.result(30) == (2, 1)


def test_racing_writers_each_learn_their_own_version(client, other):
    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(lambda n: client.publish("w", np.full(10_000, n)), range(200)))
    assert sorted(versions) == list(range(1, 201))
    assert other.latest("w")[1][0] == versions.index(200)


@pytest.mark.parametrize("capacity", [16 << 20])
def test_a_reader_that_keeps_every_version_holds_no_writer_up(client, other):
    kept = []
    for number in range(40):
        client.publish("w", np.full(2 << 20, number, np.uint8))
        kept.append(other.latest("w")[1])
    assert [(array.min(), array.max()) for array in kept] == [(n, n) for n in range(40)]
    with pytest.raises(plasma.PlasmaStoreFull):
        client.publish("w", np.zeros(15 << 20, np.uint8))
    kept.clear()
    assert client.publish("w", np.zeros(13 << 20, np.uint8)) == 41


def test_a_killed_writer_leaves_a_whole_version(client, socket):
    source = """
        client = plasma.connect(sys.argv[1])
        while True:
            number = np.random.randint(255)
            client.publish("w", [np.full(1 << 20, number, np.uint8), np.array(number)])
    """
    version = 0
    for _ in range(3):
        with python_process(source, socket):
            for _ in range(30):
                version, (large, number) = client.latest("w", after=version)
                assert large.min() == large.max() == number
        version, (large, number) = client.latest("w")
        assert large.min() == large.max() == number
