"""Trains a classifier, as docs/tutorial.md explains: learn.py IMAGES MODEL"""

import json
import sys
from pathlib import Path

import keras
from images import SIDE, Images

import tfplasma

folder, destination = map(Path, sys.argv[1:])
images = Images(folder)
if not images.paths:
    sys.exit(f"{folder} needs a subfolder of images for each class")

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input([SIDE, SIDE, 3]),
        keras.layers.Conv2D(16, 5, strides=2, activation="relu"),
        keras.layers.Conv2D(32, 3, strides=2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(len(images.classes), "softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
with tfplasma.Loader(images, batch_size=16, shuffle=True) as loader:
    model.fit(loader.dataset(), epochs=20, verbose=2)
    print(loader.stats()["advice"])
model.export(destination, verbose=False)
(destination / "classes.json").write_text(json.dumps(images.classes))
