"""Delivers batches to Keras on back ends other than TensorFlow."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from keras.src.trainers.data_adapters import data_adapter_utils
from keras.src.trainers.data_adapters.data_adapter import DataAdapter
from keras.src.trainers.epoch_iterator import EpochIterator

from tfplasma._keras_epochs import QuietEpochs, mix_in
from tfplasma._loader.deliver import tensors
from tfplasma._loader.deliver.arrays import AsArrays
from tfplasma._loader.foreign import callers
from tfplasma._loader.order import ENDLESS

if TYPE_CHECKING:
    from tfplasma import Loader


class KerasBatches(DataAdapter):  # type: ignore[misc]
    """What `Loader.keras` returns. Keras takes an adapter of its own kind as it is."""

    batch_size = has_partial_batch = partial_batch_size = None

    def __init__(self, loader: Loader, class_weight: Any = None) -> None:
        _adapt_keras()
        self.loader, self._class_weight = loader, class_weight

    def __len__(self) -> int:
        return len(self.loader)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        import keras

        frameworks: dict[str, Any] = {"torch": tensors.ForTorch, "jax": tensors.ForJax}
        framework = frameworks.get(keras.config.backend())
        return self._read(framework(None).convert if framework else None)

    @property
    def num_batches(self) -> int | None:
        length = self.loader._count_batches()
        return None if length == ENDLESS else length

    def _read(self, convert: Callable[[Any], Any] | None) -> Iterator[Any]:
        for batch in self.loader._read(AsArrays(convert), is_preview=_is_building_a_model()):
            yield batch if self._class_weight is None else self._weighted(batch)

    def _weighted(self, batch: Any) -> Any:
        if not isinstance(batch, tuple) or len(batch) != 2:
            raise ValueError("with class_weight, each batch must be inputs and labels, and no more")
        return *batch, data_adapter_utils.class_weight_to_sample_weights(
            batch[1], self._class_weight
        )

    def get_numpy_iterator(self) -> Iterator[Any]:
        return self._read(None)

    def get_torch_dataloader(self) -> Iterator[Any]:
        return self._read(tensors.ForTorch(None).convert)

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        # Keras puts them on its devices.
        batches = data_adapter_utils.get_jax_iterator(self._read(tensors.fitting_jax))
        if not super_batch:
            return batches
        import jax.numpy as jnp

        return data_adapter_utils.super_batch_iterator(batches, super_batch, stack_fn=jnp.stack)


class _WholePasses(QuietEpochs):
    """Makes each Keras epoch one pass, however long the one before it was."""

    def _enumerate_iterator(self) -> Iterator[Any]:
        if self.steps_per_epoch is not None:
            yield from super()._enumerate_iterator()
            return
        batches, size = iter(self._get_iterator()), self.steps_per_execution
        for step, first in zip(itertools.count(0, size), batches, strict=False):
            yield step, step + size - 1, itertools.chain([first], batches)


def _is_building_a_model() -> bool:
    """Return whether Keras wants a batch only for its shapes. Nothing but its stack says so."""
    return any(frame.f_code.co_name.endswith("_symbolic_build") for frame in callers())


@functools.cache
def _adapt_keras() -> None:
    initialize, signature = EpochIterator.__init__, inspect.signature(EpochIterator.__init__)

    @functools.wraps(initialize)
    def initialize_for_a_loader(self: Any, *arguments: Any, **keywords: Any) -> None:
        given = signature.bind(self, *arguments, **keywords).arguments
        if not isinstance(given["x"], KerasBatches):
            initialize(self, *arguments, **keywords)
            return
        for name in ("y", "sample_weight"):
            if given.get(name) is not None:
                raise ValueError(f"with a Loader, {name} must be a part of each item")
        given["x"] = KerasBatches(given["x"].loader, given.get("class_weight"))
        initialize(**given)
        mix_in(_WholePasses, self)

    EpochIterator.__init__ = initialize_for_a_loader
