"""Go sessions, against copies, Python's sessions and steps with no prefetch. Needs go-env."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import numpy as np
import tensorflow as tf
from measure import race, report, worker


def small_graph():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, 16], name="x")
        tf.nn.relu(x @ np.eye(16, dtype=np.float32) + 1, name="y")
    return graph


def python_round(graph):
    session, values = tf.compat.v1.Session(graph=graph), np.zeros((1, 16), np.float32)
    x, y = graph.get_tensor_by_name("x:0"), graph.get_tensor_by_name("y:0")

    def step():
        start = time.perf_counter()
        session.run(y, {x: values})
        return time.perf_counter() - start

    return lambda: [step() for _ in range(1000)]


def bench_steps(scratch):
    graph, program, graph_path = small_graph(), scratch / "gosteps", scratch / "small.pb"
    graph_path.write_bytes(graph.as_graph_def().SerializeToString())
    subprocess.run(["go", "build", "-o", program, "./tests/bench/gosteps"], check=True)
    with worker(program, "-small", graph_path) as go:
        large = race(
            "A step on one element of a 64 MiB input",
            {name: go(name) for name in ("fed a copy", "PlasmaToTensor", "fed by FromPlasma")},
        )
        in_go = {name: go(name) for name in ("Go Run", "Go RunContext")}
        small = race("A small step", {"Python Session.run": python_round(graph)} | in_go)
    # The first session of a process fixes the size of its intra-op pool.
    with worker(program, "-small", graph_path, TF_NUM_INTRAOP_THREADS="1") as go:
        steps = race(
            "Read, prepare and compute",
            {n: go(n) for n in ("one after the other", "prefetched", "two independent halves")},
        )
    copy, python = large["fed a copy"], small["Python Session.run"]
    overlap = steps["one after the other"] / steps["prefetched"]
    yield "64 MiB by PlasmaToTensor, against a copy", copy / large["PlasmaToTensor"]
    yield "64 MiB by FromPlasma, against a copy", copy / large["fed by FromPlasma"]
    yield "A small Run, against Python", python / small["Go Run"]
    yield "A small RunContext, against Python", python / small["Go RunContext"]
    yield "A step with prefetch, against one without", overlap


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        report(list(bench_steps(Path(directory))))
