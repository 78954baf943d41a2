"""Follows how far one pass has been read, and tells the user of the items that it leaves out."""

from __future__ import annotations

import dataclasses
import warnings

from tfplasma._errors import StreamWarning
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.skips import position_after

_MOST_NAMED = 10  # A warning names this many items.


@dataclasses.dataclass
class Skipped:
    """How many items all passes have left out, and the errors of those of the newest, by index."""

    count: int = 0
    newest: dict[int, str] = dataclasses.field(default_factory=dict)


class Reading:
    """One pass.

    Attributes:
        place: Where it started.
        count: The position after the last batch that it has given.
        skips: The log of its bad items, if it leaves them out.
    """

    def __init__(self, plan: Plan, skipped: Skipped) -> None:
        self.place, self.count = plan.place._replace(items=plan.items), plan.place.batch
        self.skips, self._length, self._has_ended = plan.skips, plan.length, False
        self._skipped, self._errors, self._unreported = skipped, dict[int, str](), 0
        skipped.newest = self._errors

    @property
    def is_over(self) -> bool:
        return self._has_ended or self.count >= self._length

    def advance(self) -> None:
        """Count the next batch as given."""
        if self.skips is None:
            self.count += 1
        else:
            self.move_to(position_after(1, self.count, self.skips))

    def position_after(self, batches: int) -> int:
        """Return the position after the pass's first so many batches, which have been made."""
        return position_after(batches, self.place.batch, self.skips)

    def move_to(self, count: int) -> None:
        """Count the batches before this position as given."""
        passed, self.count, had_errors = range(self.count, count), count, bool(self._errors)
        if self.skips is None:
            return
        for skip in filter(None, map(self.skips.at, passed)):
            self._errors |= skip.errors
            self._unreported += len(skip.errors)
            self._skipped.count += len(skip.errors)
        if self._errors and not had_errors:
            index, error = next(iter(self._errors.items()))
            _warn(f"the Loader skips item {index} in epoch {self.place.epoch}, for {error}")

    def end(self) -> None:
        """Note that the pass has no more batches."""
        self._has_ended = True
        if self.skips is not None:  # Its last batches may have been left out whole.
            self.move_to(self._length)

    def close(self) -> None:
        """Warn of all the items that have been left out, unless that is done."""
        count, self._unreported = self._unreported, 0
        if count:
            named = list(self._errors.items())[:_MOST_NAMED]
            _warn(
                f"the Loader has skipped {count} bad item{'s' * (count > 1)} in epoch "
                f"{self.place.epoch}: {', '.join(f'item {i} ({error})' for i, error in named)}"
                f"{' and others' * (count > len(named))}. stats()['skipped_items'] lists them."
            )


def _warn(text: str) -> None:
    warnings.warn(text, StreamWarning, stacklevel=1)
