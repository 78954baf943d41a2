"""Trains a Keras model by federated averaging, on a worker.

Usage: averaging.py ADDRESS [URI...]. The clients' data is sent to the worker, unless there are URIs
from publish.py.
"""

import sys
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_federated as tff
from shards import BATCH_SIZE, deal
from tfplasma_worker import connect

BATCH = tff.to_type((tff.TensorType(np.float32, [None, 64]), tff.TensorType(np.int32, [None])))


def model() -> Any:
    def dense(units: int, activation: str | None) -> Any:
        initializer = tf.keras.initializers.GlorotUniform(seed=units)
        return tf.keras.layers.Dense(units, activation, kernel_initializer=initializer)

    return tff.learning.models.from_keras_model(
        tf.keras.Sequential([tf.keras.Input(64), dense(128, "relu"), dense(10, None)]),
        loss=tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        input_spec=BATCH,
        metrics=[tf.keras.metrics.SparseCategoricalAccuracy("accuracy")],
    )


def averaging() -> Any:
    optimizer = tff.learning.optimizers.build_sgdm(learning_rate=0.1)
    return tff.learning.algorithms.build_weighted_fed_avg(model, optimizer)


def datasets(clients: int) -> list[Any]:
    return [tf.data.Dataset.from_tensor_slices(shard).batch(BATCH_SIZE) for shard in deal(clients)]


def main(address: str = "localhost:10000", *uris: str) -> None:
    connect(address)
    if uris:
        data = tff.framework.CreateDataDescriptor(list(uris), tff.SequenceType(BATCH))
    else:
        data = datasets(clients=10)
    process = averaging()
    state = process.initialize()
    for number in range(1, 11):
        state, metrics = process.next(state, data)
        train = metrics["client_work"]["train"]
        print(f"round {number}: loss {train['loss']:.3f}, accuracy {train['accuracy']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
