"""Makes fixed calls with the Python client, and so with the C++ one: python_client.py SOCKET.

The requests of these calls are recorded, so a change here needs a new recording of every release.
"""

import contextlib
import os
import sys

import numpy as np

import tfplasma as plasma

ONE, TWO, THREE, FOUR, ABSENT = (plasma.ObjectID(bytes([letter]) * 20) for letter in b"abcdz")
LARGE = np.ones(10_000, np.int32)  # Too large to travel inside a request.


def objects(client):
    client.put_raw_buffer(b"data", ONE, b"metadata", pin=True)
    client.put(np.arange(3, dtype=np.int32), TWO)
    client.put(LARGE, THREE)
    client.get([TWO, THREE])
    client.get_buffers([ONE, ABSENT], timeout_ms=0)
    client.get(ABSENT, timeout_ms=100)
    client.contains(ONE)
    client.unpin(ONE)
    client.pin(TWO)
    client.hash(ONE)
    client.list()
    client.debug_string()
    client.evict(5)
    client.delete([ONE, TWO, THREE])
    buffer = client.create(ONE, 10, b"metadata")
    client.seal(ONE, pin=True)
    buffer = client.create(TWO, 10)
    client.abort(TWO)
    del buffer
    client.create(FOUR, 10)
    client.seal(FOUR)
    client.set_client_options("name", 1 << 20)


def fork(client):
    held = client.get_buffers([ONE])
    if (child := os.fork()) == 0:
        client.contains(ONE)
        os._exit(0)
    os.waitpid(child, 0)
    del held


def staging_area(client):
    area = client.staging_area("area", [np.int32], [[None]], ["x"], 3, 1 << 20, 1)
    with area.producer() as producer:
        producer.put({"x": np.arange(2, dtype=np.int32)})
        producer.put({"x": LARGE})
        with producer.reserve({"x": ((2,), np.int32)}) as element:
            element["x"][:] = 1
        del element
        area.size()
        area.peek(1)
        area.get()
        producer.end_epoch()
        list(area.epoch())
        with contextlib.suppress(TimeoutError):
            area.get(timeout_ms=100)
    area.clear()
    area.delete()
    untyped = client.staging_area("untyped")
    untyped.put([np.float32(1)])
    with contextlib.suppress(ValueError), untyped.producer():
        raise ValueError("it failed")
    untyped.close()


def barrier(client):
    keyed = client.barrier("barrier", [np.int32, np.float32], [(), (2,)], producers=2)
    keyed.insert_many(0, ["k", "l", "m"], np.arange(3, dtype=np.int32))
    keyed.insert_many(1, ["l", "k"], np.ones((2, 2), np.float32))
    keyed.incomplete_size()
    keyed.take_many(1)
    keyed.close()
    keyed.close(cancel_pending_enqueues=True)
    keyed.take_many(2, allow_small_batch=True)


if __name__ == "__main__":
    connected = plasma.connect(sys.argv[1], num_retries=0)
    for calls in (objects, fork, staging_area, barrier):
        calls(connected)
