"""Delivers batches as NumPy arrays, nested as the items are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfplasma._loader.batch import Batch, Nest, builder_of
from tfplasma._loader.fetch.dtypes import CommonDtypes


class AsArrays:
    """Serves one pass. Python's numbers and empty lists get the dtypes of the batches before."""

    def __init__(self) -> None:
        self._dtypes = CommonDtypes()
        self._usual: Nest | None = None  # All batches so far have had this very nest.
        self._build_usual: Callable[[list[Any]], Any] | None = None

    def __call__(self, batch: Batch) -> Any:
        # A worker's batches have the very same nest as long as their dtypes are the same too.
        if batch[0] is self._usual:
            return self._build_usual(batch[1])  # type: ignore[misc]
        self._usual = batch.nest if self._build_usual is None else None
        self._build_usual = builder_of(batch.nest)
        self._dtypes.note(batch)
        self._dtypes.apply(batch)
        return self._build_usual(batch.leaves)
