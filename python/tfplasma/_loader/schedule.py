"""Knows where a Loader is: which pass is being read, and where the next one starts."""

from __future__ import annotations

import collections
import threading

from tfplasma._loader.fetch.plan import Place, Plan, plan_pass
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.order.pickers import Picker
from tfplasma._loader.reading import Reading, Skipped


class Schedule:
    """The place is kept in this process, so that it outlasts the workers and the store.

    Attributes:
        lock: Guards the schedule, the user's source, and the backend's passes.
        next: Where the next pass starts.
        skipped: The items that the passes have left out.
    """

    def __init__(self, source: Source, picker: Picker, seed: int) -> None:
        self.source, self.picker, self.skipped = source, picker, Skipped()
        self.next, self.lock = Place(seed, 0), threading.RLock()
        self._newest: Reading | None = None
        self._recent = collections.deque[Reading](maxlen=2)  # tf.data may be one pass ahead.
        self._frozen: tuple[Source, int] | None = None

    def prepare(self, place: Place, is_preview: bool = False) -> tuple[Source, Plan]:
        """Return the source that a pass is to read, and the pass's plan. No pass starts yet."""
        source = self.source
        source.begin_epoch(place.seed, place.epoch)
        items = self.count_items()
        drawn = self.picker.draw(items, place.seed, place.epoch, is_preview)
        if self.picker.kind is not None:
            place.check_order(drawn)
            place = place._replace(checksum=drawn.checksum())
        plan = plan_pass(place, source.recipe, items, source.strands, drawn)
        return self._frozen[0] if self._frozen else source.opened(), plan

    def preview(self) -> tuple[Source, Plan]:
        """Do as `prepare` does for the start of the next epoch, but leave a sampler as it is."""
        with self.lock:
            return self.prepare(Place(self.next.seed, self.next.epoch), is_preview=True)

    def freeze(self, opened: Source, items: int) -> None:
        """Make every later pass read what `prepare` has just returned, as kept workers do."""
        self._frozen = opened, items

    def count_items(self) -> int:
        return self._frozen[1] if self._frozen else self.source.count_items()

    def count_batches(self) -> int:
        """Return the length of a pass over a source by index, or of the one that is being read."""
        place = self.now()
        return self.picker.count_batches(self.count_items(), place.seed, place.epoch)

    def begin(self, plan: Plan) -> Reading:
        """Start a pass, and advance the epoch. The reader keeps the result up to date."""
        self._newest = Reading(plan, self.skipped)
        self._recent.append(self._newest)
        self.next = Place(plan.place.seed, plan.place.epoch + 1)
        return self._newest

    def reading_of(self, epoch: int) -> Reading | None:
        """Return the newest pass over this epoch, if that is one of the last two passes."""
        return next((r for r in reversed(self._recent) if r.place.epoch == epoch), None)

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
