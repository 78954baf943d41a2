"""`make bench`: an object into a tensor. docs/performance.md gives the method."""

import functools
import json
import os
import sys

import numpy as np
from measure import GIB, MIB, at_least, race, report, status_bytes, timed, worker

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
            read = functools.partial(
                plasma.tf_plasma_op.plasma_to_tensor,
                tf.constant(object_id.binary()),
                dtype=tf.int32,
                plasma_store_socket_name=socket,
                **attributes,
            )
            return read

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
    slowdown = times["64 MiB"] / times["1 MiB"]
    return [
        at_least(
            "64 MiB read, against copy=True", times["64 MiB, copy=True"] / times["64 MiB"], 100
        ),
        ("64 MiB read's time over 1 MiB's", f"{slowdown:.2f}x", "at most 2x", slowdown <= 2),
        ("Private memory after summing 1 GiB", f"{growth:+.1f} MiB", "under 16 MiB", growth < 16),
    ]


def serve_reads(socket):
    """Is a worker that reads objects as tensors. The guard is chosen once for a whole process."""
    import tensorflow as tf

    plasma.build_plasma_tensorflow_op()
    for line in sys.stdin:
        object_id, count = line.split()
        name = tf.constant(bytes.fromhex(object_id))
        read = functools.partial(plasma.tf_plasma_op.plasma_to_tensor, name, tf.int32, socket)
        print(json.dumps(timed(read, int(count))), flush=True)


def bench_guard():
    rows = []
    with (
        plasma.start_plasma_store(GIB) as (socket, _),
        worker(sys.executable, __file__, socket, TFPLASMA_GUARD_VIEWS="off") as plain,
        worker(sys.executable, __file__, socket, TFPLASMA_GUARD_VIEWS="on") as guarded,
    ):
        for size in (1, 64):
            name = plasma.connect(socket).put(np.ones(size * MIB // 4, np.int32)).binary().hex()
            contenders = {"plain": plain(name, 300), "guarded": guarded(name, 300)}
            without, with_guard = race(f"An op's read of {size} MiB", contenders).values()
            title = f"An op's read of {size} MiB, guarded over plain"
            rows.append((title, f"{with_guard / without:.2f}x", "", True))
    return rows


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    if len(sys.argv) > 1:
        serve_reads(sys.argv[1])
    else:
        report(bench_ops() + bench_guard())
