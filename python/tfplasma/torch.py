"""PyTorch's DataLoader, with tfplasma's workers and store. docs/pytorch.md describes it.

from tfplasma.torch import DataLoader
"""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, TypeVar

import torch.utils.data

from tfplasma._loader.deliver.tensors import torch_device
from tfplasma._loader.pytorch import iterators
from tfplasma._loader.pytorch import state as states
from tfplasma._loader.pytorch.crews import Site
from tfplasma._loader.pytorch.epochs import Epoch

__all__ = ["DataLoader"]

_Item_co = TypeVar("_Item_co", covariant=True)


class DataLoader(torch.utils.data.DataLoader[_Item_co]):  # type: ignore[misc]
    """Gives the batches that PyTorch's DataLoader gives, in the same order for the same seed.

    A batch reaches the trainer with no copy and no file in /dev/shm. If a worker is killed, another
    makes its batches again with the same draws. `state_dict` saves the place in an epoch.

    Args:
        *args: Those of `torch.utils.data.DataLoader`.
        device: Where the tensors of each batch are to be, such as "cuda". Each batch is uploaded
            to a GPU beside the running step, so `pin_memory` is not needed. The default is the CPU.
        **kwargs: Those of `torch.utils.data.DataLoader`.

    Raises:
        ValueError: As PyTorch's class does, or `device` is not a device that this machine has.
    """

    _site: Site | None = None
    _epoch: Epoch | None = None
    _loaded: dict[str, Any] | None = None  # The next iterator goes on from this.

    def __init__(self, *args: Any, device: Any = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.device, self._device = device, torch_device(device)

    def __iter__(self) -> Any:
        if self._site is not None and not self._site.is_own():
            self._site = self._iterator = None
        iterator = super().__iter__()
        self._epoch = iterator.epoch
        return iterator

    def _get_iterator(self) -> Any:
        saved, self._loaded = self._loaded or {}, None
        if self.num_workers == 0:
            return iterators.InCaller(self, saved)
        self.check_worker_number_rationality()
        self._site = self._site or Site(self.num_workers * self.prefetch_factor)
        return iterators.WithWorkers(self, saved, self._site)

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the last batch of the newest iterator, for `torch.save`.

        It has the states of the generators in this process and in the workers, and those of a
        sampler or a dataset that has `state_dict` itself.

        Raises:
            RuntimeError: The dataset's own `state_dict` has failed in a worker.
        """
        return states.save(self, self._epoch.state() if self._epoch else self._loaded or {})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iterator go on from a `state_dict`.

        PyTorch draws each epoch's order from the global generators, so this also sets those of
        Python, NumPy and PyTorch as they were, unless another rank has saved the state.

        Raises:
            ValueError: It is no such state, or was saved in mid-epoch with another batch size or
                number of ranks. An iterable dataset also needs the same number of workers.
        """
        if state_dict != {}:
            self._loaded, self._epoch, self._iterator = states.load(self, state_dict), None, None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_site": None, "_epoch": None, "_iterator": None}


def _show_pytorchs_arguments() -> None:
    """Let `help`, and trainers that build a loader anew from its attributes, see each argument."""
    pytorchs = inspect.signature(torch.utils.data.DataLoader.__init__)
    device = inspect.signature(DataLoader.__init__).parameters["device"]
    parameters = [*pytorchs.parameters.values(), device]
    DataLoader.__init__.__signature__ = pytorchs.replace(parameters=parameters)  # type: ignore[attr-defined]


_show_pytorchs_arguments()
