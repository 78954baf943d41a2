"""`make bench-gpu`: how fast images reach PyTorch on a GPU, as docs/gpus.md says.

Usage: gpu_input.py [decoded] [resnet]
"""

import contextlib
import io
import itertools
import os
import statistics
import sys
import time

import numpy as np
import torch
from PIL import Image

import tfplasma
import tfplasma.torch

BATCH, SIDE, ITEMS = 256, 224, 1 << 22
CORES, ROUNDS = len(os.sched_getaffinity(0)), int(os.environ.get("ROUNDS", "3"))
WORKER_COUNTS = sorted({max(1, CORES // 2), max(1, CORES - 2), CORES})
WARM_SECONDS, TIMED_SECONDS = 3, 5


class Images:
    """Random crops of a few pictures, which are either decoded already or JPEG files."""

    def __init__(self, are_files):
        pixels = np.random.default_rng(0).integers(0, 255, (64, 32, 32, 3), np.uint8)
        pictures = [Image.fromarray(small).resize((256, 256)) for small in pixels]
        self.pictures = list(map(as_jpeg if are_files else np.asarray, pictures))

    def __len__(self):
        return ITEMS

    def __getitem__(self, index):
        picture = self.pictures[index % len(self.pictures)]
        if isinstance(picture, bytes):
            picture = np.asarray(Image.open(io.BytesIO(picture)))
        top, left = np.random.randint(0, 256 - SIDE, 2)
        return picture[top : top + SIDE, left : left + SIDE].copy(), index % 1000


def as_jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def resident(source, _):
    batch = torch.utils.data.default_collate([source[index] for index in range(BATCH)])
    yield from itertools.repeat([tensor.cuda() for tensor in batch])


def pytorchs(source, workers):
    """DataLoader at its best: pinned memory, and uploads one batch ahead on their own stream."""
    loader = torch.utils.data.DataLoader(source, BATCH, True, num_workers=workers, pin_memory=True)
    uploading, computing = torch.cuda.Stream(), torch.cuda.current_stream()

    def upload(batch):
        with torch.cuda.stream(uploading):
            return [tensor.cuda(non_blocking=True) for tensor in batch], uploading.record_event()

    for (batch, uploaded), _ in itertools.pairwise(map(upload, loader)):
        computing.wait_event(uploaded)
        for tensor in batch:
            tensor.record_stream(computing)
        yield batch


def drop_in(source, workers):
    yield from tfplasma.torch.DataLoader(source, BATCH, True, num_workers=workers, device="cuda")


def loaders(source, _):
    with tfplasma.Loader(source, BATCH, shuffle=True) as loader:
        yield from loader.torch("cuda")


def resnet_step():
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)

    def step(images, labels):
        with torch.autocast("cuda", torch.bfloat16):
            scores = model(images.permute(0, 3, 1, 2) / 255)
            torch.nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def measure(batches, step):
    """Returns the seconds for a batch on the clock, and on the CPU in this process."""
    with contextlib.closing(batches):
        step(*next(batches))
        for seconds in (WARM_SECONDS, TIMED_SECONDS):
            torch.cuda.synchronize()
            start, cpu_start, count = time.perf_counter(), time.process_time(), 0
            while time.perf_counter() - start < seconds:
                step(*next(batches))
                count += 1
            cpu = time.process_time() - cpu_start  # The wait that follows may spin.
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / count, cpu / count


def compare(title, source, step, baseline):
    """Prints each contender at its best number of workers, and its ratios to the baseline."""
    contenders = {"DataLoader": pytorchs, "tfplasma.torch": drop_in}
    tries = {(name, count): make for name, make in contenders.items() for count in WORKER_COUNTS}
    tries["Loader", "its own"] = loaders
    if baseline == "resident":
        tries[baseline, "no"] = resident
    runs = {key: [] for key in tries}
    for _, (key, make) in itertools.product(range(ROUNDS), tries.items()):
        runs[key].append(measure(make(source, key[1]), step))
    best = {}
    for (name, workers), figures in runs.items():
        medians = *map(statistics.median, zip(*figures, strict=True)), workers
        best[name] = min(best.get(name, medians), medians)
    print(f"\n{title}, on {torch.cuda.get_device_name()} and {CORES} cores")
    for name, (seconds, cpu, workers) in best.items():
        print(
            f"  {name:<15}{BATCH / seconds:>9,.0f} images/s ({best[baseline][0] / seconds:.2f}x)"
            f"{cpu * 1e3:>8.2f} ms of the trainer's CPU ({cpu / best[baseline][1]:.2f}x),"
            f" {workers} workers"
        )


if __name__ == "__main__":
    works = sys.argv[1:] or ["decoded", "resnet"]
    if "decoded" in works:
        compare("Decoded images, with no model", Images(False), lambda *_: None, "DataLoader")
    if "resnet" in works:
        compare("ResNet-50 from JPEG", Images(True), resnet_step(), "resident")
