"""`make bench`: one client's requests to a store, beside Plasma and Ray."""

import contextlib
import sys

from measure import KIB, MIB, PYTHON_WORKER, ROOT, WORKER_SCRIPT, race, report, store, worker

OURS, PLASMA, RAY, MIXED = "tfplasma", "Plasma 11", "Ray", "pyarrow 11 on our store"
SIZES = {
    "1 KiB": KIB,
    "16 KiB": 16 * KIB,
    "128 KiB": 128 * KIB,
    "1 MiB": MIB,
    "8 MiB": 8 * MIB,
    "64 MiB": 64 * MIB,
}


def bench_requests():
    old = (ROOT / ".tools/plasma11/bin/python", WORKER_SCRIPT, "pyarrow.plasma")
    isolated = (sys.executable, ROOT / "tests/support/loopback_only.py")
    with contextlib.ExitStack() as stack:
        commands = {
            OURS: (*PYTHON_WORKER, "tfplasma"),
            PLASMA: old,
            RAY: (*isolated, ROOT / ".tools/bench/bin/python", WORKER_SCRIPT, "ray"),
            MIXED: (*old, stack.enter_context(store("-m", "1GiB"))[0]),
        }
        workers = {
            name: stack.enter_context(worker(*command)) for name, command in commands.items()
        }
        for each in workers.values():
            each("cycle", MIB, 1000)()
        times = {}
        for name, size in SIZES.items():
            count = min(max(200 * MIB // size, 8), 1000)
            times[name] = race(
                f"{name} put + get + delete",
                {who: w("cycle", size, count) for who, w in workers.items()},
            )
        gets = race(
            "1 MiB get", {who: workers[who]("get", MIB, 1000) for who in (OURS, PLASMA, RAY)}
        )
    for size, peer in (("1 KiB", PLASMA), ("1 KiB", RAY), ("1 MiB", PLASMA), ("64 MiB", PLASMA)):
        yield f"{size} cycle, against {peer}", times[size][peer] / times[size][OURS]
    yield "1 MiB get, against Plasma 11", gets[PLASMA] / gets[OURS]
    for size in ("1 KiB", "1 MiB", "64 MiB"):
        ratio = times[size][PLASMA] / times[size][MIXED]
        yield f"{size} cycle of pyarrow 11, our store against Plasma", ratio


if __name__ == "__main__":
    report(list(bench_requests()))
