"""How the benchmarks run, compare and report. docs/performance.md gives the method."""

import contextlib
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "bench-results"
WORKER_SCRIPT = ROOT / "tests/bench/client_worker.py"
PYTHON_WORKER = (sys.executable, WORKER_SCRIPT)
GO_WORKER = ROOT / "bazel-bin/tests/bench/goworker/goworker_/goworker"
CC_WORKER = ROOT / "bazel-bin/tests/bench/cc_worker"

_races = {}


def timed(work, count):
    work()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def p99(times):
    return sorted(times)[len(times) * 99 // 100]


def _busy_seconds():
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def race(title, contenders, count=15):
    """Alternates the contenders, prints each one's times, and returns their medians."""
    rounds = {name: [] for name in contenders}
    busy, elapsed = dict.fromkeys(contenders, 0.0), dict.fromkeys(contenders, 0.0)
    for seed in range(count):
        # Shuffled, because each leaves the caches and the scheduler in its own state.
        for name, run in random.Random(seed).sample(list(contenders.items()), len(contenders)):
            busy_before, start = _busy_seconds(), time.perf_counter()
            rounds[name].append(run())
            elapsed[name] += time.perf_counter() - start
            busy[name] += _busy_seconds() - busy_before
    print(f"\n{title}, in µs over {count} rounds")
    print(f"  {'':<34}{'median':>13}{'lowest':>13}{'highest':>13}{'p99':>13}{'CPU':>13}")
    _races[title] = figures = {}
    for name, each in rounds.items():
        medians, times = [statistics.median(one) for one in each], [t for one in each for t in one]
        figures[name] = {
            "median": statistics.median(medians),
            "lowest": min(medians),
            "highest": max(medians),
            "p99": p99(times),
            "cpu": statistics.mean(times) * busy[name] / elapsed[name],
        }
        print(
            f"  {name:<34}" + "".join(f"{1e6 * t:>13,.1f}" for t in figures[name].values()),
            flush=True,
        )
    return {name: figure["median"] for name, figure in figures.items()}


def cpu_seconds(title):
    """Returns the whole machine's CPU time for one try of each contender in an earlier race."""
    return {name: figures["cpu"] for name, figures in _races[title].items()}


def print_rows(rows):
    """Prints each row's name and figure. A figure is a ratio, or text that has its unit."""
    print()
    for name, figure in rows:
        print(f"{name:<60}{figure if isinstance(figure, str) else f'{figure:.2f}x':>11}")


def report(rows):
    """Prints the rows, and saves them and this script's races for summary.py."""
    print_rows(rows)
    RESULTS.mkdir(exist_ok=True)
    saved = {"figures": rows, "seconds": _races}
    (RESULTS / f"{Path(sys.argv[0]).stem}.json").write_text(json.dumps(saved, indent=1))


def status_bytes(field, pid="self"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(dict(line.split(":", 1) for line in lines)[field].split()[0]) * KIB


def shared_bytes(store_pid):
    """Returns what the store's memory file has resident."""
    for path in Path(f"/proc/{store_pid}/fd").iterdir():
        if os.readlink(path).startswith("/memfd:tfplasma "):
            return path.stat().st_blocks * 512


@contextlib.contextmanager
def running(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


@contextlib.contextmanager
def store(*flags):
    socket, (ready, told) = f"/tmp/tfplasma-bench-{os.urandom(8).hex()}.sock", os.pipe()
    command = [ROOT / "bin/tfplasma", "store", "-s", socket, "--ready-fd", str(told), *flags]
    with subprocess.Popen(command, pass_fds=[told]) as process, open(ready) as readiness:
        os.close(told)
        try:
            assert readiness.read() == "ready\n"
            yield socket, process
        finally:
            process.terminate()


class Worker:
    """A process that answers each line "WORK SIZE COUNT" with the seconds that each try took."""

    def __init__(self, process):
        self.process = process

    def start(self, *order):
        print(*order, file=self.process.stdin, flush=True)

    def finish(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, *order):
        return lambda: self.start(*order) or self.finish()


@contextlib.contextmanager
def worker(*command, **environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=os.environ | environment, **pipes) as process:
        yield Worker(process)
