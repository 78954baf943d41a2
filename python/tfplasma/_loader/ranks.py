"""Finds out whether this process is one of several that train together, and which."""

from __future__ import annotations

import json
import os
import sys

from tfplasma._loader.recipe import Shard


def find_rank() -> Shard:
    """Return this process's rank and the number of ranks, or (0, 1). It imports no framework.

    Raises:
        ValueError: TF_CONFIG, or RANK and WORLD_SIZE, make no sense.
    """
    return _of_torch() or _of_jax() or _of_tensorflow() or _of_launcher() or Shard(0, 1)


def _of_torch() -> Shard | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return Shard(distributed.get_rank(), distributed.get_world_size())


def _of_jax() -> Shard | None:
    # jax.process_count() would start JAX's back end, and with it threads that a fork lacks.
    state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    return (
        None if state is None or not state.client else Shard(state.process_id, state.num_processes)
    )


def _of_tensorflow() -> Shard | None:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster, task = config.get("cluster", {}), config.get("task", {})
        trainers = [
            (job, i) for job in ("chief", "worker") for i in range(len(cluster.get(job, ())))
        ]
        this = task.get("type"), int(task.get("index", 0))
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"TF_CONFIG is not a cluster and a task in JSON: {error}") from None
    # With parameter servers, one coordinator runs the user's program.
    is_rank = this in trainers and "ps" not in cluster
    return Shard(trainers.index(this), len(trainers)) if is_rank else None


def _of_launcher() -> Shard | None:
    rank, count = os.environ.get("RANK", "").strip(), os.environ.get("WORLD_SIZE", "").strip()
    if not rank or not count:
        return None
    if not (rank.isdecimal() and count.isdecimal() and int(rank) < int(count)):
        raise ValueError(f"RANK must be a number below WORLD_SIZE, and not {rank} of {count}")
    return Shard(int(rank), int(count))
