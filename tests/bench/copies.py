"""`make bench`: large puts, against the best that a copy can do."""

import contextlib
import functools
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from measure import CC_WORKER, GO_WORKER, MIB, PYTHON_WORKER, race, report, store, timed, worker

import tfplasma as plasma

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
CYCLE = "Python, with get and delete"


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


def plain_copies(size, count, in_cc):
    cores = len(os.sched_getaffinity(0))
    return {
        f"memcpy, threads: {threads}": functools.partial(timed, threaded_copy(size, threads), count)
        for threads in sorted({min(cores, n) for n in (1, 2, 4, 8)})
    } | {"streaming stores, all threads": in_cc("copy", size, count)}


def op_puts(socket, size, count):
    import tensorflow as tf

    plasma.build_plasma_tensorflow_op()
    client, tensor, object_id = (
        plasma.connect(socket),
        tf.random.uniform([size // 4]),
        plasma.ObjectID.from_random(),
    )

    def run():
        times = []
        for _ in range(count):
            start = time.perf_counter()
            plasma.tf_plasma_op.tensor_to_plasma([tensor], object_id.binary(), socket)
            times.append(time.perf_counter() - start)
            assert client.get(object_id)[-1] == tensor[-1]
            client.delete([object_id])
        return times

    return run


def first_put(socket, size):
    with worker(*PYTHON_WORKER, "tfplasma", socket) as fresh:
        return fresh("first_put", size, 1)()


def main():
    with contextlib.ExitStack() as stack:
        socket, _ = stack.enter_context(store("-m", "600MiB", "--warm"))
        python = stack.enter_context(worker(*PYTHON_WORKER, "tfplasma", socket))
        go, cc = (
            stack.enter_context(worker(program, socket)) for program in (GO_WORKER, CC_WORKER)
        )
        puts = {
            "Python": python("put", 64 * MIB, 10),
            "Go": go("put", 64 * MIB, 10),
            "the op": op_puts(socket, 64 * MIB, 10),
        }
        copies = plain_copies(64 * MIB, 10, cc)
        times = race("64 MiB put", puts | {CYCLE: python("cycle", 64 * MIB, 10)} | copies)
        best = min(times[name] for name in copies)
        rows = [(f"64 MiB put from {n}, against the best copy", best / times[n]) for n in puts]
        rows.append(("64 MiB cycle, against the best copy", best / times[CYCLE]))
        copies = plain_copies(512 * MIB, 2, cc)
        times = race(
            "A new process's first 512 MiB put",
            {"Python": lambda: first_put(socket, 512 * MIB)} | copies,
            7,
        )
        best = min(times[name] for name in copies)
    report([*rows, ("A first 512 MiB put, against the best copy", best / times["Python"])])


if __name__ == "__main__":
    main()
