"""The dataset at the start of a pipeline that reads a staging area, a barrier or a Loader."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


class Source(tf.data.Dataset):  # type: ignore[misc]
    """Wraps the result of a dataset op whose elements have this spec."""

    def __init__(self, variant: tf.Tensor, spec: Any) -> None:
        self._spec = spec
        super().__init__(variant)

    def _inputs(self) -> list[tf.data.Dataset]:
        return []

    @property
    def element_spec(self) -> Any:
        return self._spec


class Stream(Source):
    """A source that consumes what it reads."""


class Passes(Source):
    """A source each of whose iterators reads one whole epoch of a Loader."""

    is_shuffled = False

    def begin_epoch(self) -> bool:
        """Prepare the next epoch, and return whether its length is unlike the first one's.

        The datasets that are made from this one know only that first length.
        """
        raise NotImplementedError

    def end_epoch(self) -> None:
        """Tell the Loader's source if its epoch has been read to the end."""
        raise NotImplementedError


def source_options() -> tf.data.Options:
    """Return options under which tf.data reads no sooner than the user asked, and drops nothing."""
    options = tf.data.Options()
    # By default tf.data starts to read when an iterator is made, adds a prefetch, and runs a plain
    # `map` on other threads.
    options.experimental_warm_start = False
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    options.experimental_optimization.map_and_batch_fusion = False
    # Each reader already has only its own part, so a shard would drop some of that.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return options


def sources_of(data: Any) -> list[Source]:
    """Return our sources that `data` reads, if it is a dataset, distributed or not."""
    pending, seen, found = [getattr(data, "_original_dataset", data)], set(), []
    while pending:
        dataset = pending.pop()
        if isinstance(dataset, tf.data.Dataset) and id(dataset) not in seen:
            seen.add(id(dataset))
            pending += dataset._inputs()
            found += [dataset] if isinstance(dataset, Source) else []
    return found
