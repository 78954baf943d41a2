"""`make bench`: one client's requests to a store, beside Plasma and Ray."""

import contextlib
import sys

from measure import (
    KIB,
    MIB,
    PYTHON_WORKER,
    ROOT,
    WORKER_SCRIPT,
    at_least,
    race,
    report,
    store,
    worker,
)

OURS, PLASMA, RAY, MIXED = "tfplasma", "Plasma 11", "Ray", "pyarrow 11 on our store"
SIZES = {
    "1 KiB": KIB,
    "16 KiB": 16 * KIB,
    "128 KiB": 128 * KIB,
    "1 MiB": MIB,
    "8 MiB": 8 * MIB,
    "64 MiB": 64 * MIB,
}


def main():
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

    def cycle(size, peer, target):
        return at_least(
            f"{size} cycle, against {peer}", times[size][peer] / times[size][OURS], target
        )

    report(
        [
            cycle("1 KiB", PLASMA, 10),
            cycle("1 KiB", RAY, 25),
            cycle("1 MiB", PLASMA, 4),
            cycle("64 MiB", PLASMA, 2),
            at_least("1 MiB get, against Plasma 11", gets[PLASMA] / gets[OURS], 10),
            *(
                at_least(
                    f"{size} cycle of pyarrow 11, our store against Plasma",
                    times[size][PLASMA] / times[size][MIXED],
                    1,
                )
                for size in ("1 KiB", "1 MiB", "64 MiB")
            ),
        ]
    )


if __name__ == "__main__":
    main()
