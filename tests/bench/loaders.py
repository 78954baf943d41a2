"""`make bench`: a Loader beside other loaders, as docs/loader.md says."""

import collections
import contextlib
import os
import statistics
import sys
import time
from pathlib import Path

from loader_worker import LOADERS, Source, consume
from measure import MIB, ROOT, race, report, shared_bytes, status_bytes, worker

import tfplasma as plasma
from helpers import descendants

OURS, ALONE = "tfplasma.Loader", "no hand-off"
WITH_PROCESSES = ["DataLoader", "DataLoader, as NumPy", "Grain", "PyDataset"]
WORKS = {
    "cast": "19 MB, cast",
    "stack": "19 MB, cast and stacked",
    "jpeg": "19 MB, from JPEG",
    "small": "8 KB",
}
ROUNDS = 3


def start_contenders(stack):
    contenders = {}
    for name in [ALONE, *LOADERS]:
        python = sys.executable if "PyDataset" in name else ROOT / ".tools/neighbours/bin/python"
        command = python, ROOT / "tests/bench/loader_worker.py", name
        # The Loader gives its workers these, so every contender gets them.
        tuning = {f"MALLOC_{limit}_THRESHOLD_": str(1 << 30) for limit in ("MMAP", "TRIM")}
        contenders[name] = stack.enter_context(worker(*command, TF_CPP_MIN_LOG_LEVEL="3", **tuning))
    return contenders


def bench_rates(contenders):
    cpu, first = collections.defaultdict(list), collections.defaultdict(list)

    def timing(name, work):
        def run():
            seconds, cpu_seconds, first_seconds = contenders[name](work)()
            cpu[name, work].append(cpu_seconds)
            first[name].append(first_seconds)
            return [seconds]

        return run

    for work, title in WORKS.items():
        times = race(f"One batch: {title}", {n: timing(n, work) for n in contenders}, ROUNDS)
        best = min(WITH_PROCESSES, key=times.get)
        for peer in (best, ALONE):
            yield f"{title}, against {peer}", times[peer] / times[OURS]
    ours, theirs = (statistics.median(cpu[name, "cast"]) for name in (OURS, "DataLoader"))
    print(
        f"\nThe trainer's CPU for 19 MB: {ours * 1e6:.0f} µs; DataLoader's: {theirs * 1e6:.0f} µs"
    )
    yield "The trainer's CPU time, over DataLoader's", ours / theirs
    ours, theirs = (statistics.median(first[name]) for name in (OURS, "Grain"))
    print(f"The first batch: {ours:.2f} s; Grain's: {theirs:.2f} s")
    yield "Time to the first batch, over Grain's", ours / theirs


def memory_of_all():
    """Returns the MiB of this process, its store, and the newest supervisor with its workers."""
    store, *_, supervisor = map(
        int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    )
    pids = [os.getpid(), store, supervisor, *descendants(supervisor)]
    return (sum(status_bytes("RssAnon", pid) for pid in pids) + shared_bytes(store)) / MIB


def waits_over_epochs(persistent):
    """Returns a slow trainer's waits for an epoch's first batch and the others, and the growth."""
    first_waits, later_waits, memory = [], [], []
    with plasma.Loader(
        Source("cast", 10), shuffle=True, workers=2, persistent=persistent
    ) as loader:
        for _ in range(100):
            waits, asked = [], time.perf_counter()
            for batch in loader:
                waits.append(time.perf_counter() - asked)
                consume(batch)
                if len(waits) == len(loader):
                    memory.append(memory_of_all())
                time.sleep(0.008)
                asked = time.perf_counter()
            first_waits.append(waits[0])
            later_waits += waits[1:]
    growth = statistics.median(memory[75:]) - statistics.median(memory[25:50])
    return statistics.median(first_waits), statistics.median(later_waits), growth


def bench_epochs():
    for kind, persistent in (("new", False), ("persistent", True)):
        first, later, growth = waits_over_epochs(persistent)
        yield f"The pause between epochs, with {kind} workers", f"{(first - later) * 1e3:+.2f} ms"
        yield f"Growth of memory over 50 epochs, with {kind} workers", f"{growth:+.1f} MiB"


if __name__ == "__main__":
    with contextlib.ExitStack() as running:
        rates = list(bench_rates(start_contenders(running)))
    report([*rates, *bench_epochs()])
