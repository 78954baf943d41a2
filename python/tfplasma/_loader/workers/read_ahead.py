"""Starts each batch's upload while the trainer is still busy with the batch before."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from typing import Generic, TypeAlias, TypeVar

from tfplasma import _native
from tfplasma._errors import ProducerFailed
from tfplasma._tensors import Array

_Result = TypeVar("_Result")
# It holds the store's object that a batch lies in. It is None if the batch was copied out.
Holder: TypeAlias = "_native.ObjectView | None"


@dataclasses.dataclass
class _Taken(Generic[_Result]):
    outcome: list[Array] | Exception | None  # None is the pass's end.
    finish: Callable[[], _Result] | None = None


class ReadAhead(Generic[_Result]):
    """Reads a pass one batch early, if that batch is ready. Errors and the end keep their turn.

    Args:
        take: The `take` of a `Pass`.
        start: Starts the upload of a batch's components, and returns what completes it.
    """

    def __init__(
        self,
        take: Callable[[int], list[Array] | None],
        start: Callable[[list[Array], Holder], Callable[[], _Result]],
    ) -> None:
        self._take, self._start = take, start
        self._taken = collections.deque[_Taken[_Result]]()
        self._looks_ahead = True

    def take(self, timeout_ms: int = -1) -> _Result | None:
        """Return the next batch, or None at the end. If its upload raises, it stays the next."""
        if not self._taken:
            self._taken.append(_Taken(self._take(timeout_ms)))
        current = self._taken[0]
        if current.outcome is None:
            return None
        if isinstance(current.outcome, Exception):
            self._taken.popleft()
            raise current.outcome
        finish = current.finish = current.finish or self._start_with(current.outcome)
        if len(self._taken) == 1 and self._looks_ahead:
            self._look_ahead()
        result = finish()
        self._taken.popleft()
        return result

    def _look_ahead(self) -> None:
        try:
            self._taken.append(upcoming := _Taken[_Result](self._take(0)))
        except Exception as error:
            if isinstance(error, ProducerFailed) or not isinstance(error, TimeoutError):
                self._taken.append(_Taken(error))
            return
        try:
            if isinstance(upcoming.outcome, list):
                upcoming.finish = self._start_with(upcoming.outcome)
        except Exception:
            # The GPU may lack room for one more batch. The upload is tried again in its turn.
            self._looks_ahead = False

    def _start_with(self, components: list[Array]) -> Callable[[], _Result]:
        bases: list[object] = [array.base for array in components]
        holder = next((base for base in bases if isinstance(base, _native.ObjectView)), None)
        return self._start(list(components), holder)
