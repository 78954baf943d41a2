"""`make bench`: both loaders beside their peers on ordinary work, as docs/loader.md says.

Usage: workloads.py [WORKLOAD...]
"""

import json
import os
import statistics
import sys

from measure import MIB, ROOT, race, report, worker

CORES, ROUNDS = len(os.sched_getaffinity(0)), int(os.environ.get("ROUNDS", "3"))
SLOW, ALONE = "slow reads", "no hand-off"
WORKLOADS = ["small images", "small tensors", "padded text", "Hugging Face", "JPEG", "19 MB", SLOW]
KINDS = {"persistent": True, "new": False}


def contenders_for(work):
    """Returns ours, and the peers with each number of workers that may be their best."""
    counts, ours, peers = [32] if work == SLOW else [CORES, 2 * CORES], {}, {}
    for kind, persistent in KINDS.items():
        ours[f"Loader, {kind}"] = "loader", {"persistent": persistent}
        options = {"persistent": persistent, "workers": counts[0], "ours": True}
        ours[f"tfplasma.torch, {kind}"] = "dataloader", options
        for count in counts:
            options = {"persistent": persistent, "workers": count}
            peers[f"DataLoader, {count} {kind}"] = "dataloader", options
    if work != SLOW:
        peers["DataLoader, in the trainer"] = "dataloader", {"persistent": False, "workers": 0}
        peers["Grain, processes"] = "grain_loader", {"threads": 0, "processes": CORES}
    for threads in [32] if work == SLOW else [CORES]:
        peers[f"Grain, {threads} threads"] = "grain_loader", {"threads": threads, "processes": 0}
        peers[f"SPDL, {threads} threads"] = "spdl_loader", {"threads": threads}
    return ours, peers


def bench_rates(ask, work):
    ours, peers = contenders_for(work)
    everyone = ours | peers | ({} if work == SLOW else {ALONE: ("no_hand_off", {})})
    times = race(f"One item: {work}", {n: ask(work, *how) for n, how in everyone.items()}, ROUNDS)
    print("  Items a second:", "; ".join(f"{name} {1 / time:,.0f}" for name, time in times.items()))
    rows = []
    for name in ours:
        # New workers are compared with the peers that start anew, or have nothing to start.
        unlike = ("persistent", "processes") if name.endswith("new") else ("new",)
        best = min((peer for peer in peers if not peer.endswith(unlike)), key=times.get)
        ratio = times[best] / times[name]
        rows.append((f"{work}: {name}, over {best}", ratio))
    return rows


def bench_start(ask, items):
    medians = {}
    for cls in ("Loader", "tfplasma.torch", "DataLoader"):
        runs = [ask(items, "start_up", {"cls": cls})() for _ in range(ROUNDS)]
        seconds, size = medians[cls] = [statistics.median(each) for each in zip(*runs, strict=True)]
        print(f"{cls}, {items:,} items: first batch in {seconds:.3f} s, {size / MIB:.0f} MiB")
    pairs = zip(("first batch", "memory"), medians["Loader"], medians["DataLoader"], strict=True)
    return [(f"{items:,} items: {what}, over DataLoader's", a / b) for what, a, b in pairs]


if __name__ == "__main__":
    command = ROOT / ".tools/neighbours/bin/python", ROOT / "tests/bench/workload_runs.py"
    with worker(*command, OMP_NUM_THREADS="1", PYTHONWARNINGS="ignore") as runner:

        def ask(*order):
            return runner(json.dumps(order))

        rows = []
        for work in sys.argv[1:] or [*WORKLOADS, "1000000", "10000000"]:
            rows += bench_start(ask, int(work)) if work.isdigit() else bench_rates(ask, work)
    report(rows)
