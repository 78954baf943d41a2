"""Trains from two staging areas and in-process, and compares. Usage: trainer.py EPOCHS"""

import sys

import keras
import tensorflow as tf
from audit import CountRows, EachRowOnce, require_in_place
from digits_data import BATCH_SIZE, IMAGES, LABELS, PIXELS, TEST_ROWS, TRAINING_ROWS

from tfplasma.tensorflow import StagingArea

EPOCHS = int(sys.argv[1])
STEPS_PER_EPOCH = 46
TOLERANCE = 0.04


def train(training: tf.data.Dataset, validation: tf.data.Dataset, verbose: int) -> keras.Model:
    keras.utils.set_random_seed(0)
    features = {
        "pixels": keras.Input([PIXELS], name="pixels"),
        "row": keras.Input([], dtype="int64", name="row"),
    }
    counter = CountRows()
    hidden = keras.layers.Dense(64, "relu")(keras.layers.Rescaling(1 / 16)(counter(features)))
    model = keras.Model(features, keras.layers.Dense(10, "softmax")(hidden))
    schedule = keras.optimizers.schedules.CosineDecay(0.01, STEPS_PER_EPOCH * EPOCHS)
    model.compile(
        keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(
        training,
        validation_data=validation,
        epochs=EPOCHS,
        callbacks=[EachRowOnce(counter)],
        verbose=verbose,
        shuffle=False,
    )
    return model


def in_process(rows: tf.Tensor) -> tf.data.Dataset:
    examples = ({"pixels": IMAGES[rows], "row": rows}, LABELS[rows])
    return tf.data.Dataset.from_tensor_slices(examples).shuffle(len(rows)).batch(BATCH_SIZE)


areas = [StagingArea(shared_name=name) for name in ("training", "validation")]
training, validation = (area.dataset().map(require_in_place) for area in areas)
staged_model = train(training, validation, verbose=1)
for area in areas:
    area.close()  # Loaders that have more epochs then stop.
steps = int(staged_model.optimizer.iterations)
if steps != STEPS_PER_EPOCH * EPOCHS:
    sys.exit(f"trainer: it made {steps} steps, and not {STEPS_PER_EPOCH * EPOCHS}")
print(f"all {steps} steps were made exactly once, on batches that were read in place")

direct_model = train(in_process(TRAINING_ROWS), in_process(TEST_ROWS), verbose=0)
staged, direct = (m.history.history["val_accuracy"][-1] for m in (staged_model, direct_model))
print(f"validation accuracy: {staged:.1%} through the store, {direct:.1%} in-process")
if staged < direct - TOLERANCE:
    sys.exit("trainer: the model that was fed through the store is worse")
