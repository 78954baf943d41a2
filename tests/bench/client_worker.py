"""Times one Plasma client. The same code runs pyarrow.plasma and tfplasma.

Usage: client_worker.py MODULE [SOCKET]. Without a socket it starts the module's own store. For each
input line "SIZE COUNT" it prints the seconds that each of COUNT cycles of put, get and delete took.
"""

import contextlib
import importlib
import json
import sys
import time
import warnings

import numpy as np

CAPACITY = 1 << 30


def cycle_times(plasma, client, size, count):
    array = np.random.default_rng(size).random(size // 4, dtype=np.float32)
    ids = [plasma.ObjectID(i.to_bytes(20, "little")) for i in range(count + 1)]
    # Untimed: checks all the data, and leaves the memory warm.
    assert np.array_equal(client.get(client.put(array, ids[-1])), array)
    client.delete([ids[-1]])
    last = array[-1]
    times = []
    for object_id in ids[:-1]:
        start = time.perf_counter()
        client.put(array, object_id)
        arrived = client.get(object_id)[-1]
        client.delete([object_id])
        times.append(time.perf_counter() - start)
        assert arrived == last
    assert not client.list()
    return times


def main():
    warnings.simplefilter("ignore", DeprecationWarning)
    plasma = importlib.import_module(sys.argv[1])
    store = (
        contextlib.nullcontext(sys.argv[2:])
        if sys.argv[2:]
        else plasma.start_plasma_store(CAPACITY)
    )
    with store as (socket, *_):
        client = plasma.connect(socket)
        for line in sys.stdin:
            size, count = map(int, line.split())
            print(json.dumps(cycle_times(plasma, client, size, count)), flush=True)


if __name__ == "__main__":
    main()
