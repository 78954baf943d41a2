"""Delivers batches as NumPy arrays, nested as the items are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfplasma._loader.batch import Batch, Nest, builder_of
from tfplasma._loader.fetch.dtypes import CommonDtypes


class AsArrays:
    """Serves one pass. Python's numbers and empty lists get the dtypes of the batches before.

    Args:
        convert: Turns each leaf into a framework's tensor.
    """

    def __init__(self, convert: Callable[[Any], Any] | None = None) -> None:
        self._dtypes, self._convert = CommonDtypes(), convert
        self._usual: Nest | None = None  # All batches so far have had this very nest.
        self._build: Callable[[list[Any]], Any] | None = None

    def __call__(self, batch: Batch) -> Any:
        # A worker's batches have the very same nest as long as their dtypes are the same too.
        if batch[0] is not self._usual:
            self._usual = batch.nest if self._build is None else None
            self._build = builder_of(batch.nest)
            self._dtypes.note(batch)
            self._dtypes.apply(batch)
        assert self._build is not None
        return self._build(list(map(self._convert, batch[1])) if self._convert else batch[1])
