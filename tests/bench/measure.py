"""How the benchmarks compare and report."""

import statistics
from pathlib import Path

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def race(title, contenders, count=15):
    """Alternates the contenders, prints each one's times, and returns their medians."""
    rounds = {name: [] for name in contenders}
    for _ in range(count):
        for name, run in contenders.items():
            rounds[name].append(statistics.median(run()))
    print(f"\n{title}: median, and range of {count} rounds")
    for name, times in rounds.items():
        low, middle, high = (1e6 * f(times) for f in (min, statistics.median, max))
        print(f"  {name:<34}{middle:>10,.1f} µs   {low:,.1f} to {high:,.1f}", flush=True)
    return {name: statistics.median(times) for name, times in rounds.items()}


def at_least(name, ratio, target):
    return name, f"{ratio:.2f}x", f"at least {target}x", ratio >= target


def report(rows):
    print()
    for name, figure, target, met in rows:
        print(f"{name:<56}{figure:>10}   {target:<16}{'met' if met else 'MISSED'}")


def status_bytes(field, pid="self"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(dict(line.split(":") for line in lines)[field].split()[0]) * KIB
