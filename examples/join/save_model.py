"""Saves the model for the service in main.go: save_model.py FOLDER"""

import sys

import tensorflow as tf

ROWS = tf.TensorSpec([None, 64], tf.float32)


def main(folder: str) -> None:
    model = tf.Module()
    model.weights = tf.Variable(tf.linspace(0.0, 1.0, 64))

    def score(query: tf.Tensor, user: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"score": tf.linalg.matvec(tf.nn.relu(query) * user, model.weights)}

    tf.saved_model.save(model, folder, tf.function(score).get_concrete_function(ROWS, ROWS))


if __name__ == "__main__":
    main(*sys.argv[1:])
