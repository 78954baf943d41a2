"""A Keras callback that saves a training with its Loader's state, and resumes it in mid-epoch."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras

from tfplasma._errors import StreamWarning
from tfplasma._loader.deliver import checkpoint_file
from tfplasma._loader.deliver.callback_states import CallbackStates
from tfplasma._loader.deliver.checkpoint_file import Saved
from tfplasma._loader.deliver.keras_batches import KerasBatches
from tfplasma._loader.fetch.skips import position_after
from tfplasma._loader.foreign import callers

if TYPE_CHECKING:
    from tfplasma import Loader

_FILE_NAME = "checkpoint.npz"
_ONE_PASS = (
    "a checkpoint needs each Keras epoch to be one pass: leave out steps_per_epoch and repeat"
)


def _locals_of_caller(has: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    """Keras gives a callback neither its data nor the other callbacks, so look in its callers."""
    return next((frame.f_locals for frame in callers() if has(frame.f_locals)), {})


class Checkpoint(keras.callbacks.Callback):  # type: ignore[misc]
    """Only Keras knows how many steps it has made, since tf.data reads ahead. So this counts them.

    It runs after the other callbacks. It then saves all that they have done at a step, and on
    resuming it undoes what they do again at the start of the training and of the epoch.
    """

    def __init__(self, loader: Loader, directory: str | os.PathLike[str], every: int) -> None:
        super().__init__()
        self._loader, self._path, self._every = loader, Path(directory, _FILE_NAME), every
        self._first = 0  # The batch at which this epoch was resumed.
        self._fellows: list[Any] = []

    def set_params(self, params: Any) -> None:
        super().set_params(params)
        is_list = keras.callbacks.CallbackList
        if group := _locals_of_caller(lambda f: isinstance(f.get("self"), is_list)).get("self"):
            self._fellows = [callback for callback in group.callbacks if callback is not self]
            group.callbacks = [*self._fellows, self]
            for name in ("on_train_batch_begin", "on_train_batch_end"):
                hook = functools.partial(getattr(type(group), name), group)
                setattr(group, name, functools.partial(self._with_batch_of_epoch, hook))

    def _with_batch_of_epoch(self, hook: Callable[..., None], batch: int, logs: Any = None) -> None:
        hook(self._first + batch, logs)

    def on_train_begin(self, logs: Any = None) -> None:
        self._length = self._count_batches()
        if self.params["steps"] not in (None, self._length):
            raise ValueError(_ONE_PASS)
        fit = _locals_of_caller(lambda names: "epoch_iterator" in names)
        self._validators = _loaders_in(fit.get("validation_data"))
        _check_a_step_is_a_batch(fit.get("x"))
        self._callbacks = CallbackStates(self._fellows)
        self._state = self._loader.state_dict() | {"epoch": -1, "batch": 0}
        self._resumed = checkpoint_file.read(self._path) if self._path.exists() else None
        if self._resumed is not None:
            self._resume(self._resumed, fit.get("epoch_iterator"))

    def _count_batches(self) -> int | None:
        try:
            return len(self._loader)
        except TypeError:
            return None

    def _variables(self) -> list[Any]:
        # Unlike `weights`, `variables` has the states of random layers such as Dropout.
        return [*self.model.variables, *self.model.optimizer.variables]

    def _resume(self, saved: Saved, epochs_of_fit: Any) -> None:
        self._build(saved, epochs_of_fit)
        if not _fit(saved.variables, self._variables()):
            raise ValueError(f"{self._path} is another model's: delete it to start afresh")
        # Another callback may yet change the source's length, so that is checked in the epoch.
        self._loader.load_state_dict(saved.loader | {"batch": 0})
        epochs_and_seeds = saved.training.get("validation", ())
        for loader, place in zip(self._validators, epochs_and_seeds, strict=False):
            loader.load_state_dict(loader.state_dict() | place | {"batch": 0})
        self._state = saved.loader
        self._restore(saved)
        epoch, has_stopped = self._state["epoch"], self._callbacks.have_stopped_early()
        # Keras's BackupAndRestore sets this too.
        self.model._initial_epoch = max(epoch, self.params["epochs"]) if has_stopped else epoch
        if has_stopped or epoch >= self.params["epochs"]:
            ending = "stopped early" if has_stopped else "finished"
            _warn(
                f"the checkpoint {self._path} is of a run that {ending} after {epoch} epochs, so "
                "fit loads its weights and trains no more. Delete it to start afresh."
            )
            return
        news = (
            f"tfplasma: resuming {self._path} at epoch {epoch + 1}, batch {saved.loader['batch']}."
        )
        if names := ", ".join(self._callbacks.not_saved()):
            news += f" These callbacks start afresh, since they have no state_dict: {names}."
        print(news, file=sys.stderr)

    def _build(self, saved: Saved, epochs_of_fit: Any) -> None:
        """Make the variables that Keras on TensorFlow would make only in the first step."""
        model, metrics = self.model, saved.training.get("metrics", ())
        if epochs_of_fit and (not model.built or len(metrics) > len(model.metrics_variables)):
            with contextlib.suppress(RuntimeError):  # A model with its own train_step may refuse.
                spec = epochs_of_fit.data_adapter.get_tf_dataset().element_spec
                model._symbolic_build(data_batch=spec)
        if not model.built:
            raise ValueError("to resume, the model must be built: start it with a keras.Input")
        if not model.optimizer.built:
            strategy = getattr(model, "distribute_strategy", None)
            with strategy.scope() if strategy else contextlib.nullcontext():
                model.optimizer.build(model.trainable_variables)

    def _restore(self, saved: Saved) -> None:
        _assign(saved.variables, self._variables())
        self._callbacks.load(saved.training.get("callbacks", {}))
        for generator, state in zip(_of_torch(), saved.training.get("torch", ()), strict=False):
            generator.set_state(sys.modules["torch"].from_numpy(state))

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if epoch != self._state["epoch"]:
            self._state |= {"epoch": epoch, "batch": 0}
        self._loader.load_state_dict(self._state)
        self._state = self._loader.state_dict()
        self._first = self._position = self._state["batch"]
        saved, self._resumed, self._is_cut_short = self._resumed, None, False
        self._steps = 0
        if saved is None or saved.loader["batch"] == 0:
            return
        self._restore(saved)
        if _fit(metrics := saved.training.get("metrics", ()), self.model.metrics_variables):
            _assign(metrics, self.model.metrics_variables)
        else:
            _warn(
                f"the checkpoint {self._path} does not have this model's metrics, so those of "
                "this epoch count only its remaining batches."
            )

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._beginning = batch
        if batch == self._first:  # Callbacks and the source's hooks may have changed its length.
            self._length = self._count_batches()
            self._state["items"] = self._loader.state_dict()["items"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._length is not None and self._beginning >= self._length:
            raise ValueError(_ONE_PASS)
        self._advance(batch + 1 - self._first)
        self._is_cut_short = self._model.stop_training  # On JAX, `model` would copy every weight.
        is_last = self._is_cut_short or self._position >= (self._length or math.inf)
        if self._position - self._state["batch"] >= self._every and not is_last:
            self._save(self._state["epoch"], self._position)

    def _advance(self, steps: int) -> None:
        """Move past this epoch's first so many steps. A batch of only bad items makes no step."""
        if self._steps == 0:
            with self._loader._up_to_date() as schedule:
                reading = schedule.reading_of(self._state["epoch"])
            self._skips = reading.skips if reading else None
            self._state["checksum"] = [self._state["epoch"], reading and reading.place.checksum]
        self._position = position_after(steps - self._steps, self._position, self._skips)
        self._steps = steps

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Only an early stop is saved. Any other may be for this run alone, as at a time limit, so
        # the next run repeats the last steps, and its callbacks decide again.
        is_final = self._callbacks.have_stopped_early() and not self._is_cut_short
        if is_final or not self.model.stop_training:
            self._save(epoch + 1, 0)

    def on_train_end(self, logs: Any = None) -> None:
        self.model._initial_epoch = None

    def _save(self, epoch: int, batch: int) -> None:
        self._state |= {"epoch": epoch, "batch": batch}
        training = {
            "callbacks": self._callbacks.save(),
            "metrics": [variable.numpy() for variable in self.model.metrics_variables if batch],
            "torch": [generator.get_state().numpy() for generator in _of_torch()],
            "validation": [_next_pass(loader.state_dict()) for loader in self._validators],
        }
        variables = [variable.numpy() for variable in self._variables()]
        checkpoint_file.write(self._path, Saved(self._state, variables, training))


def _of_torch() -> list[Any]:
    """Return the global generators of PyTorch as a back end, from which Dropout draws there."""
    if keras.config.backend() != "torch":
        return []
    torch = sys.modules["torch"]
    return [torch.default_generator, *torch.cuda.default_generators]


def _fit(arrays: list[Any], variables: list[Any]) -> bool:
    return [array.shape for array in arrays] == [tuple(v.shape) for v in variables]


def _assign(arrays: list[Any], variables: list[Any]) -> None:
    for variable, array in zip(variables, arrays, strict=True):
        variable.assign(array.view(variable.dtype))


def _next_pass(state: dict[str, Any]) -> dict[str, Any]:
    return {"seed": state["seed"], "epoch": state["epoch"] + (state["batch"] > 0)}


def _loaders_in(data: Any) -> list[Loader]:
    return [data.loader] if isinstance(data, KerasBatches) else _loaders_in_dataset(data)


def _loaders_in_dataset(data: Any) -> list[Loader]:
    if "tfplasma._loader.deliver.dataset" not in sys.modules:  # No Loader has made a dataset.
        return []
    from tfplasma._loader.deliver.dataset import loaders_in

    return loaders_in(data)


def _check_a_step_is_a_batch(data: Any) -> None:
    if _loaders_in_dataset(data):
        from tfplasma._loader.deliver.dataset import first_regrouping

        if operation := first_regrouping(data):
            raise ValueError(
                "a checkpoint needs each step to be one of the Loader's batches, so only map and "
                f"prefetch may follow dataset(), and not {operation}. Let the Loader do that work."
            )


def _warn(text: str) -> None:
    warnings.warn(text, StreamWarning, stacklevel=2)
