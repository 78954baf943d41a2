"""A Keras run that is stopped and resumed is the run that was not stopped."""

import contextlib
import subprocess
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import callbacks

from tfplasma import Loader, StreamWarning

pytestmark = pytest.mark.filterwarnings("error::tfplasma.StreamWarning", "error::UserWarning")
X = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
Y = np.random.default_rng(1).normal(size=(64, 1)).astype(np.float32)
STEPS = 8  # In an epoch.


def noisy(items):
    x, y = map(np.stack, zip(*items, strict=True))
    return x + np.float32(np.random.rand() / 10), y


def train(directory, others=list, fatal_step=None, epochs=6, pipeline=lambda data: data):
    """Runs the same script each time. It is interrupted before the step `fatal_step`."""
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input([4]), keras.layers.Dropout(0.1), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.05), "mse", metrics=["mae"])

    def die(batch, logs):
        if int(model.optimizer.iterations) == fatal_step:
            raise KeyboardInterrupt

    with (
        Loader((X, Y), 8, shuffle=True, seed=3, workers=0) as loader,
        Loader(list(zip(X, -Y, strict=True)), 32, collate=noisy, workers=0) as validation,
        pytest.raises(KeyboardInterrupt) if fatal_step else contextlib.nullcontext(),
    ):
        saver = loader.checkpoint_callback(directory, every=2)
        model.fit(
            pipeline(loader.dataset()),
            validation_data=validation.dataset(),
            epochs=epochs,
            verbose=0,
            callbacks=[saver, *others(), callbacks.LambdaCallback(on_train_batch_begin=die)],
        )
    variables = [v.numpy().tolist() for v in [*model.variables, *model.optimizer.variables]]
    return SimpleNamespace(variables=variables, history=model.history.history)


class Impatient(callbacks.Callback):
    """It stops the training after 30 steps, which it counts itself."""

    steps = 0

    def on_train_batch_end(self, batch, logs=None):
        self.steps += 1
        self.model.stop_training = self.steps >= 30

    def state_dict(self):
        return {"steps": (self.steps, np.float32(1))}

    def load_state_dict(self, state):
        self.steps, _ = state["steps"]


def early_stopping(patience=4):
    return [callbacks.EarlyStopping("loss", 10, patience, restore_best_weights=True)]


OTHERS = {
    "scheduler": lambda: [callbacks.LearningRateScheduler(lambda _, rate: rate / 2)],
    "plateau": lambda: [callbacks.ReduceLROnPlateau(patience=2, min_delta=10, cooldown=1)],
    "early stop": early_stopping,
    "the user's": lambda: [Impatient()],
}


@pytest.mark.parametrize("name", OTHERS)
def test_weights_metrics_and_the_stop_are_the_same(tmp_path, name):
    whole = train(tmp_path / "whole", OTHERS[name])
    for fatal_step in (2 * STEPS, 3 * STEPS + 3):
        train(tmp_path, OTHERS[name], fatal_step)
    resumed = train(tmp_path, OTHERS[name])
    assert resumed.variables == whole.variables
    assert resumed.history == {key: values[3:] for key, values in whole.history.items()}


@pytest.mark.parametrize("options", [{"save_best_only": True}, {"save_freq": 5}])
def test_model_checkpoint_writes_the_same_files(tmp_path, options):
    def files_of(name, *fatal_steps):
        pattern = "{epoch}-{batch}" if "save_freq" in options else "{epoch}"
        path = tmp_path / name / f"{pattern}.weights.h5"
        for fatal_step in (*fatal_steps, None):
            saver = callbacks.ModelCheckpoint(path, save_weights_only=True, **options)
            train(tmp_path / name, lambda saver=saver: [saver], fatal_step)
        return sorted(file.name for file in path.parent.glob("*.h5"))

    whole = files_of("whole")
    assert files_of("resumed", 2 * STEPS + 3, 4 * STEPS + 5) == whole != []


def test_a_finished_run_says_so_and_a_stop_stays_a_stop(tmp_path, capsys):
    stopped = train(tmp_path, lambda: early_stopping(1))
    with pytest.warns(StreamWarning, match="stopped early after 2 epochs"):
        again = train(tmp_path, lambda: early_stopping(1))
    assert (again.variables, again.history) == (stopped.variables, {})

    assert len(train(tmp_path, lambda: early_stopping(100), epochs=3).history["loss"]) == 1
    assert "at epoch 3, batch 0" in capsys.readouterr().err
    with pytest.warns(StreamWarning, match="finished after 3 epochs"):
        assert train(tmp_path, epochs=3).history == {}


@pytest.mark.parametrize(
    ("pipeline", "phrase"),
    [
        (lambda data: data.unbatch().batch(16), "not Batch"),
        (lambda data: data.shuffle(4).prefetch(1), "not Shuffle"),
        (lambda data: data.filter(lambda *_: True), "not Filter"),
    ],
)
def test_steps_that_are_not_the_loaders_batches_are_refused(tmp_path, pipeline, phrase):
    with pytest.raises(ValueError, match=phrase):
        train(tmp_path, pipeline=pipeline)


TRAINING = """
import os, signal, sys
import keras, numpy as np, tfplasma

directory, workers, fatal_step = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
x = np.random.default_rng(0).random((40, 3), np.float32)
noisy = lambda items: (np.stack(items) + np.float32(np.random.rand()), np.stack(items).sum(axis=1))
loader = tfplasma.Loader(x, 4, shuffle=True, seed=5, workers=workers, collate=noisy)
keras.utils.set_random_seed(0)
layers = [keras.Input([3]), keras.layers.Dense(8), keras.layers.Dropout(0.5), keras.layers.Dense(1)]
model = keras.Sequential(layers)
model.compile("adam", "mse")

def die(batch, logs):
    if int(model.optimizer.iterations) == fatal_step:
        os.kill(os.getpid(), signal.SIGKILL)

killer = keras.callbacks.LambdaCallback(on_train_batch_end=die)
callbacks = [loader.checkpoint_callback(directory, every=3), killer]
model.fit(loader.dataset().prefetch(3), epochs=3, callbacks=callbacks, verbose=0, shuffle=False)
print(int(model.optimizer.iterations), [w.tolist() for w in model.get_weights()])
"""


def test_a_run_that_is_killed_and_resumed_ends_with_the_same_weights(tmp_path):
    def train(directory, workers, fatal_step):
        arguments = map(str, [tmp_path / directory, workers, fatal_step])
        return subprocess.run([sys.executable, "-c", TRAINING, *arguments], stdout=subprocess.PIPE)

    whole = train("whole", 2, -1)
    assert whole.stdout.startswith(b"30 ")
    assert [train("killed", 1, 8).returncode, train("killed", 0, 15).returncode] == [-9, -9]
    assert train("killed", 3, -1).stdout == whole.stdout
