"""Converts between the state of an epoch and what a DataLoader's `state_dict` returns."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from torch.utils.data.dataloader import _DatasetKind

from tfplasma._loader.foreign import callers
from tfplasma._loader.pytorch.keys import Keys, draws_of
from tfplasma._loader.ranks import find_rank

_FORMAT, _VERSION = "tfplasma.torch.DataLoader", 1


def _settings(loader: Any) -> dict[str, Any]:
    """Return what must be equal for a number of batches to mean the same items."""
    is_iterable = loader._dataset_kind == _DatasetKind.Iterable
    return {
        "batch_size": loader.batch_size,
        "an IterableDataset": is_iterable,
        "a number of ranks of": find_rank().count,
    }


def save(loader: Any, epoch: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a loader whose newest epoch has this state, or has none.

    Accelerate asks for it at every batch, so it must be quick.
    """
    return {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": _settings(loader),
        "rank": find_rank().index,
        "num_workers": loader.num_workers,
        "draws": draws_of(loader).states(),
        "epoch": epoch,
    }


def load(loader: Any, state: Any) -> dict[str, Any]:
    """Restore the generators, and return the state from which the loader's next epoch starts.

    Raises:
        ValueError: It is no state, or this loader cannot go on from it.
    """
    if not isinstance(state, Mapping) or state.get("format") != _FORMAT:
        raise ValueError(f"this is not what {_FORMAT}'s state_dict returns: {state!r:.200}")
    if state["version"] != _VERSION:
        raise ValueError(f"this release cannot load a state of version {state['version']}")
    epoch: dict[str, Any] = copy.deepcopy(state["epoch"])
    if epoch and not epoch["is_over"] and _has_ended_for_lightning(loader, epoch):
        _end(loader, epoch)
    is_midway = bool(epoch) and not epoch["is_over"]
    saved, own = dict(state["settings"]), _settings(loader)
    has_datasets_state = any("dataset" in w.get("reader", ()) for w in epoch.get("workers", ()))
    if own["an IterableDataset"] or has_datasets_state:
        saved["num_workers"], own["num_workers"] = state["num_workers"], loader.num_workers
    for name, value in own.items() if is_midway else ():
        if saved[name] != value:
            raise ValueError(
                f"the state was saved in mid-epoch with {name} {saved[name]}, but this DataLoader "
                f"has {value}, so items would be lost or repeated"
            )
    if epoch and state["num_workers"] != loader.num_workers:
        epoch |= {"workers": [], "next_worker": 0}
    if state["rank"] == find_rank().index:
        draws_of(loader).restore(state["draws"])
    elif epoch:  # Some trainers give every rank the first one's state. Their draws must differ.
        del epoch["base_seed"]
        kept = ("reader", "skipped")
        epoch["workers"] = [{k: w[k] for k in kept if k in w} for w in epoch["workers"]]
    if epoch and not is_midway:
        Keys(loader).load_finished(epoch["keys"])
    return epoch


def _has_ended_for_lightning(loader: Any, epoch: dict[str, Any]) -> bool:
    """Return whether Lightning is loading a state that was saved at an epoch's last batch.

    In a plain loop the next iterator has that epoch's rest, which is nothing. But Lightning has
    moved on, and would take that iterator for the whole next epoch.
    """
    if not any(frame.f_code.co_name == "_load_combined_loader_states" for frame in callers()):
        return False
    try:
        return bool(epoch["yielded"] >= len(loader))
    except TypeError:
        return False


def _end(loader: Any, epoch: dict[str, Any]) -> None:
    # Lightning makes that iterator before it tells the sampler its epoch.
    Keys(loader).set_epochs([e if e is None else e + 1 for e in epoch["keys"]["epochs"]])
    epoch |= {"is_over": True, "keys": {"snapshot": epoch["keys"]["snapshot"] or {}}}
    for worker in epoch["workers"]:
        worker.pop("skipped", None)
        worker.get("reader", {})["is_over"] = True
