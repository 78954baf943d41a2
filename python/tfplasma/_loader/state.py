"""Converts between a place and what `state_dict` returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfplasma._loader.arguments import LARGEST_SEED, MOST_SOURCE_SHARDS, whole_number
from tfplasma._loader.fetch.plan import Place
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.order import ENDLESS, count_batches

# The two differ only for a function. In version 1, each of its parts had a short batch of its own.
_UNMERGED_VERSION, _VERSION = 1, 2


def _settings(source: Source) -> dict[str, Any]:
    """Return what must be equal for a saved place to mean the same batches."""
    recipe = source.recipe
    return {
        "batch_size": recipe.batch_size,
        "shuffle": recipe.shuffle,
        "drop_remainder": recipe.drop_remainder,
        "shard": list(recipe.shard),
        "source_shards": source.strands,
    }


def save(place: Place, source: Source) -> dict[str, Any]:
    """Return the state of a Loader that is at this place, as plain JSON values."""
    items = source.count_items() if place.items is None else place.items
    state = {"version": _VERSION, "seed": place.seed, "epoch": place.epoch, "batch": place.batch}
    state |= {"items": items, **_settings(source)}
    if place.unmerged_parts:
        state |= {"version": _UNMERGED_VERSION, "source_shards": place.unmerged_parts}
    return state


def load(state: Any, source: Source) -> Place:
    """Return the place that a state stands for.

    Raises:
        ValueError: It is no state, or is that of a Loader with other batches.
    """
    settings = _settings(source)
    if not isinstance(state, Mapping) or not {"seed", "epoch", "batch", "items", *settings} <= {
        *state
    }:
        raise ValueError(f"this is not what a Loader's state_dict returns: {state!r:.200}")
    if state.get("version") not in (_UNMERGED_VERSION, _VERSION):
        raise ValueError(f"this release cannot load a state of version {state.get('version')}")
    seed = whole_number("the state's seed", state["seed"], 0, LARGEST_SEED)
    epoch = whole_number("the state's epoch", state["epoch"], 0)
    items = whole_number("the state's items", state["items"], 0)
    length = ENDLESS if source.strands else count_batches(source.recipe, items)
    batch = whole_number("the state's batch", state["batch"], 0)
    unmerged_parts = 0
    if state["version"] == _UNMERGED_VERSION and source.strands:
        parts = state["source_shards"]
        unmerged_parts = whole_number("the state's source_shards", parts, 0, MOST_SOURCE_SHARDS)
        if parts == source.recipe.source_shards:  # Even a function that ignores them had that many.
            settings["source_shards"] = parts
    # A source may grow between epochs. One with hooks is checked once they have run.
    if batch > 0 and not source.changes_itself:
        settings["items"] = source.count_items()
    for name, value in settings.items():
        if (list(state[name]) if isinstance(state[name], tuple) else state[name]) != value:
            raise ValueError(
                f"the state was saved with {name} {state[name]}, but this Loader has {value}, "
                "so its batches would differ"
            )
    if whole_number("the state's batch", batch, 0, length) in (0, length):
        return Place(seed, epoch + (batch > 0))
    return Place(seed, epoch, batch, items, unmerged_parts)
