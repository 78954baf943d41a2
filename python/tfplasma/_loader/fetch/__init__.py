"""Makes flat batches from a source. A new kind of source is one class, and an entry in `_KINDS`."""

from __future__ import annotations

import functools
from typing import Any

from tfplasma._loader.fetch.arrays import Arrays
from tfplasma._loader.fetch.functions import Function
from tfplasma._loader.fetch.indexed import HuggingFace, Indexed, IndexedByBatch
from tfplasma._loader.fetch.iterables import IterableDataset
from tfplasma._loader.fetch.keras_sequences import KerasSequence
from tfplasma._loader.fetch.makers import IndexMaker, Maker
from tfplasma._loader.fetch.source import Source, Stream
from tfplasma._loader.fetch.strands import StreamMaker
from tfplasma._loader.fetch.tolerant import TolerantMaker
from tfplasma._loader.recipe import Recipe

# The first kind that accepts a source reads it.
_KINDS: tuple[type[Source], ...] = (
    IterableDataset,
    Arrays,
    KerasSequence,
    HuggingFace,
    IndexedByBatch,
    Indexed,
    Function,
)


def adapt(source: Any, recipe: Recipe) -> Source:
    """Return what reads the user's source.

    Raises:
        TypeError: It is no source.
        ValueError: It cannot be read exactly, or the recipe does not suit it.
    """
    if not isinstance(source, (str, bytes, type)):
        for kind in _KINDS:
            if kind.accepts(source):
                return kind(source, recipe)
    advice = ". Give a function that returns it, as in `lambda: iter(data)`"
    raise TypeError(
        "a source is a list, an array, a table, a tuple or dict of arrays, an object with __len__ "
        "and __getitem__, an IterableDataset, or a function that returns an iterator, and not a "
        f"{type(source).__name__}{advice if hasattr(source, '__iter__') else ''}"
    )


@functools.singledispatch
def maker_of(source: Source, in_caller: bool) -> Maker:
    """Return the Maker that suits a source."""
    if isinstance(source, Stream):
        return StreamMaker(source, in_caller)
    return (TolerantMaker if source.recipe.skips_errors else IndexMaker)(source, in_caller)
