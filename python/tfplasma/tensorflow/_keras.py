"""Makes Keras read a stream as a stream.

Keras takes every dataset for one that starts again with each iterator, and whose epochs are all as
long as the first. On a staging area or a barrier that loses steps, and Keras has no public way to
be told otherwise. So its `EpochIterator` gets the methods of `_StreamEpochs` when its dataset reads
one of ours, and those of `_WholePasses` for a Loader. Every other dataset is left alone.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import itertools
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfplasma._errors import StreamWarning
from tfplasma._keras_epochs import QuietEpochs, mix_in
from tfplasma.tensorflow._source import Passes, Stream, sources_of

_USE_A_LOADER = "tfplasma.Loader gives whole epochs, whatever Keras does with its iterators"
_REPLACED_METHODS = ("_enumerate_iterator", "_get_iterator", "catch_stop_iteration")


class _StreamEpochs(QuietEpochs):
    """Reads each epoch to its own end, and never drops an iterator that has more to give."""

    _batches: Iterator[Any] | None = None  # It is kept until it has ended.
    _looked_at: tuple[Any, ...] = ()  # A batch that has been read, and that no step has used.
    _is_stepping = False
    _steps_begun = 0

    def _enumerate_iterator(self) -> Iterator[tuple[int, int, Iterator[Any]]]:
        if not self._is_stepping:  # Under a strategy, Keras builds the model from one batch.
            if self._look():
                yield 0, 0, iter(self._looked_at)
            return
        length = int(self.data_adapter.num_batches or sys.maxsize)
        if self._batches is None:
            self._batches = iter(self._get_iterator())
        elif not self._never_ends():
            self._look()
        for step in range(0, self.steps_per_epoch or length, self.steps_per_execution):
            first, self._looked_at = self._looked_at, ()
            self._steps_begun += 1
            batches = itertools.chain(first, self._batches) if first else self._batches
            yield step, step + self.steps_per_execution - 1, _with_a_clean_end(self, batches)

    def _never_ends(self) -> bool:
        cardinality = self.data_adapter.get_tf_dataset().cardinality
        cardinality = cardinality() if callable(cardinality) else cardinality
        return bool(cardinality == tf.data.INFINITE_CARDINALITY)

    def _look(self) -> bool:
        """Read the next batch, from a new iterator if the last stopped just at its epoch's end."""
        if self._batches is not None and not self._looked_at:
            self._looked_at = tuple(itertools.islice(self._batches, 1))
        if not self._looked_at:
            self._batches = iter(self._get_iterator())
            self._looked_at = tuple(itertools.islice(self._batches, 1))
        return bool(self._looked_at)

    @contextlib.contextmanager
    def catch_stop_iteration(self) -> Iterator[None]:
        """Keras runs the steps of each epoch inside this, which ends them when the data does."""
        self._is_stepping, self._steps_begun, ran_out = True, 0, True
        try:
            with super().catch_stop_iteration():
                yield
                ran_out = False
        finally:
            self._is_stepping = False
            # The suspended generator refers to this object, and would keep its iterator open.
            self._epoch_iterator = None
        if ran_out:
            self._batches = None
        if ran_out and self._steps_begun == 1:
            _warn(
                "this Keras epoch had no batch, so its loss and metrics mean nothing: the stream "
                "has ended, or other readers took the whole epoch. Have the producers write as "
                "many epochs as Keras reads."
            )


class _WholePasses(QuietEpochs):
    """Never takes one pass's length for the next one's.

    A resumed pass is shorter than the rest, and a source may grow or shrink between epochs.
    """

    _passes: list[Passes]

    def _enumerate_iterator(self) -> Iterator[Any]:
        passes = self._passes if self.steps_per_epoch is None else []
        have_changed = [source.begin_epoch() for source in passes]
        self._num_batches = None if any(have_changed) else self.data_adapter.num_batches
        for *steps, batches in super()._enumerate_iterator():
            yield *steps, _with_a_clean_end(self, batches)
        for source in passes:
            source.end_epoch()


def _with_a_clean_end(epochs: Any, batches: Iterator[Any]) -> Iterator[Any]:
    """Return the batches in a form for which Keras runs no step once they have run out.

    Before 3.16, Keras reads a tf.data iterator inside the step's graph. The step that finds the end
    fails, but the optimizer has by then counted it. Any other iterator is read before the step.
    """
    is_plain_step = type(epochs).__name__ == "TFEpochIterator" and epochs.steps_per_execution == 1
    return _until_out_of_range(batches) if is_plain_step and _reads_in_the_graph() else batches


@functools.cache
def _reads_in_the_graph() -> bool:
    major, minor = sys.modules["keras"].__version__.split(".")[:2]
    return (int(major), int(minor)) < (3, 16)


def _until_out_of_range(batches: Iterator[Any]) -> Iterator[Any]:
    yield from batches
    raise tf.errors.OutOfRangeError(None, None, "the epoch has ended")


def _warn(cause: str) -> None:
    warnings.warn(f"{cause} {_USE_A_LOADER}.", StreamWarning, stacklevel=2)


def prepare_keras(for_stream: bool) -> None:
    """Adapt Keras if it is installed. Warn if a stream cannot be exact even so."""
    is_adapted = importlib.util.find_spec("keras") is None or _adapt()
    if for_stream and not is_adapted:
        _warn("This version of Keras is unknown, and may lose a stream's steps on uneven epochs.")
    if for_stream and "tf_keras" in sys.modules:
        _warn("tf_keras cuts every epoch to the first one's length, which loses a stream's steps.")


@functools.cache
def _adapt() -> bool:
    try:
        from keras.src.trainers.epoch_iterator import EpochIterator
    except ImportError:
        return False
    if not all(hasattr(EpochIterator, name) for name in _REPLACED_METHODS):
        return False
    initialize = EpochIterator.__init__

    @functools.wraps(initialize)
    def initialize_for_our_sources(self: Any, x: Any, *arguments: Any, **keywords: Any) -> None:
        sources = sources_of(x)
        if "shuffle" in keywords and any(isinstance(s, Passes) and s.is_shuffled for s in sources):
            keywords["shuffle"] = False  # Keras would warn that it cannot shuffle a dataset.
        initialize(self, x, *arguments, **keywords)
        if not sources:
            return
        if not any(isinstance(source, Stream) for source in sources):
            mix_in(_WholePasses, self)
            self._passes = [source for source in sources if isinstance(source, Passes)]
        elif type(self).__name__ == "TFEpochIterator":
            mix_in(_StreamEpochs, self)
        else:
            _warn(
                "On a backend other than TensorFlow, Keras drops batches that it has read ahead "
                "and cuts epochs to the first one's length, which loses a stream's steps."
            )

    EpochIterator.__init__ = initialize_for_our_sources
    return True
