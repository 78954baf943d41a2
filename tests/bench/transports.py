"""`make bench`: rings against the socket, on an idle machine and on a crowded one."""

import contextlib
import statistics
import sys
import time

from measure import (
    CC_WORKER,
    GO_WORKER,
    KIB,
    PYTHON_WORKER,
    at_least,
    at_most,
    p99,
    race,
    report,
    store,
    worker,
)

TRANSPORTS = ("ring", "socket")
# It takes steps from one input line to the next, and then prints how long each took.
TRAINER = """
import json, select, sys, time, tensorflow as tf
matrix = tf.random.uniform([512, 512])
step = tf.function(lambda: tf.reduce_sum(tf.tanh(matrix @ matrix) @ matrix))
step()
print("[]", flush=True)
while sys.stdin.readline():
    print("[]", flush=True)
    times = []
    while not select.select([sys.stdin], [], [], 0)[0]:
        start = time.perf_counter()
        step().numpy()
        times.append(time.perf_counter() - start)
    sys.stdin.readline()
    print(json.dumps(times), flush=True)
"""


def bench_alone(socket):
    rows = []
    for language, program in {"Go": GO_WORKER, "C++": CC_WORKER}.items():
        with contextlib.ExitStack() as stack:
            workers = {
                t: stack.enter_context(worker(program, socket, TFPLASMA_TRANSPORT=t))
                for t in TRANSPORTS
            }
            ring, plain = race(
                f"1 KiB put + get from {language}",
                {t: w("put_get", KIB, 10_000) for t, w in workers.items()},
            ).values()
        rows.append(
            at_least(f"1 KiB put + get from {language}, against the socket", plain / ring, 5)
        )
    return rows


def bench_crowd(title, crews, trainer=None):
    seconds, tails, steps = ({t: [] for t in TRANSPORTS} for _ in range(3))

    def contender(transport):
        def run():
            if trainer:
                trainer("start")()
            start = time.perf_counter()
            for client in crews[transport]:
                client.start("cycle", KIB, 2000)
            times = [t for client in crews[transport] for t in client.finish()]
            seconds[transport].append(time.perf_counter() - start)
            tails[transport].append(p99(times))
            if trainer:
                steps[transport].append(statistics.mean(trainer("stop")()))
            return times

        return run

    race(title, {transport: contender(transport) for transport in TRANSPORTS})

    def ring_over_socket(figures):
        return statistics.median(figures["ring"]) / statistics.median(figures["socket"])

    return [
        at_least(f"{title}: throughput against the socket", 1 / ring_over_socket(seconds), 0.9),
        at_most(f"{title}: p99 over the socket's", ring_over_socket(tails), 1.1),
        *(
            [at_most(f"{title}: the step's time over the socket's", ring_over_socket(steps), 1.1)]
            if trainer
            else []
        ),
    ]


def main():
    with store("-m", "1GiB") as (socket, _), contextlib.ExitStack() as stack:
        rows = bench_alone(socket)
        crews = {
            t: [
                stack.enter_context(
                    worker(*PYTHON_WORKER, "tfplasma", socket, TFPLASMA_TRANSPORT=t)
                )
                for _ in range(8)
            ]
            for t in TRANSPORTS
        }
        rows += bench_crowd("Eight clients", crews)
        trainer = stack.enter_context(
            worker(sys.executable, "-c", TRAINER, TF_CPP_MIN_LOG_LEVEL="3")
        )
        trainer.finish()
        rows += bench_crowd("Eight and a trainer", crews, trainer)
        rows += bench_crowd(
            "One and a trainer", {t: crew[:1] for t, crew in crews.items()}, trainer
        )
    report(rows)


if __name__ == "__main__":
    main()
