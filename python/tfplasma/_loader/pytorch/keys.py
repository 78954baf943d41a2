"""Reads one epoch of a DataLoader's sampler, and can do so again from a saved place."""

from __future__ import annotations

import collections
import copy
import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils.data import BatchSampler

from tfplasma._loader.fetch.draws import Draws, generator_classes, global_generators
from tfplasma._loader.foreign import saves_itself, with_inner_samplers


def draws_of(loader: Any) -> Draws:
    """Return the generators on which a DataLoader's order depends."""
    found, classes = global_generators(), generator_classes()
    for i, holder in enumerate([loader, *with_inner_samplers(loader._index_sampler)]):
        attributes = getattr(holder, "__dict__", {}).items()
        found |= {f"{i}.{name}": value for name, value in attributes if isinstance(value, classes)}
    return Draws(found)


class Keys:
    """Make it just before the sampler's iterator, and then call `start` or `resume`.

    A sampler with `state_dict` goes on from its state after the last delivered batch. Any other is
    read again from the epoch's start, with its generators and its epoch as they were then.
    """

    def __init__(self, loader: Any) -> None:
        self._samplers, self._draws = with_inner_samplers(loader._index_sampler), draws_of(loader)
        sampler = self._samplers[0]
        self._size = sampler.batch_size if type(sampler) is BatchSampler else None
        self._stateful = sampler if self._size is None else sampler.sampler
        self._start: dict[str, Any] = {"at_iter": self._draws.states(), "at_first": None}
        self._start["epochs"] = [_epoch_of(sampler) for sampler in self._samplers]
        self._iterator: Iterator[Any] = iter(())
        self._again = collections.deque[tuple[int, Any]]()  # These come before the iterator's.
        self._drawn = self._delivered = 0  # All keys before these numbers have been so.
        self._delivered_early: set[int] = set()
        self._snapshots: dict[int, dict[str, Any]] = {}  # Each is from after so many keys.

    def start(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        parts = {"sampler": self._stateful, "iterator": iterator}
        self._parts = {name: part for name, part in parts.items() if saves_itself(part)}
        if iterator is self._stateful:
            self._parts.pop("iterator", None)

    def take(self) -> tuple[int, Any] | None:
        """Return the next key with its number, or None at the end."""
        if self._again:
            return self._again.popleft()
        if self._drawn == 0:
            self._start["at_first"] = self._draws.states()
        for key in self._iterator:
            self._drawn += 1
            if self._parts:
                # A sampler may go back to its start as soon as it has given its last index.
                is_last = self._size is not None and len(key) < self._size
                self._snapshots[self._drawn] = self._snapshot() | {"is_last": is_last}
            if self._drawn - 1 not in self._delivered_early:
                return self._drawn - 1, key
        self._iterator = iter(())  # Some iterators would start again.
        return None

    def _snapshot(self) -> dict[str, Any]:
        return {name: copy.deepcopy(part.state_dict()) for name, part in self._parts.items()}

    def note_delivered(self, number: int) -> None:
        self._delivered_early.add(number)
        while self._delivered in self._delivered_early and self._delivered < self._drawn:
            self._delivered_early.remove(self._delivered)
            self._snapshots.pop(self._delivered, None)
            self._delivered += 1

    def close(self) -> None:
        """Free the sampler's iterator, which may hold a list of all indices."""
        self._iterator = iter(())

    def state(self, is_over: bool) -> dict[str, Any]:
        if is_over:
            return {"snapshot": self._snapshot()}
        return self._start | {
            "drawn": self._drawn,
            "delivered": self._delivered,
            "delivered_early": sorted(self._delivered_early),
            "snapshot": self._snapshots.get(self._delivered),
        }

    def load_finished(self, saved: dict[str, Any]) -> None:
        """Give the sampler the state that it had after an epoch."""
        if "sampler" in saved["snapshot"]:
            self._stateful.load_state_dict(saved["snapshot"]["sampler"])
            iter(self._samplers[0])

    def set_epochs(self, epochs: list[int | None]) -> None:
        """Give each of the samplers that has an epoch its own."""
        for sampler, epoch in zip(self._samplers, epochs, strict=False):
            if epoch is not None and _epoch_of(sampler) not in (None, epoch):
                sampler.set_epoch(epoch)

    def resume(self, saved: dict[str, Any]) -> None:
        """Go on in the epoch of which `state` was called."""
        self._start = {name: saved[name] for name in self._start}
        self.set_epochs(saved["epochs"])
        self._delivered, self._delivered_early = saved["delivered"], set(saved["delivered_early"])
        if snapshot := saved["snapshot"]:
            self._go_on_from(snapshot)
            return
        with Draws(global_generators()).restoring():
            self._draws.restore(saved["at_iter"])
            self.start(iter(self._samplers[0]))
            self._draws.restore(saved["at_first"] or {})
            self._drawn = sum(1 for _ in itertools.islice(self._iterator, self._delivered))
            if self._drawn < self._delivered:
                raise ValueError(
                    f"the state was saved after {self._delivered} batches, but the sampler has "
                    f"only {self._drawn}"
                )
            again = []
            while self._drawn < saved["drawn"] and (taken := self.take()):
                again.append(taken)
        self._again.extend(again)

    def _go_on_from(self, snapshot: dict[str, Any]) -> None:
        self._drawn, self._snapshots[self._delivered] = self._delivered, snapshot
        if "sampler" in snapshot:
            self._stateful.load_state_dict(copy.deepcopy(snapshot["sampler"]))
        self.start(iterator := iter(self._samplers[0]))
        if "iterator" in snapshot:
            iterator.load_state_dict(copy.deepcopy(snapshot["iterator"]))
        if snapshot["is_last"]:
            self.close()


def _epoch_of(sampler: Any) -> int | None:
    epoch = getattr(sampler, "epoch", None)
    return epoch if hasattr(sampler, "set_epoch") and type(epoch) is int else None
