"""Knows where a Loader is: which pass is being read, and where the next one starts."""

from __future__ import annotations

import dataclasses
import threading

from tfplasma._loader.fetch.plan import Place, Plan, plan_pass
from tfplasma._loader.fetch.source import Source


@dataclasses.dataclass
class Reading:
    """How far one pass has been read."""

    place: Place
    length: int
    count: int  # The batches before its start are counted too.
    has_ended: bool = False  # A stream has run out.

    @property
    def is_over(self) -> bool:
        return self.has_ended or self.count >= self.length


class Schedule:
    """The place is kept in this process, so that it outlasts the workers and the store.

    Attributes:
        lock: Guards the schedule, the user's source, and the backend's passes.
        next: Where the next pass starts.
    """

    def __init__(self, source: Source, seed: int) -> None:
        self.source, self.next, self.lock = source, Place(seed, 0), threading.RLock()
        self._newest: Reading | None = None
        self._frozen: tuple[Source, int] | None = None

    def prepare(self, place: Place) -> tuple[Source, Plan]:
        """Return the source that a pass is to read, and the pass's plan. No pass starts yet."""
        source = self.source
        source.begin_epoch(place.seed, place.epoch)
        plan = plan_pass(place, source.recipe, self.count_items(), source.strands)
        return self._frozen[0] if self._frozen else source.opened(), plan

    def freeze(self, opened: Source, items: int) -> None:
        """Make every later pass read what `prepare` has just returned, as kept workers do."""
        self._frozen = opened, items

    def count_items(self) -> int:
        return self._frozen[1] if self._frozen else self.source.count_items()

    def begin(self, plan: Plan) -> Reading:
        """Start a pass, and advance the epoch. The reader keeps the result up to date."""
        place = plan.place._replace(items=plan.items)
        self._newest = Reading(place, plan.length, place.batch)
        self.next = Place(place.seed, place.epoch + 1)
        return self._newest

    def settle(self) -> None:
        """Tell the source if the newest pass has been read to its end."""
        with self.lock:
            if self._newest is not None and self._newest.is_over:
                self.source.end_epoch(self._newest.place.seed, self._newest.place.epoch)

    def now(self) -> Place:
        """Return the place after the last batch that the newest pass has given."""
        if self._newest is None or self._newest.is_over:
            return self.next
        return self._newest.place._replace(batch=self._newest.count)

    def start_of(self, epoch: int) -> Place:
        """Return where `set_epoch` leads. A loaded place in that epoch is kept."""
        return self.next if self.next.epoch == epoch else Place(self.next.seed, epoch)

    def move_to(self, place: Place) -> None:
        """Make the next pass start here."""
        self.next, self._newest = place, None
