"""Under MultiWorkerMirroredStrategy, fit trains on each row once."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from loopback_only import is_isolated

# Keras 3 cannot run under this strategy with any dataset, so this uses tf_keras.
WORKER = """
import os
import numpy as np, tensorflow as tf, tf_keras, tfplasma

strategy, rows = tf.distribute.MultiWorkerMirroredStrategy(), np.arange(67)[:, None]

class Counting(tf_keras.Model):
    def __init__(self):
        super().__init__()
        self.seen = tf.Variable(tf.zeros(len(rows)), False, aggregation=tf.VariableAggregation.SUM)

    def train_step(self, batch):
        self.seen.assign_add(tf.reduce_sum(tf.one_hot(batch[:, 0], len(rows)), 0))
        return {}

try:
    tfplasma.Loader(rows, 8)
except ValueError as error:
    print(error)
for workers in (0, 1):
    with strategy.scope():
        model = Counting()
        model.compile("sgd")
    with tfplasma.Loader(rows, 8, shuffle=True, shard="auto", workers=workers) as loader:
        model.fit(loader.dataset(), epochs=2, verbose=0)
    print(set(model.seen.numpy().tolist()))
"""


def free_address():
    with socket.create_server(("localhost", 0)) as listener:
        return f"localhost:{listener.getsockname()[1]}"


def test_each_row_is_trained_on_once_in_an_epoch():
    assert is_isolated(), "TensorFlow's servers listen on every interface: use loopback_only.py"
    cluster = {"chief": [free_address()], "worker": [free_address()]}
    legacy = {"PYTHONPATH": Path(__file__).parents[2] / ".tools/keras", "TF_USE_LEGACY_KERAS": "1"}
    workers = [
        subprocess.Popen(
            ["timeout", "200", sys.executable, "-c", WORKER],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ
            | legacy
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}})},
        )
        for job in cluster
    ]
    for rank, worker in enumerate(workers):
        refusal, *counts = worker.communicate()[0].splitlines()
        assert f"rank {rank} of 2" in refusal
        assert 'shard="auto"' in refusal
        assert (counts, worker.returncode) == (["{2.0}"] * 2, 0)
