"""Changes how one of Keras's `EpochIterator`s reads its data. Keras has no public way for that."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

_EpochIterator = Any if TYPE_CHECKING else object


class QuietEpochs(_EpochIterator):  # type: ignore[misc,valid-type]
    """The base of our methods for an `EpochIterator`."""

    def _interrupted_warning(self) -> None:
        if self.steps_per_epoch:  # Otherwise the epoch has only come to its end.
            super()._interrupted_warning()


def mix_in(methods: Any, epochs: Any) -> None:
    """Give an `EpochIterator` the methods of a subclass of `QuietEpochs` in place of its own."""
    epochs.__class__ = _mixed(methods, epochs.__class__)


@functools.cache
def _mixed(methods: type, cls: type) -> type:
    return type(cls.__name__, (methods, cls), {})
