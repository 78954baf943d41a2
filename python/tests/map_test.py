"""A map staging area, from NumPy. tests/staging compares its rules with TensorFlow's."""

import pickle

import numpy as np
import pytest

import tfplasma as plasma
from helpers import python_process, run_python


def test_processes_fill_a_key_by_name_whatever_their_order(client, socket):
    area = client.map_staging_area("m", [np.int64, np.int64, object], names=["z", "a", "text"])
    area.put(-5, {"z": [1, 2], "text": "hello"})
    assert (area.size(), area.incomplete_size()) == (0, 1)
    run_python('plasma.connect(sys.argv[1]).map_staging_area("m").put(-5, {"a": 9})', socket)
    assert area.peek(-5, ["a"]) == {"a": 9}
    key, value = pickle.loads(pickle.dumps(area)).get(indices=["z", "a"])
    assert (key, value["z"].tolist(), value["a"]) == (-5, [1, 2], 9)
    with pytest.raises(ValueError, match="already been removed"):
        area.get(-5)
    assert area.get(-5, ["text"]) == (-5, {"text": b"hello"})
    assert area.size() == 0


def test_a_key_that_is_put_twice_keeps_its_first_value_with_a_warning(client):
    area = client.map_staging_area("m", [np.int64])
    area.put(1, [10])
    area.put(1, [20])
    with pytest.warns(plasma.StreamWarning, match="key 1 was put again"):
        assert area.get() == (1, [10])


def test_limits_make_puts_wait_and_a_partial_get_makes_room(client):
    area = client.map_staging_area("m", [np.uint8, np.uint8], memory_limit=100)
    area.put(1, [np.zeros(40, np.uint8)] * 2)
    with pytest.raises(TimeoutError):
        area.put(2, [np.zeros(50, np.uint8)], [0], timeout_ms=10)
    area.get(1, [1])
    area.put(2, [np.zeros(50, np.uint8)], [0], timeout_ms=0)
    with pytest.raises(plasma.PlasmaStoreFull, match="memory limit"):
        area.put(3, [np.zeros(101, np.uint8)], [0])
    with pytest.raises(ValueError, match="int64"):
        area.get(2**63)


def test_a_killed_writer_leaves_only_whole_elements(client, socket):
    area = client.map_staging_area("m", [np.int64], capacity=8)
    source = """
        area = plasma.connect(sys.argv[1]).map_staging_area("m")
        for key in range(10**9):
            area.put(key, [np.full(100_000, key)])
    """
    with python_process(source, socket) as writer:
        area.peek(3)
        writer.kill()
        writer.wait()
    for expected in range(area.size()):
        key, (array,) = area.get()
        assert key == expected == array.min() == array.max()
