"""Feeds one of the trainer's streams. Usage: loader.py training|validation EPOCHS

For training it has the even rows, and the Go loader has the odd ones.
"""

import sys

import numpy as np
from digits_data import BATCH_SIZE, IMAGES, LABELS, PIXELS, TEST_ROWS, TRAINING_ROWS

import tfplasma as plasma

stream, epochs = sys.argv[1], int(sys.argv[2])
share, producers = {
    "training": (TRAINING_ROWS[TRAINING_ROWS % 2 == 0], 2),
    "validation": (TEST_ROWS.copy(), 1),
}[stream]
area = plasma.connect().staging_area(stream, capacity=8, producers=producers)
with area.producer(stop_quietly=True) as producer:  # The trainer may stop before the last epoch.
    for _ in range(epochs):
        np.random.default_rng().shuffle(share)
        for start in range(0, len(share), BATCH_SIZE):
            rows = share[start : start + BATCH_SIZE]
            numbers = ((len(rows),), np.int64)
            layout = ({"pixels": ((len(rows), PIXELS), np.float32), "row": numbers}, numbers)
            with producer.reserve(layout) as (features, labels):  # They lie in the store.
                np.take(IMAGES, rows, axis=0, out=features["pixels"])
                features["row"][:], labels[:] = rows, LABELS[rows]
        producer.end_epoch()
