"""Federated averaging, on data that is sent and on data in the store."""

import os
import subprocess
import sys

import averaging
import grpc
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_federated as tff
from workers import ROOT

EXAMPLE = ROOT / "examples/federated"


@pytest.fixture(scope="module")
def process():
    return averaging.averaging()


@pytest.fixture(scope="module")
def train(process):
    def run(worker, data):
        state, history = worker.run(process.initialize), []
        for _ in range(5):
            state, metrics = worker.run(process.next, state, data)
            history.append(metrics["client_work"]["train"])
        return state, history

    return run


@pytest.fixture(scope="module")
def on_stock(train, stock):
    return train(stock, averaging.datasets(10))


def locally(worker, *arguments):
    """Runs a process that has tfplasma, and its own TensorFlow."""
    command = [ROOT / ".venv/bin/python", *arguments]
    environment = os.environ | {"TFPLASMA_SOCKET": worker.socket}
    return subprocess.check_output(command, env=environment, text=True).split()


def test_it_learns_what_the_stock_worker_does(train, ours, on_stock, assert_close):
    state, history = train(ours, averaging.datasets(10))
    assert_close((state, history), on_stock)
    assert history[-1]["accuracy"] > 0.85
    assert history[-1]["num_examples"] == 1797


def test_it_learns_the_same_from_the_store(train, ours, on_stock, assert_close):
    uris = locally(ours, EXAMPLE / "publish.py")
    data = tff.framework.CreateDataDescriptor(uris, tff.SequenceType(averaging.BATCH))
    assert_close(train(ours, data), on_stock)


def test_data_in_the_store_may_be_larger_than_a_client_can_send(ours):
    rows = "np.arange(40 << 20, dtype=np.int32).reshape(160, -1)"  # 160 MiB.
    put = f"print(tfplasma.connect().put({rows}, pin=True).binary().hex())"
    (object_id,) = locally(ours, "-c", f"import numpy as np, tfplasma; {put}")
    batches = tff.SequenceType(tff.TensorType(np.int32, [None, None]))

    @tff.tensorflow.computation(batches)
    def total(dataset):
        return dataset.reduce(np.int64(0), lambda s, x: s + tf.reduce_sum(tf.cast(x, tf.int64)))

    @tff.federated_computation(tff.FederatedType(batches, tff.CLIENTS))
    def totals(datasets):
        return tff.federated_map(total, datasets)

    def at(*uris):
        return tff.framework.CreateDataDescriptor(list(uris), batches)

    count = 40 << 20
    uri = f"plasma://{object_id}?batch=7"
    assert ours.run(totals, at(uri, uri)) == [count * (count - 1) // 2] * 2
    with pytest.raises(ValueError, match="exceeds maximum"):
        ours.run(totals, [tf.data.Dataset.from_tensors(np.zeros((1, count), np.int32))])
    with pytest.raises(grpc.RpcError, match="the store has no object"):
        ours.run(totals, at(f"plasma://{'0' * 40}?batch=1"))


def test_the_example_runs(ours):
    command = [sys.executable, EXAMPLE / "averaging.py", ours.address]
    last = subprocess.check_output(command, text=True).splitlines()[-1]
    assert last.startswith("round 10:")
    assert float(last.split()[-1]) > 0.9
