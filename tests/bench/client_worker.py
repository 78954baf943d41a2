"""Times one kind of store from Python, as a measure.Worker: client_worker.py KIND [SOCKET]

KIND is tfplasma, pyarrow.plasma or ray. Without a socket it starts that kind's own store.
Ray probes the network, so it must be started through tests/support/loopback_only.py.
"""

import contextlib
import importlib
import json
import os
import socket
import sys
import time
import warnings

import numpy as np

CAPACITY = 1 << 30


class Ray:
    def __init__(self, capacity=CAPACITY, **options):
        assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self.ray, self.references = importlib.import_module("ray"), {}
        self.ray.init(
            num_cpus=0,
            object_store_memory=capacity,
            include_dashboard=False,
            logging_level="error",
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            **options,
        )

    def put(self, array, name):
        self.references[name] = self.ray.put(array)

    def get(self, name):
        return self.ray.get(self.references[name])

    def delete(self, names):
        del self.references[names[0]]


def cycle(client, array, ids):
    for object_id in ids:
        start = time.perf_counter()
        client.put(array, object_id)
        arrived = client.get(object_id)[-1]
        client.delete([object_id])
        yield time.perf_counter() - start
        assert arrived == array[-1]


def put(client, array, ids):
    for object_id in ids:
        start = time.perf_counter()
        client.put(array, object_id)
        yield time.perf_counter() - start
        assert client.get(object_id)[-1] == array[-1]
        client.delete([object_id])


def get(client, array, ids):
    client.put(array, ids[0])
    for _ in ids:
        start = time.perf_counter()
        arrived = client.get(ids[0])[-1]
        yield time.perf_counter() - start
        assert arrived == array[-1]
    client.delete(ids[:1])


def times_of(work, client, make_id, size, count):
    array = np.random.default_rng(size).random(size // 4, dtype=np.float32)
    prefix = os.urandom(12)
    *ids, spare = (make_id(prefix + i.to_bytes(8, "little")) for i in range(count + 1))
    if work == "first_put":
        return list(put(client, array, ids))
    # Untimed: checks all the data, and leaves the memory warm.
    client.put(array, spare)
    assert np.array_equal(client.get(spare), array)
    client.delete([spare])
    return list({"cycle": cycle, "put": put, "get": get}[work](client, array, ids))


def main(kind, path=None):
    warnings.simplefilter("ignore")
    with contextlib.ExitStack() as stack:
        if kind == "ray":
            client, make_id = Ray(), bytes
        else:
            plasma = importlib.import_module(kind)
            path = path or stack.enter_context(plasma.start_plasma_store(CAPACITY))[0]
            client, make_id = plasma.connect(path), plasma.ObjectID
        for line in sys.stdin:
            work, size, count = line.split()
            print(json.dumps(times_of(work, client, make_id, int(size), int(count))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
