"""Makes the runs of workloads.py, each in a process of its own.

A line of input has a workload, a contender and its options as JSON. The answer has the figures.
"""

import contextlib
import io
import itertools
import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

CORES, SCALE = len(os.sched_getaffinity(0)), np.float32(1 / 255)
WARM_SECONDS, TIMED_SECONDS = 0.5, 1.5


class Cycling:
    """Item `i` is `make` of one of a few rows, and a label."""

    def __init__(self, length, make, rows):
        self.length, self.make, self.rows = length, make, rows

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(self.rows[index % len(self.rows)]), index % 10


def flipped(image):
    return image[:, ::-1].copy()


def as_floats(tensor):
    return tensor.float().div(255)


def scaled(image):
    return image * SCALE


def decoded(file):
    return np.asarray(Image.open(io.BytesIO(file))) * SCALE


def from_afar(row):
    time.sleep(0.005)
    return row


def padded(items):
    tokens = np.zeros((len(items), max(len(ids) for ids, _ in items)), np.int64)
    for row, (ids, _) in enumerate(items):
        tokens[row, : len(ids)] = ids
    return tokens, np.array([label for _, label in items])


def stacked(items):
    values, labels = zip(*items, strict=True)
    is_tensor = type(values[0]).__module__ == "torch"
    return (sys.modules["torch"] if is_tensor else np).stack(values), np.array(labels)


def workload(name):
    """Returns the source, the batch size and the collate function, if the work has its own."""
    random = np.random.default_rng(0)

    def pixels(*shape):
        return random.integers(0, 255, shape, np.uint8)

    if name == "small images":
        return Cycling(50_000, flipped, pixels(500, 32, 32, 3)), 128, None
    if name == "small tensors":
        return Cycling(50_000, as_floats, torch.from_numpy(pixels(500, 3, 32, 32))), 128, None
    if name == "padded text":
        return (
            Cycling(200_000, np.copy, [*map(np.arange, random.integers(20, 512, 500))]),
            64,
            padded,
        )
    if name == "Hugging Face":
        columns = {"ids": random.integers(0, 30_000, (50_000, 64)), "label": np.arange(50_000)}
        return datasets.Dataset.from_dict(columns).with_format("numpy"), 128, None
    if name == "JPEG":
        image = Image.fromarray(pixels(28, 28, 3)).resize((224, 224))
        image.save(file := io.BytesIO(), "JPEG", quality=90)
        return Cycling(3200, decoded, [file.getvalue()]), 32, None
    if name == "19 MB":
        return Cycling(6400, scaled, pixels(32, 224, 224, 3)), 32, stacked
    return Cycling(9600, from_afar, random.random((500, 1024), np.float32)), 32, None


class AsTensors:
    """A `collate_fn` returns tensors, which DataLoader hands over faster than arrays."""

    def __init__(self, collate):
        self.collate = collate

    def __call__(self, items):
        return [torch.from_numpy(array) for array in self.collate(items)]


class ByBatch:
    """The same work for a peer that takes a function. Its items are the source's batches."""

    def __init__(self, source, size, collate):
        self.source, self.size, self.collate = source, size, collate or stacked
        self.order = np.random.default_rng(0).permutation(len(source))

    def __len__(self):
        return len(self.source) // self.size

    def __getitem__(self, number):
        indices = self.order[number % len(self) * self.size :][: self.size].tolist()
        if isinstance(self.source, Cycling):
            return self.collate([self.source[index] for index in indices])
        return self.source[indices]


def consume(batch):
    """Reads each cache line of the batch once, and returns its number of items."""
    values = np.asarray(batch["ids"] if isinstance(batch, dict) else batch[0])
    values.reshape(-1)[:: 64 // values.itemsize].max()
    return len(values)


def seconds_for_an_item(batches):
    consume(next(batches))
    for seconds in (WARM_SECONDS, TIMED_SECONDS):
        start, items = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            items += consume(next(batches))
    return (time.perf_counter() - start) / items


def over_epochs(loader):
    """Times whole epochs, with their starts, after one that warms up."""
    for seconds in (WARM_SECONDS, TIMED_SECONDS):
        start, items = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            items += sum(map(consume, loader))
    return (time.perf_counter() - start) / items


def loader(source, size, collate, persistent):
    with tfplasma.Loader(source, size, shuffle=True, collate=collate, persistent=persistent) as it:
        return over_epochs(it)


def dataloader(source, size, collate, persistent, workers, ours=False):
    cls = tfplasma.torch.DataLoader if ours else torch.utils.data.DataLoader
    options = {"num_workers": workers, "persistent_workers": persistent and workers > 0}
    return over_epochs(
        cls(source, size, True, collate_fn=collate and AsTensors(collate), **options)
    )


def grain_loader(source, size, collate, threads, processes):
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    batches = grain.MapDataset.source(ByBatch(source, size, collate)).repeat()
    batches = batches.to_iter_dataset(grain.ReadOptions(threads, 2 * threads))
    if processes:
        batches = batches.mp_prefetch(grain.MultiprocessingOptions(processes, 4))
    with contextlib.closing(iter(batches)) as iterator:
        return seconds_for_an_item(iterator)


def spdl_loader(source, size, collate, threads):
    from spdl.pipeline import PipelineBuilder

    make, builder = ByBatch(source, size, collate).__getitem__, PipelineBuilder()
    builder = builder.add_source(itertools.count()).pipe(make, concurrency=threads).add_sink(8)
    with (pipeline := builder.build(num_threads=threads)).auto_stop():
        return seconds_for_an_item(iter(pipeline))


def no_hand_off(source, size, collate):
    def alone():
        tfplasma._loader.workers.forking.tune_for_workers()
        return seconds_for_an_item(
            map(ByBatch(source, size, collate).__getitem__, itertools.count())
        )

    return 1 / sum(1 / finish() for finish in [start_in_a_fork(alone) for _ in range(CORES)])


def memory_with_children(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = next(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return own + sum(memory_with_children(c) for path in lists for c in path.read_text().split())


def start_up(items, cls):
    """Returns the seconds to a shuffled list's first batch, and the bytes that 500 batches add."""
    source = Cycling(items, len, [f"images/{index:08}.jpeg" for index in range(items)])
    before, start = memory_with_children(os.getppid()), time.perf_counter()
    if cls == "Loader":
        batches = iter(tfplasma.Loader(source, 128, shuffle=True))
    else:
        module = tfplasma.torch if cls == "tfplasma.torch" else torch.utils.data
        batches = iter(module.DataLoader(source, 128, shuffle=True, num_workers=CORES))
    next(batches)
    seconds = time.perf_counter() - start
    assert sum(1 for _ in itertools.islice(batches, 500)) == 500
    return [seconds, memory_with_children(os.getppid()) - before]


def start_in_a_fork(function):
    """Returns what waits for the function's result."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=lambda: sender.send(function()))
    process.start()
    sender.close()
    return lambda: (receiver.recv(), process.join())[0]


def run(work, contender, options):
    if contender == "start_up":
        return start_up(work, **options)
    return [globals()[contender](*workload(work), **options)]


if __name__ == "__main__":
    # Grain's new interpreters import this file, and need not wait for these.
    import datasets
    import torch

    import tfplasma._loader.workers.pool
    import tfplasma.torch

    for line in sys.stdin:
        print(json.dumps(start_in_a_fork(lambda line=line: run(*json.loads(line)))()), flush=True)
