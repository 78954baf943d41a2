"""A Keras callback that saves a model with its Loader's state, and resumes in mid-epoch."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

if TYPE_CHECKING:
    from tfplasma import Loader

_FILE_NAME = "checkpoint.npz"
_ONE_PASS = (
    "a checkpoint needs each Keras epoch to be one pass: leave out steps_per_epoch and repeat"
)


class Checkpoint(keras.callbacks.Callback):  # type: ignore[misc]
    """Only Keras knows how many steps it has made, since tf.data reads ahead. So this counts them.

    The file has `loader`, which is JSON, and `arr_0` and so on, the variables in Keras's order.
    """

    def __init__(self, loader: Loader, directory: str | os.PathLike[str], every: int) -> None:
        super().__init__()
        self._loader, self._path, self._every = loader, Path(directory, _FILE_NAME), every

    def _variables(self) -> list[Any]:
        # Unlike `weights`, `variables` has the states of random layers such as Dropout.
        return [*self.model.variables, *self.model.optimizer.variables]

    def on_train_begin(self, logs: Any = None) -> None:
        self._length = self._count_batches()
        if self.params["steps"] not in (None, self._length):
            raise ValueError(_ONE_PASS)
        self._state = self._loader.state_dict() | {"epoch": -1, "batch": 0}
        if self._path.exists():
            self._restore()

    def _count_batches(self) -> int | None:
        try:
            return len(self._loader)
        except TypeError:
            return None

    def _restore(self) -> None:
        if not self.model.built:
            raise ValueError("to resume, the model must be built: start it with a keras.Input")
        if not self.model.optimizer.built:
            with self.model.distribute_strategy.scope():
                self.model.optimizer.build(self.model.trainable_variables)
        with np.load(self._path) as saved:
            state = json.loads(str(saved["loader"]))
            arrays = [saved[f"arr_{i}"] for i in range(len(saved.files) - 1)]
        variables = self._variables()
        if [array.shape for array in arrays] != [tuple(v.shape) for v in variables]:
            raise ValueError(f"{self._path} is another model's: delete it to start afresh")
        # Another callback may yet change the source's length, so that is checked in the epoch.
        self._loader.load_state_dict(state | {"batch": 0})
        for variable, array in zip(variables, arrays, strict=True):
            variable.assign(array.view(variable.dtype))  # NumPy saves bfloat16 as plain bytes.
        self._state = state
        self.model._initial_epoch = self._state["epoch"]  # Keras's BackupAndRestore sets this too.

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if epoch != self._state["epoch"]:
            self._state |= {"epoch": epoch, "batch": 0}
        self._first = self._state["batch"]
        self._loader.load_state_dict(self._state)
        self._state = self._loader.state_dict()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._beginning = self._first + batch
        if batch == 0:  # Callbacks and the source's own hooks may have changed its length.
            self._length = self._count_batches()
            self._state["items"] = self._loader.state_dict()["items"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._length is not None and self._beginning >= self._length:
            raise ValueError(_ONE_PASS)
        done = self._first + batch + 1
        is_last = self._length is not None and done >= self._length
        if done - self._state["batch"] >= self._every and not is_last:
            self._save(self._state["epoch"], done)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self.model.stop_training:  # Otherwise the epoch may have been cut short.
            self._save(epoch + 1, 0)

    def on_train_end(self, logs: Any = None) -> None:
        self.model._initial_epoch = None

    def _save(self, epoch: int, batch: int) -> None:
        self._state |= {"epoch": epoch, "batch": batch}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # The weights and the state replace the old ones in one step, so a kill cannot part them.
        unfinished = self._path.with_suffix(".tmp")
        with unfinished.open("wb") as file:
            arrays = [variable.numpy() for variable in self._variables()]
            np.savez(file, *arrays, loader=json.dumps(self._state))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._path)
