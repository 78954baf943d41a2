"""Trains a small Keras model on scikit-learn's digits, and saves it: export_model.py FOLDER"""

import sys

import keras
from sklearn.datasets import load_digits


def main(folder: str) -> None:
    keras.utils.set_random_seed(0)
    images, labels = load_digits(return_X_y=True)
    model = keras.Sequential(
        [
            keras.Input((64,)),
            keras.layers.Rescaling(1 / 16),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(images[::2], labels[::2], epochs=10, verbose=0)  # client.py sends the other half.
    model.export(folder, verbose=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
