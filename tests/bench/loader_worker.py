"""Runs one contender of loaders.py. Usage: loader_worker.py CONTENDER

Each line of input names a kind of work, and is answered with the figures of one run.
"""

import functools
import io
import json
import multiprocessing
import sys
import time

import numpy as np
from PIL import Image

WORKERS, ROWS = 2, 32
PIXELS = np.random.default_rng(0).integers(0, 255, (ROWS, 224, 224, 3), np.uint8)
SCALE = np.float32(1 / 255)
# For each kind of work: the batches that warm up, and those that are timed.
COUNTS = {"cast": (30, 150), "stack": (30, 150), "jpeg": (12, 60), "small": (1000, 10_000)}


@functools.cache
def jpeg():
    file = io.BytesIO()
    Image.fromarray(PIXELS[0, :28, :28]).resize((224, 224)).save(file, "JPEG", quality=90)
    return file.getvalue()


class Source:
    """Its items are whole batches, except for "stack", whose items are single images."""

    def __init__(self, work, batches):
        self.work, self.length = work, batches * (ROWS if work == "stack" else 1)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if self.work == "small":
            return np.full((ROWS, 64), index + 1, np.float32)
        if self.work == "stack":
            return PIXELS[index % ROWS] * SCALE
        if self.work == "cast":
            return PIXELS * SCALE
        return np.stack([np.asarray(Image.open(io.BytesIO(jpeg()))) for _ in range(ROWS)]) * SCALE

    def batch(self, index):
        if self.work != "stack":
            return self[index]
        return np.stack([self[index * ROWS + row] for row in range(ROWS)])


def consume(batch):
    assert np.asarray(batch).ravel()[::16].sum() > 0  # It reads each cache line once.


def ours(source, size):
    import tfplasma

    with tfplasma.Loader(source, size, workers=WORKERS) as loader:
        yield from loader


def dataloader(source, size, as_numpy=False):
    import torch

    collate = (np.stack if size else np.asarray) if as_numpy else None
    yield from torch.utils.data.DataLoader(source, size, num_workers=WORKERS, collate_fn=collate)


def grain_loader(source, size, threads=False):
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    data = grain.MapDataset.source(source)
    data = data.batch(size) if size else data
    if threads:
        yield from data.to_iter_dataset(grain.ReadOptions(WORKERS, 8))
    else:
        options = grain.MultiprocessingOptions(WORKERS, per_worker_buffer_size=4)
        yield from data.to_iter_dataset(grain.ReadOptions(0, 0)).mp_prefetch(options)


def py_dataset(source, size, threads=False):
    import keras
    from keras.src.trainers.data_adapters import get_data_adapter

    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return len(source) // (size or 1)

        def __getitem__(self, index):
            return (source.batch(index),)

    adapter = get_data_adapter(Batches(WORKERS, use_multiprocessing=not threads, max_queue_size=8))
    adapter.on_epoch_begin()
    yield from (batch for (batch,) in adapter.get_numpy_iterator())
    adapter.on_epoch_end()


LOADERS = {
    "tfplasma.Loader": ours,
    "DataLoader": dataloader,
    "DataLoader, as NumPy": functools.partial(dataloader, as_numpy=True),
    "Grain": grain_loader,
    "PyDataset": py_dataset,
    "Grain, threads": functools.partial(grain_loader, threads=True),
    "PyDataset, threads": functools.partial(py_dataset, threads=True),
}


def alone(work):
    warm, count = COUNTS[work]
    source = Source(work, warm + count)
    for index in range(warm):
        source.batch(index)
    start = time.perf_counter()
    for index in range(count // WORKERS):
        consume(source.batch(index))
    return time.perf_counter() - start


def run(contender, work, patience=4):
    """Returns the seconds for a batch, this process's CPU time for one, and the first's wait."""
    warm, count = COUNTS[work]
    if contender == "no hand-off":
        with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
            return max(pool.map(alone, [work] * WORKERS, 1)) / count, 0, 0
    start = time.perf_counter()
    batches = LOADERS[contender](Source(work, warm + count), ROWS if work == "stack" else None)
    consume(next(batches))
    first = time.perf_counter() - start
    for _ in range(warm - 1):
        consume(next(batches))
    start, start_cpu, consuming, done = time.perf_counter(), time.process_time(), 0, 0
    while done < count and time.perf_counter() - start < patience:
        batch, before = next(batches), time.thread_time()
        consume(batch)
        consuming, done = consuming + time.thread_time() - before, done + 1
    seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu - consuming
    for _ in batches if contender.startswith("PyDataset") else ():
        pass  # Keras stops its workers only at the epoch's end.
    batches.close()
    return seconds / done, cpu / done, first


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run(sys.argv[1], line.strip())), flush=True)
