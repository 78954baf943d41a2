"""A client's methods for staging areas, barriers, services and latest values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tfplasma import _elements
from tfplasma._calls.base import Calls
from tfplasma._queues import Barrier, MapStagingArea, Service, StagingArea, latest
from tfplasma._queues.base import Shape, add_groups, declare


class Queues(Calls):
    def staging_area(
        self,
        name: str,
        dtypes: Sequence[Any] | Mapping[str, Any] | None = None,
        shapes: Sequence[Any] | Mapping[str, Any] | None = None,
        names: Sequence[str] | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
        producers: int = 0,
        *,
        groups: Iterable[str] = (),
    ) -> StagingArea:
        """Open the staging area with this name, and create it if there is none.

        A limit of 0 means none. If clients give different limits, the store keeps the first that is
        not 0.

        Args:
            name: The name by which all the store's clients reach the area.
            dtypes: One for each array, in a list or nested as the elements are. By default the
                first put sets them.
            shapes: The arrays' shapes, in the same form. A dimension of None may vary.
            names: Makes each element a dict with these keys.
            capacity: The most elements that the area holds.
            memory_limit: The most bytes that the area holds.
            producers: How many producers must finish for the area to close.
            groups: Reader groups that each get every element from now on. See `StagingArea.group`.

        Returns:
            The area, a first-in, first-out queue of elements.

        Raises:
            TypeError: A tensor cannot have one of the dtypes.
            ValueError: The arguments disagree with each other, or with the existing area.
        """
        area = StagingArea(
            self._native, name, declare(dtypes, shapes, names), capacity, memory_limit, producers
        )
        if groups:
            add_groups(self._native, name, groups)
        return area

    def map_staging_area(
        self,
        name: str,
        dtypes: Sequence[Any] | None = None,
        shapes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> MapStagingArea:
        """Open the map staging area with this name, and create it if there is none.

        The arguments are those of `staging_area`, but they cannot nest, a new area needs `dtypes`,
        and `capacity` counts complete keys.

        Returns:
            The area, which holds elements by key.

        Raises:
            ValueError: The arguments disagree with each other, or with the existing area.
        """
        return MapStagingArea(self._native, name, dtypes, shapes, names, capacity, memory_limit)

    def barrier(
        self,
        name: str,
        dtypes: Sequence[npt.DTypeLike] | None = None,
        shapes: Sequence[Shape] | None = None,
        producers: int = 0,
        *,
        expiry_ms: int = 0,
    ) -> Barrier:
        """Open the barrier with this name, and create it if there is none.

        Args:
            name: The name by which all the store's clients reach the barrier.
            dtypes: The dtype of each component. They may be left out once a client has given them.
            shapes: The full shape of each component for one key. The default is scalars.
            producers: How many producers must finish for the barrier to close.
            expiry_ms: Drop each key that is still incomplete this long after its first insert. The
                store keeps the first value that is not 0.

        Returns:
            The barrier, which hands over each key once it has all its components.

        Raises:
            TypeError: A tensor cannot have one of the dtypes.
            ValueError: The arguments disagree with each other, or with the existing barrier.
        """
        if dtypes is not None and any(_elements.declared_leaves(dtypes, None)[0]):
            raise ValueError("a barrier's components do not nest: give a list of dtypes")
        if shapes is None and dtypes is not None:
            shapes = [()] * len(dtypes)
        return Barrier(self._native, name, declare(dtypes, shapes, None), producers, expiry_ms)

    def service(self, name: str, capacity: int = 0) -> Service:
        """Open the service with this name, and create it if there is none.

        Args:
            name: The name by which its callers and servers meet.
            capacity: The most calls that can be under way, after which callers wait. The store
                keeps the first that is not 0, and the default is 1,024.

        Returns:
            The service, through which to call or to serve.

        Raises:
            ValueError: The name is empty, or another kind of queue has it.
        """
        return Service(self._native, name, capacity)

    def publish(self, name: str, value: Any) -> int:
        """Make a copy of a value the latest under a name. It never waits for a reader.

        Args:
            name: The name by which readers find it.
            value: An array, or lists, tuples and dicts of them, as in a staging area's element.

        Returns:
            Its version. Versions count from 1.

        Raises:
            TypeError: A tensor cannot hold a part of the value.
            PlasmaStoreFull: The store has no room beside the current version.
        """
        return latest.publish(self._native, name, value)

    def latest(self, name: str, after: int = 0, timeout_ms: int = -1) -> tuple[int, Any]:
        """Wait until the value under a name has a version above `after`, and read its newest one.

        Args:
            name: The name that it was published under.
            after: With 0, any version will do. So will any, if this process got `after` before the
                value was deleted or its store restarted.
            timeout_ms: How long to wait; -1 is for ever.

        Returns:
            The version, and the value, whole, with read-only arrays that stay as they are.

        Raises:
            TimeoutError: The time ran out.
        """
        return latest.read(self._native, name, after, timeout_ms)

    def delete_latest(self, name: str) -> None:
        """Remove the value under a name, whose versions then count from 1 again."""
        latest.delete(self._native, name)

    def publish_weights(self, name: str, model: Any) -> int:
        """Publish a built Keras model's weights under a name, and return their version."""
        weights = [np.asarray(weight) for weight in model.get_weights()]
        if not weights:
            raise ValueError("the model has no weights: build it, or call it once")
        return self.publish(name, weights)

    def load_weights(self, name: str, model: Any, after: int = 0, timeout_ms: int = -1) -> int:
        """Give a Keras model the weights that `latest` reads, and return their version.

        It raises as `latest` does, and ValueError if the weights do not fit the model.
        """
        version, weights = self.latest(name, after, timeout_ms)
        # The model may keep what it is given, which would hold this version in the store.
        model.set_weights([np.array(weight) for weight in weights])
        return version
