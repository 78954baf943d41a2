"""Trains from `Loader.keras()` on $KERAS_BACKEND, and prints JSON. Usage: keras_fits.py FOLDER"""

import contextlib
import json
import sys
from pathlib import Path

import keras
import numpy as np

from tfplasma import Loader


class Noisy:
    def __init__(self, length, bad=()):
        self.length, self.bad = length, bad

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if index in self.bad:
            raise OSError("corrupt")
        return np.random.rand(3).astype(np.float32), index % 2


class Killed(Exception):
    pass


def killing_at(step):
    steps = iter(range(1, 1000))

    def count(batch, logs):
        if next(steps) == step:
            raise Killed

    return keras.callbacks.LambdaCallback(on_train_batch_begin=count)


def new_model(**options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    model.compile("adam", "mse", **options)
    return model


def steps_of(model):
    return int(keras.ops.convert_to_numpy(model.optimizer.iterations))


def fit(name, kill=None, bad=()):
    model, options = new_model(), {"shuffle": not bad, "on_error": "skip", "workers": 1}
    loader, validation = Loader(Noisy(18, bad), 4, **options), Loader(Noisy(6), 4, workers=0)
    callbacks = [loader.checkpoint_callback(Path(sys.argv[1], name), every=1), killing_at(kill)]
    with contextlib.suppress(Killed):
        data = {"x": loader.keras(), "validation_data": validation.keras()}
        model.fit(**data, epochs=3, callbacks=callbacks, verbose=0)
    epochs = [each.state_dict()["epoch"] for each in (loader, validation)]
    return [weight.tolist() for weight in model.get_weights()], [steps_of(model), *epochs]


def main():
    got, imported_by_keras = {}, {*sys.modules}
    got["whole"], got["steps and epochs"] = fit("whole")
    fit("cut", kill=8)
    got["resumed"], _ = fit("cut")
    got["whole past bad items"], _ = fit("whole, bad", bad=range(3, 8))
    fit("cut, bad", kill=7, bad=range(3, 8))
    got["resumed past bad items"], _ = fit("cut, bad", bad=range(3, 8))

    source, model = Noisy(12), new_model()
    grow = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_, **__: setattr(source, "length", 18)
    )
    model.fit(Loader(source, 4).keras(), epochs=2, callbacks=[grow], verbose=0)
    got["steps of a growing source"] = steps_of(model)
    got["predicted rows"] = len(model.predict(Loader(source, 4).keras(), verbose=0))

    model = new_model(steps_per_execution=1 if keras.config.backend() == "torch" else 2)
    stream = Loader(lambda epoch: map(source.__getitem__, range(12 + 4 * epoch)), 4)
    model.fit(stream.keras(), epochs=2, verbose=0)
    got["steps of a function, two at a time"] = steps_of(model)

    weighted = new_model().fit(stream.keras(), class_weight={0: 0.0, 1: 0.0}, verbose=0)
    got["class_weight counts"] = weighted.history["loss"] == [0]
    got["imported"] = list({"torch", "jax", "tensorflow"} & {*sys.modules} - imported_by_keras)
    print(json.dumps(got))


if __name__ == "__main__":
    main()
