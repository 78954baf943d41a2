"""Trains on what torch_loader.py stages. Usage: keras_trainer.py EPOCHS"""

import sys

import keras

from tfplasma.tensorflow import StagingArea

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(8, "softmax")])
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
dataset = StagingArea(shared_name="images").dataset()
model.fit(dataset, epochs=int(sys.argv[1]), shuffle=False, verbose=2)
