"""Reads a dataset with PyTorch's own fetchers, and saves and restores where it is."""

from __future__ import annotations

from typing import Any

from torch.utils.data.dataloader import _DatasetKind

from tfplasma._loader.foreign import saves_itself
from tfplasma._loader.pytorch import hugging_face


class Reader:
    """One process's copy of a DataLoader's dataset.

    Attributes:
        fetched: How many batches of this epoch it has tried to make.
    """

    def __init__(self, loader: Any) -> None:
        self.dataset, self.collate = loader.dataset, loader.collate_fn
        self.is_iterable = loader._dataset_kind == _DatasetKind.Iterable
        self._kind, self._is_batched = loader._dataset_kind, loader._auto_collation
        self._drop_last, self._fetcher = loader.drop_last, None
        # An iterable dataset's key says only how many items a batch has.
        self._constant_key = next(iter(loader._index_sampler)) if self.is_iterable else None
        self._stateful: dict[str, Any] = {}
        self._reads_columns = False
        self.fetched, self.has_ended = 0, False

    def begin(self, saved: dict[str, Any] | None = None) -> None:
        """Start an epoch, or go on in one from what `state` has returned.

        If the dataset is iterable and does not save its place, the caller must skip batches.
        """
        saved, self._fetcher, self._stateful = saved or {}, None, {}
        self.fetched, self.has_ended = 0, False
        if "dataset" in saved:
            self.dataset.load_state_dict(saved["dataset"])
        self._fetcher = fetcher = _DatasetKind.create_fetcher(
            self._kind, self.dataset, self._is_batched, self.collate, self._drop_last
        )
        is_by_index = self._is_batched and not self.is_iterable
        self._reads_columns = is_by_index and hugging_face.suits(self.dataset, self.collate)
        parts = {"dataset": self.dataset, "iterator": getattr(fetcher, "dataset_iter", None)}
        if parts["iterator"] is self.dataset:
            del parts["iterator"]
        self._stateful = {name: part for name, part in parts.items() if saves_itself(part)}
        if "iterator" in saved:
            parts["iterator"].load_state_dict(saved["iterator"])
        self.has_ended = saved.get("has_ended", False)
        if saved.get("is_over"):  # The state is that of the epoch before.
            self.begin()

    def roots(self) -> dict[str, Any]:
        """Return the objects whose generators a checkpoint has. Their states are named by these."""
        return {"0": self.dataset, "1": self.collate}

    @property
    def has_begun(self) -> bool:
        return self._fetcher is not None

    @property
    def has_own_state(self) -> bool:
        return bool(self._stateful)

    @property
    def must_start_over(self) -> bool:
        """Whether the only way to a place in an epoch is from the epoch's start."""
        return self.is_iterable and not self._stateful

    def fetch(self, key: Any) -> Any:
        """Return a batch. An iterable dataset raises StopIteration at its end."""
        fetcher: Any = self._fetcher
        if self.has_ended:
            raise StopIteration
        self.fetched += 1
        if self._reads_columns:
            return hugging_face.fetch(self.dataset, key)
        try:
            return fetcher.fetch(self._constant_key if self.is_iterable else key)
        except StopIteration:
            self.has_ended = self.is_iterable
            raise

    def state(self) -> dict[str, Any]:
        """Return what the dataset and its iterator save."""
        states = {name: part.state_dict() for name, part in self._stateful.items()}
        # A dataset may go back to its start as soon as it has given its last item.
        return states | {"has_ended": self.has_ended or getattr(self._fetcher, "ended", False)}

    def skip(self, count: int) -> None:
        """Make this many batches, and drop them. The trainer has already had their errors."""
        for _ in range(count):
            try:
                self.fetch(None)
            except StopIteration:
                return
            except Exception:
                continue
