"""Moves the tensors of a batch of any form to a device."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any, NamedTuple

import torch

from tfplasma._loader.deliver.torch_uploads import TorchUploads
from tfplasma._loader.pytorch import results
from tfplasma._loader.workers.read_ahead import Holder
from tfplasma._tensors import Array

_FACTS = (bool, int, torch.dtype, torch.device, torch.Size)


class Uploaded(NamedTuple):
    """A batch on the host, and by its id each tensor that has a copy on the GPU, with that copy."""

    batch: Any
    copies: dict[int, tuple[Any, Any]]


def start_upload(
    uploads: TorchUploads, components: list[Array], holder: Holder
) -> Callable[[], tuple[int, int, int, Any]]:
    """Start to upload a worker's result. Return what gives it decoded, with a batch `Uploaded`."""
    place, worker, outcome, value = results.decode(components, found := list[Any]())
    tensors = [tensor for tensor in found if tensor.is_cpu and not tensor.requires_grad]
    copies = uploads.start(tensors, holder)

    def finish() -> tuple[int, int, int, Any]:
        if outcome != results.Outcome.BATCH:
            return place, worker, outcome, value
        by_id = {id(pair[0]): pair for pair in zip(tensors, copies(), strict=True)}
        return place, worker, outcome, Uploaded(value, by_id)

    return finish


class _UsingCopies(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Gives an object that moves its own tensors the copies that are on the GPU already."""

    def __init__(self, device: Any, copies: dict[int, tuple[Any, Any]]) -> None:
        super().__init__()
        self._device, self._copies = device, copies

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if call is torch.Tensor.to and id(args[0]) in self._copies:
            target = args[1] if len(args) > 1 else kwargs.get("device")
            if isinstance(target, torch.device) and target == self._device:
                return call(self._copies.pop(id(args[0]))[1], *args[1:], **kwargs)
        result = call(*args, **kwargs)
        if not isinstance(result, _FACTS):  # The call may have changed a tensor, or let others.
            self._copies.clear()
        return result


def to_device(value: Any, device: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
    """Return the value with its tensors on the device. An object with `to` moves itself."""
    if isinstance(value, torch.Tensor):
        # A tensor that comes twice gets two copies, as it does from two calls of `to`.
        return copies.pop(id(value))[1] if id(value) in copies else value.to(device)
    if callable(getattr(value, "to", None)):
        with _UsingCopies(device, copies):
            return value.to(device)
    if isinstance(value, Mapping):
        moved = {key: to_device(part, device, copies) for key, part in value.items()}
        if not isinstance(value, MutableMapping):
            return moved
        (clone := copy.copy(value)).update(moved)
        return clone
    if isinstance(value, (list, tuple)):
        parts = [to_device(part, device, copies) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):  # The class may be frozen.
            part = to_device(getattr(value, field.name), device, copies)
            object.__setattr__(value, field.name, part)
    return value
