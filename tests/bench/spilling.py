"""`make bench`: ten times a store's capacity, to disk and back, as docs/sharing.md says.

With the argument "ray" it is that peer, a measure.Worker. Ray probes the network, so it must be
started through tests/support/loopback_only.py.
"""

import json
import mmap
import os
import sys
import tempfile
import time

import numpy as np
from measure import MIB, ROOT, race, report, store, worker

CAPACITY, SIZE, COUNT, ROUNDS = 256 * MIB, 16 * MIB, 160, 3
OURS, RAY, DISK = "tfplasma", "Ray", "The disk, with O_DIRECT"
ARRAY = np.random.default_rng(0).integers(1, 255, SIZE, np.uint8)


def out_and_back(put, get):
    """Returns the seconds for each object on its way out, and on its way back."""
    start = time.perf_counter()
    names = [put(ARRAY) for _ in range(COUNT)]
    middle = time.perf_counter()
    for name in names:
        assert get(name)[-1] == ARRAY[-1]
    return (middle - start) / COUNT, (time.perf_counter() - middle) / COUNT


def ours(folder):
    import tfplasma

    with store("-m", str(CAPACITY), "--spill", folder) as (socket, _):
        client = tfplasma.connect(socket)
        return out_and_back(client.put, client.get)


def disk(folder):
    file, memory = os.open(folder, os.O_TMPFILE | os.O_RDWR | os.O_DIRECT), mmap.mmap(-1, SIZE)
    memory[:] = ARRAY

    def put(_):
        os.write(file, memory)
        if os.lseek(file, 0, os.SEEK_CUR) == SIZE * COUNT:
            os.fdatasync(file)  # The last write ends only once the disk has them all.
        return os.lseek(file, 0, os.SEEK_CUR) - SIZE

    try:
        return out_and_back(put, lambda offset: os.preadv(file, [memory], offset) and memory)
    finally:
        os.close(file)


def be_ray():
    from client_worker import Ray

    for line in sys.stdin:
        ray = Ray(CAPACITY, object_spilling_directory=line.strip()).ray
        print(json.dumps(out_and_back(ray.put, ray.get)), flush=True)
        ray.shutdown()


def bench_spilling():
    isolated = sys.executable, ROOT / "tests/support/loopback_only.py"
    command = *isolated, ROOT / ".tools/bench/bin/python", __file__, "ray"
    with tempfile.TemporaryDirectory(dir=ROOT / ".tools") as folder, worker(*command) as ray:
        runs = {OURS: lambda: ours(folder), RAY: ray(folder), DISK: lambda: disk(folder)}
        returns = {name: [] for name in runs}

        def outward(name):
            out, back = runs[name]()
            returns[name].append(back)
            os.sync()  # What one leaves in the page cache must not slow the next.
            return [out]

        out = race("16 MiB to disk", {n: lambda n=n: outward(n) for n in runs}, ROUNDS)
        back = race("16 MiB from disk", {n: lambda n=n: [returns[n].pop()] for n in runs}, ROUNDS)
    for way, times in (("out", out), ("back", back)):
        for peer in (DISK, RAY):
            yield f"Spilling, {way}, against {peer}", times[peer] / times[OURS]


if __name__ == "__main__":
    be_ray() if sys.argv[1:] == ["ray"] else report(list(bench_spilling()))
