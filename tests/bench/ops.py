"""`make bench`: an object into a tensor. docs/performance.md gives the method."""

import functools
import mmap
import os

import numpy as np
from measure import GIB, MIB, race, report, status_bytes, timed

import tfplasma as plasma


def bench_ops():
    import tensorflow as tf

    plasma.build_plasma_tensorflow_op()
    with plasma.start_plasma_store(2 * GIB) as (socket, _):
        client = plasma.connect(socket)

        def reader(size, **attributes):
            object_id = plasma.ObjectID.from_random()
            array = client.create_array(object_id, size // 4, np.int32)
            array[:] = 1
            client.seal(object_id)
            return functools.partial(
                plasma.tf_plasma_op.plasma_to_tensor,
                tf.constant(object_id.binary()),
                dtype=tf.int32,
                plasma_store_socket_name=socket,
                **attributes,
            )

        def check(read, size):
            assert int(tf.reduce_sum(read())) == size // 4
            return read

        times = race(
            "An object into a tensor, eagerly",
            {
                "1 MiB": functools.partial(timed, check(reader(MIB), MIB), 300),
                "64 MiB": functools.partial(timed, check(reader(64 * MIB), 64 * MIB), 300),
                "64 MiB, copy=True": functools.partial(
                    timed, check(reader(64 * MIB, copy=True), 64 * MIB), 5
                ),
            },
        )
        read = reader(GIB)
        before = status_bytes("RssAnon")
        tensor = read()
        check(lambda: tensor, GIB)
        growth = (status_bytes("RssAnon") - before) / MIB
    return [
        ("64 MiB read, against copy=True", times["64 MiB, copy=True"] / times["64 MiB"]),
        ("64 MiB read's time over 1 MiB's", times["64 MiB"] / times["1 MiB"]),
        ("Private memory after summing 1 GiB", f"{growth:+.1f} MiB"),
    ]


def fault_a_page():
    with mmap.mmap(-1, mmap.PAGESIZE) as page:
        page[0] = 1


def bench_guard(client, size):
    """Times a view's whole life. After any page fault, its release looks for written pages."""
    object_id = client.put(np.ones(size, np.uint8))
    client.get(object_id).max()
    works = {
        "a view": lambda: client.get(object_id),
        "a view and a fault": lambda: (client.get(object_id), fault_a_page()),
        "a fault": fault_a_page,
    }
    contenders = {name: functools.partial(timed, work, 300) for name, work in works.items()}
    view, both, fault = race(f"A view of {size} bytes", contenders).values()
    return f"A view of {size} bytes, after a fault", (both - fault) / view


def bench_guards():
    with plasma.start_plasma_store(GIB) as (socket, _):
        return [bench_guard(plasma.connect(socket), size) for size in (1024, MIB, 64 * MIB)]


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    report(bench_ops() + bench_guards())
