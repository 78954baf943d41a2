"""Which components a call on a map staging area means, for NumPy and TensorFlow alike."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any


class MapComponents:
    """Reads indices and names as TensorFlow's MapStagingArea does, with its errors.

    An index is a component's place in the user's declaration. The store sorts them by name.
    """

    def __init__(self, count: int, names: Sequence[str] | None) -> None:
        if names is not None and len(names) != count:
            raise ValueError("StagingArea names must be the same length as dtypes")
        self._count, self._names = count, None if names is None else list(names)
        self.order = sorted(range(count), key=lambda i: names[i] if names else "")
        self._in_store = {index: place for place, index in enumerate(self.order)}

    def to_put(self, values: Any, indices: Sequence[int] | None) -> tuple[list[int], list[Any]]:
        """Return the indices and the values of a put."""
        if isinstance(values, Mapping):
            if not self._names:
                raise ValueError("Staging areas must have names to enqueue a dictionary")
            if not set(values).issubset(self._names):
                raise ValueError(
                    "Keys in dictionary to put do not match names of staging area. "
                    f"Dictionary: {sorted(values)}, Queue: {sorted(self._names)}"
                )
            indices = [i for i, name in enumerate(self._names) if name in values]
            return indices, [values[self._names[i]] for i in indices]
        if self._names:
            raise ValueError("You must enqueue a dictionary in a staging area with names")
        if indices is None:
            raise ValueError("Indices must be supplied when inserting a list of tensors")
        values = list(values) if isinstance(values, (list, tuple)) else [values]
        if len(indices) != len(values):
            raise ValueError(
                f"Number of indices {len(indices)} doesn't match number of values {len(values)}"
            )
        if len(values) > self._count:
            raise ValueError(f"Unexpected number of inputs {len(values)} vs {self._count}")
        return list(indices), values

    def to_take(self, indices: Any) -> list[int]:
        """Return the indices of a get or a peek, which may be given as names."""
        if indices is None:
            return list(range(self._count))
        if not isinstance(indices, (tuple, list)):
            raise TypeError(f"Invalid indices type {type(indices)}")
        if not indices:
            raise ValueError("Empty indices")
        if all(isinstance(index, int) for index in indices):
            return list(indices)
        if not all(isinstance(index, str) for index in indices):
            raise TypeError(f"Mixed types in indices {indices}. May only be str or int")
        if self._names is None:
            raise ValueError(
                f"String indices provided {indices}, "
                "but this Staging Area was not created with names."
            )
        if not set(indices).issubset(self._names):
            raise ValueError(f"Named index not in Staging Area names {self._names}")
        return [self._names.index(name) for name in indices]

    def for_store(self, indices: list[int]) -> tuple[list[int], list[int]]:
        """Return the store's indices, and for each the position of the user's.

        Indices that TensorFlow would refuse stay as they are, so that the store refuses them.
        """
        positions = list(range(len(indices)))
        rising = all(a < b for a, b in itertools.pairwise(indices))
        if not rising or not self._in_store.keys() >= set(indices):
            return indices, positions
        positions.sort(key=lambda position: self._in_store[indices[position]])
        return [self._in_store[indices[position]] for position in positions], positions

    def result(self, indices: list[int], positions: list[int], tensors: Sequence[Any]) -> Any:
        """Return what a take gives for the store's tensors: a dict, or a list."""
        by_position = dict(zip(positions, tensors, strict=True))
        ordered = [by_position[position] for position in range(len(indices))]
        if self._names:
            return {self._names[i]: tensor for i, tensor in zip(indices, ordered, strict=True)}
        return ordered
