"""Delivers a Loader's batches on a GPU, through any framework's uploads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.dtypes import CommonDtypes
from tfplasma._loader.workers.read_ahead import Holder


class Uploads(Protocol):
    def start(self, tensors: list[Any], holder: Holder, /) -> Callable[[], list[Any]]:
        """Start to upload tensors from the host, and return what hands their copies over."""


def is_numbers(leaf: Any) -> bool:
    """Return whether a leaf becomes a framework's tensor."""
    return type(leaf) is np.ndarray and leaf.dtype.kind not in "OSUT"


class BatchUploads:
    """Serves one pass. `convert` turns each leaf into what the framework has on the host."""

    def __init__(self, convert: Callable[[Any], Any], uploads: Uploads) -> None:
        self._dtypes, self._convert, self._uploads = CommonDtypes(), convert, uploads

    def __call__(self, batch: Batch, holder: Holder) -> Callable[[], Batch]:
        """Start a batch's upload, and return what gives the batch with its tensors on the GPU."""
        self._dtypes.note(batch)
        self._dtypes.apply(batch)
        places = [i for i, leaf in enumerate(batch.leaves) if is_numbers(leaf)]
        leaves = list(map(self._convert, batch.leaves))
        copies = self._uploads.start([leaves[i] for i in places], holder)

        def finish() -> Batch:
            uploaded = dict(zip(places, copies(), strict=True))
            return Batch(batch.nest, [uploaded.get(i, leaf) for i, leaf in enumerate(leaves)])

        return finish
