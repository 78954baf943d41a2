"""What all of a client's methods share."""

import os
import warnings

from tfplasma._native import Client


class Calls:
    """A part of `PlasmaClient`, which sets these attributes."""

    _native: Client
    _allow_pickle: bool

    def _anchored_path(self) -> str:
        return os.fsdecode(self._native.socket())


def ignore_context(serialization_context: object) -> None:
    """Warn the caller's caller if it has passed Plasma's `serialization_context`."""
    if serialization_context is not None:
        warnings.warn(
            "serialization_context is ignored: values are pickled", FutureWarning, stacklevel=3
        )
