"""Finds out what the objects and the callers of other libraries do not say themselves."""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

_DEEPEST = 8


def saves_itself(value: Any) -> bool:
    return all(callable(getattr(value, name, None)) for name in ("state_dict", "load_state_dict"))


def with_inner_samplers(sampler: Any) -> list[Any]:
    """Return a sampler and those that it wraps, as PyTorch's BatchSampler wraps one."""
    found = [sampler]
    for outer in itertools.islice(found, _DEEPEST):
        inner = (getattr(outer, name, None) for name in ("batch_sampler", "sampler"))
        found += [sampler for sampler in inner if sampler is not None]
    return found


def callers() -> Iterator[FrameType]:
    """Return the frames of the calls that are under way, from the innermost outwards."""
    return (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
