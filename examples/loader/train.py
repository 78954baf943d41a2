"""Trains on photographs through a Loader, and then through Keras's PyDataset.

Usage: train.py [FOLDER [STEPS]]. An empty FOLDER means scikit-image's photographs.
"""

import sys
import time
from typing import Any

import keras
import numpy as np
from photographs import SIDE, Crops, read_as_jpegs

import tfplasma

BATCH_SIZE, EPOCHS, WORKERS = 32, 3, 2

folder = sys.argv[1] if len(sys.argv) > 1 else ""
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 30
jpegs = read_as_jpegs(folder)
if not jpegs:
    sys.exit(f"there is no photograph in {folder}")
crops = Crops(jpegs, steps * BATCH_SIZE)


def train(name: str, data: Any) -> None:
    keras.utils.set_random_seed(0)
    # The model is small, so that the input is what is measured.
    shrink = keras.layers.AveragePooling2D(1, strides=16)
    layers = [shrink, keras.layers.Flatten(), keras.layers.Dense(len(jpegs), "softmax")]
    model = keras.Sequential([keras.Input([SIDE, SIDE, 3]), *layers])
    model.compile(
        keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    history = model.fit(data, epochs=EPOCHS, callbacks=[clock], verbose=0, shuffle=False).history
    rate = (EPOCHS - 1) * len(crops) / (ends[-1] - ends[0])  # The first epoch also compiles.
    print(f"{name:<24}{rate:6.0f} images/s, accuracy {history['accuracy'][-1]:.0%}", flush=True)


class Batches(keras.utils.PyDataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return steps

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        examples = [crops[index * BATCH_SIZE + row] for row in range(BATCH_SIZE)]
        return tuple(np.stack(column) for column in zip(*examples, strict=True))


print(f"\ntraining on crops of {len(jpegs)} photographs, with {WORKERS} workers")
with tfplasma.Loader(crops, BATCH_SIZE, shuffle=True, workers=WORKERS) as loader:
    train("tfplasma.Loader", loader.dataset())
train("PyDataset, threads", Batches(workers=WORKERS))
train("PyDataset, processes", Batches(workers=WORKERS, use_multiprocessing=True))
