"""A Keras checkpoint from an earlier release resumes to the weights that would have come."""

import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from tfplasma import Loader, StreamWarning

# It was saved by `train` after the fourth step of the second epoch.
STORED = Path(__file__).parent / "stored/checkpoint_1.npz"


def train(directory, *callbacks):
    x = np.arange(96, dtype=np.float32).reshape(48, 2) / 96
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    with Loader((x, x[:, :1] ** 2), 8, shuffle=True, seed=1, workers=0) as loader:
        saver = loader.checkpoint_callback(directory, every=2)
        model.fit(loader.dataset(), epochs=3, verbose=0, callbacks=[saver, *callbacks])
    return model


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    whole = train(tmp_path / "whole")
    shutil.copy(STORED, tmp_path / "checkpoint.npz")
    with pytest.warns(StreamWarning, match="count only its remaining batches"):
        resumed = train(tmp_path)
    assert (resumed.history.epoch, int(resumed.optimizer.iterations)) == ([1, 2], 18)
    for got, want in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4)  # Another CPU may round otherwise.
