"""Says what one pass is, apart from its source."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from tfplasma._loader.fetch.cursor import Naming
from tfplasma._loader.fetch.ledger import Ledger
from tfplasma._loader.order import ENDLESS, EpochOrder, Order
from tfplasma._loader.recipe import Recipe


class Place(NamedTuple):
    """Where a pass starts."""

    seed: int
    epoch: int
    batch: int = 0
    items: int | None = None  # In mid-epoch, the source must have as many items as it had.
    # A state of version 1 finishes its epoch in this many parts, each with its own short batch.
    unmerged_parts: int = 0


@dataclasses.dataclass
class Plan:
    """A source by index has an order, and a stream has strands and a ledger."""

    place: Place
    items: int
    length: int  # It is ENDLESS if it is not known.
    naming: Naming
    order: Order | None = None
    ledger: Ledger | None = None
    open_strands: dict[int, Any] = dataclasses.field(default_factory=dict)  # In this process.

    @property
    def strands(self) -> int:
        return self.naming.strands

    def without_strands(self) -> Plan:
        """Return a copy that has no ledger, and no iterator that has begun."""
        return dataclasses.replace(self, ledger=None, open_strands={})


def plan_pass(place: Place, recipe: Recipe, items: int, strands: int) -> Plan:
    """Return the plan of a pass over a source that has these many items or strands.

    Raises:
        ValueError: The place is in the middle of an epoch that had another number of items.
    """
    if place.batch > 0 and place.items not in (None, items):
        raise ValueError(
            f"the state was saved with items {place.items}, but this Loader has {items}, so its "
            "batches would differ"
        )
    naming = Naming(place.epoch, strands and (place.unmerged_parts or strands), recipe.shard)
    if strands:
        return Plan(place, items, recipe.length or ENDLESS, naming, ledger=Ledger(naming.strands))
    order = EpochOrder(recipe, items, place.seed, place.epoch)
    return Plan(place, items, len(order), naming, order)
