"""Saves and restores what Keras's callbacks remember from one step or epoch to the next."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping
from typing import Any

from keras import callbacks

from tfplasma._loader.foreign import saves_itself

# Their other attributes are settings, which the user may change before resuming.
_REMEMBERED = {
    callbacks.EarlyStopping: ("wait", "best", "best_epoch", "best_weights", "stopped_epoch"),
    callbacks.ReduceLROnPlateau: ("wait", "best", "cooldown_counter"),
    callbacks.ModelCheckpoint: ("best", "_batches_seen_since_last_saving", "_last_batch_seen"),
    callbacks.SwapEMAWeights: ("_ema_weights_in_model",),
}


class CallbackStates:
    """The callbacks of one `fit`. Any with `state_dict` and `load_state_dict` is saved by those."""

    def __init__(self, others: Iterable[Any]) -> None:
        self._by_name: dict[str, Any] = {}
        seen = collections.Counter[str]()
        for callback in others:
            name = f"{type(callback).__name__}({getattr(callback, 'monitor', '')})"
            seen[name] += 1
            self._by_name[f"{name} {seen[name]}"] = callback

    def save(self) -> dict[str, Any]:
        """Return each callback's state, under a name that does not depend on their order."""
        return {
            name: callback.state_dict()
            if saves_itself(callback)
            else {key: getattr(callback, key) for key in _remembered_by(callback)}
            for name, callback in self._by_name.items()
        }

    def load(self, states: Mapping[str, Any]) -> None:
        """Restore what `save` returned. A callback that is new starts afresh."""
        for name, callback in self._by_name.items():
            if name in states and saves_itself(callback):
                callback.load_state_dict(states[name])
            elif name in states:
                vars(callback).update(states[name])
            if isinstance(callback, callbacks.EarlyStopping) and callback.wait < callback.patience:
                callback.stopped_epoch = 0  # The user has given it more patience.

    def have_stopped_early(self) -> bool:
        """Return whether an `EarlyStopping` has ended the training."""
        return any(
            isinstance(callback, callbacks.EarlyStopping) and callback.stopped_epoch > 0
            for callback in self._by_name.values()
        )

    def not_saved(self) -> list[str]:
        """Return the names of the user's own classes of callbacks whose state is not saved."""
        return [
            type(callback).__name__
            for callback in self._by_name.values()
            if not saves_itself(callback) and not type(callback).__module__.startswith("keras.")
        ]


def _remembered_by(callback: Any) -> list[str]:
    keys = [key for cls, keys in _REMEMBERED.items() if isinstance(callback, cls) for key in keys]
    return [key for key in keys if hasattr(callback, key)]
