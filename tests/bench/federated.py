"""Our worker beside TFF's own, under the real client. docs/federated.md gives the method."""

import contextlib
import statistics
import time
from unittest import mock

import averaging
import numpy as np
import tensorflow_federated as tff
import workers
from measure import MIB, race, report, status_bytes

OURS, STOCK = "tfplasma-worker", "stock worker"
PROGRAMS = {OURS: workers.OURS, STOCK: workers.STOCK}
CLIENTS, ELEMENTS = 32, 64 * MIB // 4


@contextlib.contextmanager
def new_workers():
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(workers.start(path)) for name, path in PROGRAMS.items()}


@contextlib.contextmanager
def timed_requests():
    """Collects the time of each request that carries a value, without the client's conversions."""
    stub, times = tff.framework.RemoteExecutorGrpcStub, []

    def timed(method):
        def send(*arguments):
            start = time.perf_counter()
            reply = method(*arguments)
            times.append(time.perf_counter() - start)
            return reply

        return send

    methods = {
        name: timed(getattr(stub, name)) for name in ("create_value", "create_call", "compute")
    }
    with mock.patch.multiple(stub, **methods):
        yield times


def compare(title, running, computation, *arguments, count):
    """Returns each worker's median time. The first call, which compiles, is not counted."""
    in_requests = {name: [] for name in running}

    def timer(name):
        def once():
            with timed_requests() as requests:
                start = time.perf_counter()
                running[name].run(computation, *arguments)
                took = time.perf_counter() - start
            in_requests[name].append(sum(requests))
            return [took]

        once()
        return once

    medians = race(title, {name: timer(name) for name in running}, count)
    for name, times in in_requests.items():
        print(f"  {name:<34}{1e6 * statistics.median(times[1:]):>13,.1f} of it in requests")
    return medians


def rounds(process):
    for clients in (10, 100):
        with new_workers() as running:
            title = f"A round of federated averaging, {clients} clients"
            state, data = running[STOCK].run(process.initialize), averaging.datasets(clients)
            times = compare(title, running, process.next, state, data, count=21)
        yield f"{title}: time", times[OURS] / times[STOCK]


def broadcasts():
    tensor, index = tff.TensorType(np.float32, [ELEMENTS]), np.float32
    parameters = tff.FederatedType(tensor, tff.SERVER), tff.FederatedType(index, tff.CLIENTS)
    scale = tff.tensorflow.computation(lambda x, factor: x * factor, tensor, index)
    factors = [float(i) for i in range(CLIENTS)]
    cases = {
        "Broadcast and sum of 64 MiB": (
            lambda x, _: tff.federated_sum(tff.federated_broadcast(x)),
            CLIENTS,
        ),
        "Broadcast, scale and sum of 64 MiB": (
            lambda x, f: tff.federated_sum(
                tff.federated_map(scale, (tff.federated_broadcast(x), f))
            ),
            sum(factors),
        ),
    }
    for title, (body, gain) in cases.items():
        computation = tff.federated_computation(body, *parameters)
        arguments = (np.arange(ELEMENTS) % 251).astype(np.float32), factors
        with new_workers() as running:
            for worker in running.values():
                assert np.array_equal(worker.run(computation, *arguments), gain * arguments[0])
            times = compare(title, running, computation, *arguments, count=9)
            peaks = {name: status_bytes("VmHWM", w.process.pid) for name, w in running.items()}
        for name, peak in peaks.items():
            print(f"  {name:<34}{peak / MIB:>13,.0f} MiB at its peak")
        yield f"{title}: speed", times[STOCK] / times[OURS]
        yield f"{title}: peak memory", peaks[OURS] / peaks[STOCK]


def growth(process):
    print("\nResident memory in MiB, after rounds 20 and 200 of federated averaging")
    data, grown = averaging.datasets(10), {}
    with new_workers() as running:
        for name, worker in running.items():
            state, sizes = worker.run(process.initialize), []
            for _ in range(200):
                state = worker.run(process.next, state, data).state
                sizes.append(status_bytes("VmRSS", worker.process.pid))
            print(f"  {name:<34}{sizes[19] / MIB:>13,.0f}{sizes[199] / MIB:>13,.0f}")
            grown[name] = sizes[199] / sizes[19] - 1
    yield "Memory from round 20 to round 200", f"{grown[OURS]:+.1%}"


if __name__ == "__main__":
    process = averaging.averaging()
    report([*rounds(process), *broadcasts(), *growth(process)])
