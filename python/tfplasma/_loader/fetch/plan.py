"""Says what one pass is, apart from its source."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

from tfplasma._loader.fetch.cursor import Naming
from tfplasma._loader.fetch.ledger import Ledger
from tfplasma._loader.fetch.skips import SkipLog
from tfplasma._loader.order import ENDLESS, Drawn, Order
from tfplasma._loader.order.steps import Geometry, steps_of
from tfplasma._loader.recipe import Recipe


class Place(NamedTuple):
    """Where a pass starts."""

    seed: int
    epoch: int
    batch: int = 0
    items: int | None = None  # In mid-epoch, the source must have as many items as it had.
    # A state of version 1 finishes its epoch in this many parts, each with its own short batch.
    unmerged_parts: int = 0
    done: int = 0  # This many items of the epoch were read with another geometry.
    checksum: int | None = None  # In mid-epoch, a sampler must give the order that it gave.

    def check_order(self, drawn: Drawn) -> None:
        """Raise ValueError if the place is in another order than this one."""
        if self.checksum not in (None, drawn.checksum()):
            raise ValueError(
                f"the sampler gives another order for epoch {self.epoch} than when the state was "
                "saved. It must have the same arguments, and take its epoch from set_epoch"
            )


@dataclasses.dataclass
class Plan:
    """A source by index has an order, and a stream has strands and a ledger."""

    place: Place
    items: int
    length: int  # It is ENDLESS if it is not known.
    naming: Naming
    order: Order | None = None
    ledger: Ledger | None = None
    skips: SkipLog | None = None
    ahead: int | None = None  # The workers make at most this many batches that are not yet read.
    open_strands: dict[int, Any] = dataclasses.field(default_factory=dict)  # In this process.

    @property
    def strands(self) -> int:
        return self.naming.strands

    def without_files(self) -> Plan:
        """Return a copy that can be pickled, with no file and no iterator that has begun."""
        return dataclasses.replace(self, ledger=None, skips=None, open_strands={})


def plan_pass(place: Place, recipe: Recipe, items: int, strands: int, drawn: Drawn) -> Plan:
    """Return the plan of a pass over a source that has these many items or strands.

    Raises:
        ValueError: The place is in the middle of an epoch that had another number of items.
    """
    if (place.batch or place.done) and place.items not in (None, items):
        raise ValueError(
            f"the state was saved with items {place.items}, but this Loader has {items}, so its "
            "batches would differ"
        )
    naming = Naming(place.epoch, strands and (place.unmerged_parts or strands), recipe.shard)
    if strands:
        length, ledger = recipe.length or ENDLESS, Ledger(naming.strands)
        return Plan(place, items, length, naming, ledger=ledger, ahead=recipe.prefetch)
    order = steps_of(drawn, Geometry.of(recipe), place.done)
    skips = SkipLog() if recipe.skips_errors else None
    return Plan(place, items, len(order), naming, order, skips=skips, ahead=recipe.prefetch)
