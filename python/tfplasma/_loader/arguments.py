"""Checks a Loader's arguments, and chooses their defaults."""

from __future__ import annotations

import math
import numbers
import operator
import random
import sys
from typing import Any

from tfplasma._loader.machine import usable_cores
from tfplasma._loader.order import ENDLESS
from tfplasma._loader.ranks import find_rank
from tfplasma._loader.recipe import Shard

LARGEST_SEED = 2**64 - 1
MOST_SOURCE_SHARDS = 4096
MOST_PREFETCH = 65536
_DEFAULT_MOST_WORKERS, _MOST_WORKERS = 8, 1024
# Unless it is given one, PyTorch draws a seed of 64 random bits. People choose smaller ones.
_LARGEST_CHOSEN_SEED = 2**44


def whole_number(name: str, value: Any, least: int, most: int = ENDLESS) -> int:
    """Return the value as an int, or raise an error that names it."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r:.50}") from None
    if not least <= number <= most:
        limits = f"at least {least}" if number < least else f"at most {most}"
        raise ValueError(f"{name} must be {limits}, not {number}")
    return number


def optional_count(name: str, value: Any, most: int = ENDLESS) -> int | None:
    return None if value is None else whole_number(name, value, 1, most)


def optional_function(name: str, value: Any) -> Any:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r:.50}")
    return value


def optional_seconds(name: str, value: Any) -> float | None:
    """Return None for no limit, which PyTorch writes as 0."""
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number of seconds, not {value!r:.50}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be at least 0 seconds, not {value}")
    return float(value) if 0 < float(value) < math.inf else None


def skips_errors(on_error: Any) -> bool:
    if not isinstance(on_error, str) or on_error.strip().lower() not in ("raise", "skip"):
        raise ValueError(f'on_error must be "raise" or "skip", not {on_error!r:.50}')
    return on_error.strip().lower() == "skip"


def shard_of(shard: Any) -> Shard:
    if shard is None:
        if (rank := find_rank()).count > 1:
            raise ValueError(
                f"this process is rank {rank.index} of {rank.count}, so the Loader needs shard=. "
                'Pass shard="auto" to give each rank its own part of the data, or shard=(0, 1) to '
                "read all of it here"
            )
        return rank
    if isinstance(shard, str) and shard.strip().lower() == "auto":
        return find_rank()
    return pair_of(shard)


def pair_of(shard: Any) -> Shard:
    if not isinstance(shard, (tuple, list)) or len(shard) != 2:
        raise TypeError(f'shard must be "auto" or a pair (index, count), not {shard!r:.50}')
    count = whole_number("the count in shard=(index, count)", shard[1], 1)
    return Shard(whole_number("the index in shard=(index, count)", shard[0], 0, count - 1), count)


def seed_of(seed: Any, is_sharded: bool) -> int:
    """Return the given seed, or else one that `torch.manual_seed` or `random.seed` has fixed."""
    if seed is not None:
        return whole_number("seed", seed, 0, LARGEST_SEED)
    if is_sharded:  # All shards must agree on the order.
        return 0
    torch = sys.modules.get("torch")
    if torch is not None and torch.initial_seed() <= _LARGEST_CHOSEN_SEED:
        return int(torch.randint(2**53, (), device="cpu"))
    return random.getrandbits(53)


def workers_of(workers: Any) -> int:
    """Return the number of workers to start with."""
    if workers is None:
        return min(usable_cores(), _DEFAULT_MOST_WORKERS)
    return whole_number("workers", workers, 0, _MOST_WORKERS)
