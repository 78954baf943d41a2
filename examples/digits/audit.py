"""Checks that training read every digit once in each epoch, and read it in place."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from digits_data import LABELS


class CountRows(keras.layers.Layer):  # type: ignore[misc]
    """Counts how often each row has passed through the model, and passes on its pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = self.add_weight((len(LABELS),), "zeros", trainable=False)

    def call(self, features: dict[str, tf.Tensor]) -> tf.Tensor:
        self.counts.assign_add(tf.reduce_sum(tf.one_hot(features["row"], len(LABELS)), axis=0))
        return features["pixels"]


class EachRowOnce(keras.callbacks.Callback):  # type: ignore[misc]
    """Stops unless training and validation together saw each row once in each epoch."""

    def __init__(self, counter: CountRows) -> None:
        super().__init__()
        self._counter = counter

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        wrong = np.flatnonzero(self._counter.counts.numpy() != epoch + 1)
        if wrong.size:
            raise SystemExit(f"trainer: epoch {epoch} did not see rows {wrong} exactly once")


def require_in_place(features: dict[str, tf.Tensor], labels: tf.Tensor) -> tuple[Any, tf.Tensor]:
    """Pass on a batch, or fail if its pixels are a copy and not the store's own memory."""
    in_place = tf.py_function(_lies_in_the_store, [features["pixels"]], tf.bool)
    with tf.control_dependencies([tf.Assert(in_place, ["a batch was copied"])]):
        return features, tf.identity(labels)


def _lies_in_the_store(tensor: tf.Tensor) -> bool:
    address = np.from_dlpack(tensor).ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        if "memfd:tfplasma" in line:
            start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
            if start <= address < end:
                return True
    return False
