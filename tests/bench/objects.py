"""`make bench`: objects and the ops, beside Plasma. docs/performance.md gives the method."""

import contextlib
import functools
import json
import mmap
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from client_worker import CAPACITY
from measure import GIB, KIB, MIB, at_least, race, report, status_bytes

import tfplasma as plasma

HERE = Path(__file__).parent
PLASMA_PYTHON = HERE.parents[1] / ".tools/plasma11/bin/python"
OURS, PLASMA, MIXED = "tfplasma", "Plasma 11", "pyarrow 11 on our store"


@contextlib.contextmanager
def client_worker(python, *arguments):
    command = [python, HERE / "client_worker.py", *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def cycles(size, count):
            print(size, count, file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield cycles


def timed(work, count):
    work()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def threaded_copy(size, threads):
    """Returns a plain copy into warm memory with huge pages, split over threads."""
    source = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    targets = np.array_split(np.frombuffer(memory, np.uint8), threads)
    sources = np.array_split(source, threads)
    pool = ThreadPoolExecutor(threads)

    def copy():
        helpers = [
            pool.submit(np.copyto, *pair) for pair in zip(targets[1:], sources[1:], strict=True)
        ]
        np.copyto(targets[0], sources[0])
        for helper in helpers:
            helper.result()

    return copy


def bench_clients():
    cores = len(os.sched_getaffinity(0))
    copies = {
        f"plain copy, threads: {threads}": functools.partial(
            timed, threaded_copy(64 * MIB, threads), 20
        )
        for threads in sorted({min(cores, n) for n in (1, 2, 4, 8)})
    }
    with (
        plasma.start_plasma_store(CAPACITY) as (socket, _),
        client_worker(sys.executable, "tfplasma") as ours,
        client_worker(PLASMA_PYTHON, "pyarrow.plasma") as theirs,
        client_worker(PLASMA_PYTHON, "pyarrow.plasma", socket) as mixed,
    ):
        times = {}
        for name, size, count in [
            ("1 KiB", KIB, 1000),
            ("1 MiB", MIB, 200),
            ("64 MiB", 64 * MIB, 20),
        ]:
            workers = {OURS: ours, PLASMA: theirs, MIXED: mixed}
            contenders = {who: functools.partial(run, size, count) for who, run in workers.items()}
            times[name] = race(
                f"{name} put + get + delete", contenders | (copies if size > MIB else {})
            )
    small, large = times["1 KiB"], times["64 MiB"]
    best_copy = min(large[name] for name in copies)
    return [
        at_least("1 KiB cycle, against Plasma", small[PLASMA] / small[OURS], 3),
        at_least("64 MiB cycle, against Plasma", large[PLASMA] / large[OURS], 2),
        at_least("64 MiB cycle, against the best plain copy", best_copy / large[OURS], 0.8),
        *(
            at_least(
                f"{name} cycle of pyarrow 11, our store against Plasma", t[PLASMA] / t[MIXED], 1
            )
            for name, t in times.items()
        ),
    ]


def bench_ops():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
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


if __name__ == "__main__":
    report(bench_clients() + bench_ops())
