"""`make bench`: tfplasma-serve beside gRPC, as docs/serving.md says.

With the argument "caller" it is one of the callers, a measure.Worker for "SOCKET WIDTH SECONDS".
"""

import contextlib
import functools
import json
import subprocess
import sys
import tempfile
import time

import numpy as np
from measure import ROOT, p99, race, report, worker

import tfplasma as plasma

OURS, PEERS = "tfplasma-serve", {"gRPC, waiting 2 ms": "2ms", "gRPC, not waiting": "0s"}
WIDTHS = {"1 KB": 256, "600 KB": 224 * 224 * 3}
CALLERS, ROUNDS, SECONDS = 16, 5, 1


@functools.cache
def call_through(socket):
    if socket.endswith(OURS):
        return plasma.connect(socket).service("model").call
    import grpc

    predict = grpc.insecure_channel(f"unix:{socket}").unary_unary("/bench.Model/Predict")
    return lambda row: np.frombuffer(predict(row.tobytes()), np.float32).reshape(1, -1)


def be_a_caller():
    for line in sys.stdin:
        socket, width, seconds = line.split()
        call, row = call_through(socket), np.ones((1, int(width)), np.float32)
        assert abs(call(row).sum() - 1) < 1e-3
        times, end = [], time.perf_counter() + float(seconds)
        while (start := time.perf_counter()) < end:
            call(row)
            times.append(time.perf_counter() - start)
        print(json.dumps(times), flush=True)


def export_model(folder, width):
    """A classifier of 256 of the row's numbers, so that it is small whatever the request."""
    import keras

    row = keras.Input([width])
    hidden = keras.layers.Dense(64, "relu")(row[:, :: width // 256])
    keras.Model(row, keras.layers.Dense(10, "softmax")(hidden)).export(folder, verbose=False)


def start_servers(stack, folder):
    commands = {
        OURS: [ROOT / "bin/tfplasma-serve", folder, "-s", f"{folder}/{OURS}", "--max-batch", "32"]
    }
    for name, wait in PEERS.items():
        commands[name] = [ROOT / ".tools/bin/grpcserver", folder, f"{folder}/{wait}", wait]
    for command in commands.values():
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(server.terminate)
        next(line for line in server.stderr if "INFO serving" in line)
    return {OURS: f"{folder}/{OURS}"} | {name: f"{folder}/{wait}" for name, wait in PEERS.items()}


def bench(title, width, callers):
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        export_model(folder, width)
        sockets = start_servers(stack, folder)
        waits = {name: [] for name in sockets}

        def crowd(name, seconds=SECONDS):
            for caller in callers:
                caller.start(sockets[name], width, seconds)
            times = [t for caller in callers for t in caller.finish()]
            waits[name] += times if seconds == SECONDS else []
            return [seconds / max(len(times), 1)]

        for name in sockets:
            crowd(name, 0.2)
        crowds = {name: functools.partial(crowd, name) for name in sockets}
        each = race(f"{title} from {CALLERS} callers, for each call", crowds, ROUNDS)
        alone = {name: callers[0](socket, width, SECONDS / 2) for name, socket in sockets.items()}
        lone = race(f"{title} from a lone caller", alone, ROUNDS)
    tails = {name: p99(times) for name, times in waits.items()}
    print("  p99 in the crowd, in µs:", {name: round(t * 1e6) for name, t in tails.items()})

    def best(figures):
        return min(figures[name] for name in PEERS)

    yield f"Serving {title}: calls a second, over gRPC's", best(each) / each[OURS]
    yield f"Serving {title}: p99, over gRPC's", tails[OURS] / best(tails)
    yield f"Serving {title}: a lone call, over gRPC's", lone[OURS] / best(lone)


if __name__ == "__main__" and sys.argv[1:] == ["caller"]:
    be_a_caller()
elif __name__ == "__main__":
    with contextlib.ExitStack() as running:
        command = sys.executable, __file__, "caller"
        everyone = [running.enter_context(worker(*command)) for _ in range(CALLERS)]
        report([row for name, size in WIDTHS.items() for row in bench(name, size, everyone)])
