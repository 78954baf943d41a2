"""Says whether a Loader's workers or its trainer are the slower, and what to change."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfplasma._loader.machine import usable_cores

_NOTICEABLE_WAIT = 0.05


class Totals(NamedTuple):
    """What has been read. The times are in nanoseconds, from the first batch on."""

    batches: int = 0
    lost_workers: int = 0
    reading_time: int = 0
    reader_wait: int = 0
    workers: int = 0  # The largest crew has had this many.


def report(totals: Totals, workers: int, strands: int, is_chosen: bool) -> dict[str, Any]:
    """Return what `Loader.stats` does, but for the socket and the skipped items.

    `is_chosen` says that the Loader chooses the number of workers.
    """
    seconds = totals.reading_time / 1e9
    waited = totals.reader_wait / totals.reading_time if seconds else 0.0
    bottleneck = "workers" if waited >= _NOTICEABLE_WAIT else "trainer"
    advice = _advice(waited, workers, strands, is_chosen)
    return {
        "batches": totals.batches,
        "batches_per_second": (totals.batches - 1) / seconds if seconds else 0.0,
        "trainer_wait": waited,
        "workers": workers,
        "lost_workers": totals.lost_workers,
        "bottleneck": bottleneck if seconds else None,
        "advice": advice if seconds else "Read some batches first.",
    }


def _advice(waited: float, workers: int, strands: int, is_chosen: bool) -> str:
    if waited < _NOTICEABLE_WAIT:
        return "Batches are ready in time, so speed up the trainer. More workers gain nothing."
    remedy = "Every core has a worker, so make the source faster, or use more cores."
    if workers < (cores := usable_cores()):
        remedy = f"Raise workers= from {workers}, up to the {cores} cores."
    if is_chosen:
        remedy = (
            "The Loader adds workers while cores are idle and memory allows, so make the source "
            "faster, or use more cores."
        )
    if 0 < strands <= workers:
        remedy = "Each part of the source has a worker: split it into more source_shards=."
    return f"The trainer waits for batches {waited:.0%} of the time. {remedy}"
