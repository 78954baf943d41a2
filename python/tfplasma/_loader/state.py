"""Converts between a place and what `state_dict` returns.

A state has the position of the next batch and the geometry that it refers to. Together they give a
place in the epoch's global order, from which any other geometry can go on.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfplasma._loader.arguments import (
    LARGEST_SEED,
    MOST_SOURCE_SHARDS,
    optional_count,
    pair_of,
    whole_number,
)
from tfplasma._loader.fetch.plan import Place
from tfplasma._loader.fetch.source import Source
from tfplasma._loader.order.pickers import Picker
from tfplasma._loader.order.steps import Geometry, steps_of

# In version 1, each part of a function had a short batch of its own, and the last steps of several
# ranks were not evened out.
_FIRST_VERSION, _VERSION = 1, 2
_KEYS = {"seed", "epoch", "batch", "items", "batch_size", "shuffle", "drop_remainder", "shard"}


def save(place: Place, source: Source, picker: Picker) -> dict[str, Any]:
    """Return the state of a Loader that is at this place, as plain JSON values."""
    recipe = source.recipe
    state = {
        "version": _VERSION,
        "seed": place.seed,
        "epoch": place.epoch,
        "batch": place.batch,
        "items": source.count_items() if place.items is None else place.items,
        "batch_size": recipe.batch_size,
        "shuffle": recipe.shuffle,
        "drop_remainder": recipe.drop_remainder,
        "shard": list(recipe.shard),
        "source_shards": source.strands,
        "sampler": picker.kind,
        # These two hold for one epoch, so they name it. A caller may change the state's own.
        "done": [place.epoch, place.done],
        "checksum": [place.epoch, place.checksum],
    }
    if place.unmerged_parts:
        state |= {"version": _FIRST_VERSION, "source_shards": place.unmerged_parts}
    return state


def load(state: Any, source: Source, picker: Picker) -> Place:
    """Return the place that a state stands for.

    Raises:
        ValueError: It is no state, or is that of a Loader with another order of items.
    """
    if not isinstance(state, Mapping) or not {"source_shards", *_KEYS} <= {*state}:
        raise ValueError(f"this is not what a Loader's state_dict returns: {state!r:.200}")
    if state.get("version") not in (_FIRST_VERSION, _VERSION):
        raise ValueError(f"this release cannot load a state of version {state.get('version')}")
    place = Place(
        whole_number("the state's seed", state["seed"], 0, LARGEST_SEED),
        whole_number("the state's epoch", state["epoch"], 0),
        whole_number("the state's batch", state["batch"], 0),
        whole_number("the state's items", state["items"], 0),
    )
    saved = Geometry(
        optional_count("the state's batch_size", state["batch_size"]),
        bool(state["drop_remainder"]),
        pair_of(state["shard"]),
    )
    _check_same("shuffle", state["shuffle"], source.recipe.shuffle)
    _check_same("a sampler in", state.get("sampler"), picker.kind)
    if source.strands:
        return _in_stream(place, state, saved, source)
    _check_same("source_shards", state["source_shards"], 0)
    return _in_order(place, state, saved, source, picker)


def _check_same(name: str, saved: Any, own: Any) -> None:
    if saved != own:
        raise ValueError(
            f"the state was saved with {name} {saved}, but this Loader has {own}, so its batches "
            "would differ"
        )


def _in_stream(place: Place, state: Mapping[str, Any], saved: Geometry, source: Source) -> Place:
    """A stream has no global order, since its own code divides it among the ranks."""
    recipe, parts = source.recipe, state["source_shards"]
    _check_same("batch_size", saved.batch_size, recipe.batch_size)
    _check_same("drop_remainder", saved.drop_remainder, recipe.drop_remainder)
    _check_same("a shard count of", saved.shard.count, recipe.shard.count)
    is_unmerged = state["version"] == _FIRST_VERSION
    # In version 1, even a function that ignores its parts had that many.
    if not (is_unmerged and parts == recipe.source_shards):
        _check_same("source_shards", parts, source.strands)
    if place.batch == 0:
        return Place(place.seed, place.epoch)
    parts = whole_number("the state's source_shards", parts, 0, MOST_SOURCE_SHARDS)
    return place._replace(unmerged_parts=parts if is_unmerged else 0)


def _in_order(
    place: Place, state: Mapping[str, Any], saved: Geometry, source: Source, picker: Picker
) -> Place:
    assert place.items is not None
    start = Place(place.seed, place.epoch)
    origin = _of_epoch(state, "done", place.epoch) or 0
    if place.batch == 0 and origin == 0:
        return start
    # A source may grow between epochs. One with hooks is checked once they have run.
    if not source.changes_itself:
        _check_same("items", place.items, source.count_items())
    outline = picker.outline(place.items, place.seed, place.epoch)
    place = place._replace(checksum=_of_epoch(state, "checksum", place.epoch))
    place.check_order(outline)
    before = steps_of(outline, saved, whole_number("the state's done", origin, 0, outline.size))
    if place.batch < before.first:
        return start
    whole_number("the state's batch", place.batch, 0, len(before))
    done = before.count_before(place.batch)
    if state["version"] == _FIRST_VERSION:
        done = min(place.batch * (saved.batch_size or 1) * saved.shard.count, outline.size)
    own = Geometry.of(source.recipe)
    is_alike = saved[:2] == own[:2] and saved.shard.count == own.shard.count
    if is_alike and done == before.count_before(place.batch):
        place, length = place._replace(done=origin), len(before)
    else:
        after = steps_of(outline, own, done)
        place, length = place._replace(batch=after.first, done=done), len(after)
    return Place(place.seed, place.epoch + 1) if place.batch == length else place


def _of_epoch(state: Mapping[str, Any], name: str, epoch: int) -> int | None:
    pair = state.get(name) or (None, None)
    if not isinstance(pair, (list, tuple)) or len(pair) != 2:
        raise ValueError(f"the state's {name} must be an epoch and a number, not {pair!r:.50}")
    is_set = pair[0] == epoch and pair[1] is not None
    return whole_number(f"the state's {name}", pair[1], 0) if is_set else None
