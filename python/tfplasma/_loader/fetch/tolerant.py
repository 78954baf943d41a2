"""Makes batches without their bad items, for `on_error="skip"`."""

from __future__ import annotations

from tfplasma._loader import failures, order
from tfplasma._loader.batch import Batch
from tfplasma._loader.fetch.makers import SeedingMaker
from tfplasma._loader.fetch.plan import Plan
from tfplasma._loader.fetch.skips import Skip
from tfplasma._loader.fetch.source import ByIndex, Reserve
from tfplasma._tensors import Array

# A pass fails unless more than the second number of this many items from all over it are good.
_TRIED, _TOO_FEW_GOOD = 100, 10


class TolerantMaker(SeedingMaker):
    """An item is bad if it cannot become a batch even alone."""

    source: ByIndex
    _checked_plan: Plan | None = None
    _bad_in_a_row = 0

    def _make(self, plan: Plan, position: int, reserve: Reserve | None) -> Batch | None:
        assert plan.order is not None
        indices = plan.order.indices(position)
        while True:
            bad: dict[int, Exception] = {}
            batch = self._fetch_good(plan, position, indices, bad)
            # The check reads other items, which may overwrite a buffer that this batch has.
            if not (bad and self._checks_the_epoch(plan)) and not self._drew_unseeded():
                break
        self._bad_in_a_row = 0 if batch else self._bad_in_a_row + len(indices)
        if batch is None and self._recipe.shard.count > 1:
            self.cursor.move_to_batch(indices[0])
            raise RuntimeError(
                "all its items are bad, and to leave it out would give this rank fewer steps than "
                "the others. Use larger batches, or drop those items from the source"
            ) from next(iter(bad.values()))
        if bad and plan.skips is not None:
            errors = {index: f"{type(e).__name__}: {e!s:.200}" for index, e in bad.items()}
            plan.skips.add(position, Skip(errors, batch is None))
        return batch

    def _fetch_good(
        self, plan: Plan, position: int, indices: Array, bad: dict[int, Exception]
    ) -> Batch | None:
        def leave_out(index: int, error: Exception) -> None:
            if not _is_items_fault(error):
                raise error
            bad[index] = error

        while good := [row for row, index in enumerate(indices.tolist()) if index not in bad]:
            self._seed(plan, position)
            try:
                return self.source.fetch_leaving_out(indices[good], self.cursor, leave_out)
            except Exception as error:
                known, blamed = len(bad), self.cursor.get()
                for row in good if _is_items_fault(error) else ():
                    if indices[row] not in bad and (own := self._error_of(indices[row : row + 1])):
                        leave_out(int(indices[row]), own)
                if len(bad) == known:  # The items are good alone, and do not go together.
                    self.cursor.move_to(blamed)
                    raise
        return None

    def _error_of(self, index: Array) -> Exception | None:
        try:
            self.source.fetch(index, self.cursor, None)
        except Exception as error:
            return error
        return None

    def _checks_the_epoch(self, plan: Plan) -> bool:
        """Raise if nearly all items are bad. Return False if that was ruled out a short time ago.

        Every worker tries the same items, so the verdict does not depend on their number.
        """
        assert plan.order is not None
        if plan is self._checked_plan and self._bad_in_a_row < _TRIED:
            return False
        self._seed(plan, 0, "check")
        tried, good = order.spread_over(plan.order.drawn, _TRIED), 0
        for row in range(_TRIED):
            if error := self._error_of(tried[row : row + 1]):
                last = int(tried[row]), error
            elif (good := good + 1) > _TOO_FEW_GOOD:
                self._checked_plan, self._bad_in_a_row = plan, 0
                return True
        self.cursor.move_to(last[0])
        raise RuntimeError(
            f"nearly all items are bad, so they are not skipped: {_TRIED - good} of {_TRIED} that "
            f"were tried have failed, this one with {type(last[1]).__name__}: {last[1]}"
        ) from last[1]


def _is_items_fault(error: Exception) -> bool:
    """Return False for an error of the whole source, or one that another process might not have."""
    is_general = isinstance(error, (MemoryError, failures.Misuse))
    return not is_general and not failures.is_due_to_fork(error)
