"""Moves the tensors of a batch of any form to a device."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, MutableMapping
from typing import Any

import torch


def to_device(value: Any, device: Any) -> Any:
    """Return the value with its tensors on the device. An object with `to` moves itself."""
    if isinstance(value, torch.Tensor):
        # PyTorch keeps its own pinned memory until the copy has ended. Any other has been read
        # when the call returns.
        return value.to(device, non_blocking=value.is_pinned())
    if callable(getattr(value, "to", None)):
        return value.to(device)
    if isinstance(value, Mapping):
        moved = {key: to_device(part, device) for key, part in value.items()}
        if not isinstance(value, MutableMapping):
            return moved
        (clone := copy.copy(value)).update(moved)
        return clone
    if isinstance(value, (list, tuple)):
        parts = [to_device(part, device) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = copy.copy(value)
        for field in dataclasses.fields(value):  # The class may be frozen.
            object.__setattr__(value, field.name, to_device(getattr(value, field.name), device))
    return value
