"""Pickles what a worker has made, for another process of the same Loader."""

from __future__ import annotations

import pickle
from typing import Any

UNPICKLABLE = (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError)


def dumps(value: Any) -> bytes:
    """Return a pickle of the value, or raise one of UNPICKLABLE.

    A class goes by its name if it has one, so that the reader gets an instance of its own class.
    """
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except UNPICKLABLE:
        import cloudpickle

        return bytes(cloudpickle.dumps(value))
