"""`make bench`: arrays from one Python process to another, as docs/performance.md says.

Arguments pick some parts by name. It starts vineyard, so it needs a network with only loopback.
"""

import contextlib
import functools
import importlib
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import carriers
import numpy as np
from measure import KIB, MIB, cpu_seconds, race, report, running, store

OURS, ICEORYX, POLLING, PIPE = "tfplasma", "iceoryx2", "iceoryx2, polling", "Pipe"
CARRIERS = {
    OURS: carriers.Area,
    ICEORYX: carriers.Iceoryx,
    POLLING: carriers.PollingIceoryx,
    PIPE: carriers.Pipe,
    "shared_memory": carriers.SharedMemory,
    "vineyard": carriers.Vineyard,
}
BATCH = 32 * 224 * 224 * 3 * 4
STREAMS = {"1 KiB": KIB, "64 KiB": 64 * KIB, "256 KiB": 256 * KIB, "1 MiB": MIB, "19 MB": BATCH}
ROUNDS, PAUSE = 9, 0.003
processes = multiprocessing.get_context("spawn")


def stamp(number):
    return number % 251


def far_end(*arguments):
    try:
        serve(*arguments)
    except Exception:
        os.kill(os.getppid(), signal.SIGINT)  # The near end would wait for ever.
        raise


def serve(orders, outward, inward):
    """Sends streams through the outward carriers, and echoes what the inward ones bring."""
    for name, carrier in outward.items():
        carrier.open(sends=True)
        if name in inward:
            inward[name].open(sends=False)
    array = np.ones(carrier.size, np.uint8)
    orders.send("open")
    for work, name, count in iter(orders.recv, None):
        carrier = outward[name]
        for number in range(count):
            if work == "fill":
                carrier.fill(stamp(number))
            else:
                array[-1] = inward[name].receive() if work == "echo" else stamp(number)
                carrier.send(array)


@contextlib.contextmanager
def far_ends(sockets, names, size, both_ways=False, count=1):
    """Yields the carriers from the far ends, those to them, and a pipe for orders to each."""
    coming = {name: CARRIERS[name](processes, sockets, size) for name in names}
    going = {name: CARRIERS[name](processes, sockets, size) for name in names if both_ways}
    pipes = [processes.Pipe() for _ in range(count)]
    ends = [processes.Process(target=far_end, args=(far, coming, going)) for _, far in pipes]
    for end in ends:
        end.start()
    try:
        for carrier in going.values():
            carrier.open(sends=True)
        for orders, _ in pipes:
            orders.recv()
        for carrier in coming.values():
            carrier.open(sends=False)
            if isinstance(carrier, carriers.Iceoryx):
                carrier.connect()
        yield coming, going, [orders for orders, _ in pipes]
    finally:
        for end, (orders, _) in zip(ends, pipes, strict=True):
            orders.send(None)
            end.join(5)
            end.kill()
        for carrier in [*coming.values(), *going.values()]:
            carrier.close()


def burn():
    while True:
        pass


@contextlib.contextmanager
def busy_cores():
    with contextlib.ExitStack() as burners:
        for _ in os.sched_getaffinity(0):
            burners.enter_context(running(burn))
        yield


def stream(carrier, writers, work, name, count):
    """Returns the time for each message, from the first one's arrival to the last one's."""
    for orders in writers:
        orders.send((work, name, count // len(writers)))
    receive, stamps = carrier.receive, [carrier.receive()]
    start = time.perf_counter()
    stamps += [receive() for _ in range(count - 1)]
    seconds = time.perf_counter() - start
    expected = [stamp(number) for number in range(count // len(writers))] * len(writers)
    assert stamps == expected if len(writers) == 1 else sorted(stamps) == sorted(expected)
    return [seconds / (count - 1)]


def messages_in_a_round(run):
    """Returns a count that lasts about a fifth of a second, however fast the carrier is."""
    count = 2 * carriers.DEPTH
    # The first few messages are slower than the rest, so one short run would guess far too few.
    while (seconds := run(count)[0]) * count < 0.1:
        count *= 2
    return max(int(0.2 / seconds), 24)


def race_streams(title, sockets, names, size, work="send"):
    with far_ends(sockets, names, size) as (coming, _, writers):
        runs = {}
        for name in names:
            run = functools.partial(stream, coming[name], writers, work, name)
            runs[name] = functools.partial(run, messages_in_a_round(run))
        return race(f"A stream of {title}", runs, ROUNDS)


def bench_streams(sockets):
    for title, size in STREAMS.items():
        times = race_streams(title, sockets, CARRIERS, size)
        yield f"A stream of {title}, against iceoryx2", times[ICEORYX] / times[OURS]
        yield "  and against it polling", times[POLLING] / times[OURS]


def bench_batches(sockets):
    names = [OURS, ICEORYX, POLLING]
    filled = race_streams("19 MB, filled in place", sockets, names, BATCH, "fill")
    with busy_cores():
        busy = race_streams("19 MB, with every core busy", sockets, names, BATCH)
    for how, times in [("filled in place", filled), ("on busy cores", busy)]:
        yield f"19 MB {how}, against iceoryx2", min(times[ICEORYX], times[POLLING]) / times[OURS]


def bench_writers(sockets):
    with far_ends(sockets, [OURS], KIB, count=4) as (coming, _, writers):
        runs = {
            f"{count} of them": functools.partial(
                stream, coming[OURS], writers[:count], "send", OURS, 60_000
            )
            for count in (1, 4)
        }
        one, four = race("A stream of 1 KiB from several writers", runs, ROUNDS).values()
    yield "Four writers, against one", one / four


def round_trips(there, back, orders, name, count, pause, average):
    orders.send(("echo", name, count))
    array, times = np.ones(KIB, np.uint8), []
    for number in range(count):
        if pause:
            time.sleep(pause)
        array[-1], start = stamp(number), time.perf_counter()
        there.send(array)
        assert back.receive() == stamp(number)
        times.append(time.perf_counter() - start)
    return [statistics.fmean(times)] if average else times


def bench_trips(sockets):
    names = [OURS, PIPE, ICEORYX, "shared_memory"]
    with far_ends(sockets, names, KIB, both_ways=True) as (coming, going, (orders,)):

        def against_pipe(pace, count, pause=0, average=False):
            arguments = count, pause, average
            runs = {
                n: functools.partial(round_trips, going[n], coming[n], orders, n, *arguments)
                for n in names
            }
            times = race(f"A round trip of 1 KiB, {pace}", runs, ROUNDS)
            return f"A round trip {pace}, against Pipe", times[PIPE] / times[OURS]

        yield against_pipe("back to back", 10_000)
        yield against_pipe("paused", 100, PAUSE)
        # On busy cores, the rare trips that wait for a whole time slice matter most.
        with busy_cores():
            yield against_pipe("on busy cores", 200, PAUSE, average=True)
    cpu = cpu_seconds("A round trip of 1 KiB, back to back")
    yield "CPU time for a round trip, over Pipe's", cpu[OURS] / cpu[PIPE]


@contextlib.contextmanager
def vineyard():
    command = importlib.import_module("vineyard.deploy.utils").find_vineyardd_path()
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "vineyard.sock")
        flags = ["--socket", socket, "--size", "1Gi", "--meta", "local", "--rpc=false"]
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([command, *flags, "--reserve_memory"], **quietly) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, "vineyardd did not start"
                    time.sleep(0.05)
                yield str(socket)
            finally:
                server.terminate()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    PARTS = {
        "streams": bench_streams,
        "batches": bench_batches,
        "writers": bench_writers,
        "trips": bench_trips,
    }
    with store("-m", "1GiB") as (ours, _), vineyard() as theirs:
        paths = {"tfplasma": ours, "vineyard": theirs}
        report([row for part in sys.argv[1:] or PARTS for row in PARTS[part](paths)])
