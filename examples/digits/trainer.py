"""Trains from the staging area and in-process, and compares. Usage: trainer.py EPOCHS"""

import sys
import warnings

import keras
import tensorflow as tf
from digits_data import BATCH_SIZE, IMAGES, LABELS, PIXELS, TEST_ROWS, TRAINING_ROWS

from tfplasma.tensorflow import StagingArea

TOLERANCE = 0.04


def accuracy_after_training(dataset: tf.data.Dataset, verbose: int) -> float:
    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Rescaling(1 / 16),
        keras.layers.Dense(64, "relu"),
        keras.layers.Dense(10, "softmax"),
    ]
    model = keras.Sequential([keras.Input([PIXELS]), *layers])
    schedule = keras.optimizers.schedules.CosineDecay(0.01, 46 * int(sys.argv[1]))
    model.compile(
        keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(dataset, epochs=int(sys.argv[1]), verbose=verbose, shuffle=False)
    return float(model.evaluate(IMAGES[TEST_ROWS], LABELS[TEST_ROWS], verbose=0)[1])


# Keras warns at the end of the first epoch of any dataset whose length it does not know.
warnings.filterwarnings("ignore", "Your input ran out of data")
area = StagingArea([tf.float32, tf.int64], [[None, PIXELS], [None]], shared_name="digits")
staged = accuracy_after_training(area.dataset(), verbose=1)
rows = tf.data.Dataset.from_tensor_slices((IMAGES[TRAINING_ROWS], LABELS[TRAINING_ROWS]))
direct = accuracy_after_training(rows.shuffle(len(TRAINING_ROWS)).batch(BATCH_SIZE), verbose=0)
print(f"test accuracy: {staged:.1%} through the store, {direct:.1%} in-process")
if staged < direct - TOLERANCE:
    sys.exit("trainer: the model that was fed through the store is worse")
