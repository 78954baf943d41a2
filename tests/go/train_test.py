"""examples/train learns, and resumes exactly."""

import re
import subprocess

import numpy as np
import tensorflow as tf


def train(bundle, folder, epochs):
    command = [bundle / "train", "-checkpoints", folder, "-epochs", str(epochs)]
    return subprocess.check_output(command, text=True, timeout=120).splitlines()


def variables(prefix):
    reader = tf.train.load_checkpoint(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def test_a_resumed_run_ends_with_the_weights_of_a_whole_one(bundle, tmp_path):
    whole = train(bundle, tmp_path / "whole", 6)
    assert [re.match(r"epoch (\d): 100 steps", line)[1] for line in whole] == list("123456")
    assert train(bundle, tmp_path / "parts", 2) == whole[:2]
    (tmp_path / "parts/epoch-3.index.tempstate1").touch()  # A save that was killed leaves this.
    assert train(bundle, tmp_path / "parts", 6) == ["resuming after epoch 2", *whole[2:]]
    weights = variables(tmp_path / "whole/epoch-6")
    np.testing.assert_equal(variables(tmp_path / "parts/epoch-6"), weights)

    labels, radii = np.arange(300) % 3, np.linspace(0.15, 1.05, 300)
    points = radii * np.exp(1j * (2 * np.pi * labels / 3 + 5 * radii))
    hidden = np.stack([points.real, points.imag], 1) @ weights["hidden/kernel"]
    hidden = np.maximum(hidden + weights["hidden/bias"], 0)
    logits = hidden @ weights["logits/kernel"] + weights["logits/bias"]
    assert (logits.argmax(1) == labels).mean() > 0.98
