"""A PyTorch DataLoader whose workers collate straight into a staging area.

Usage: torch_loader.py EPOCHS
"""

import functools
import sys

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

import tfplasma as plasma

SIDE = 8


@functools.cache
def workers_client() -> plasma.PlasmaClient:
    return plasma.connect()


def stage(samples: list[tuple[torch.Tensor, torch.Tensor]]) -> int:
    """Runs in a worker. The batch goes to the store, and only its size to the main process."""
    count = len(samples)
    area = workers_client().staging_area("images")
    with area.reserve([((count, SIDE, SIDE), np.float32), ((count,), np.int64)]) as element:
        for array, parts in zip(element, zip(*samples, strict=True), strict=True):
            torch.stack(parts, out=torch.from_dlpack(array))
    return count


def main() -> None:
    torch.manual_seed(0)
    labels = torch.arange(1000) % SIDE
    images = torch.rand(len(labels), SIDE, SIDE)
    images[torch.arange(len(labels)), labels] += 1  # The label is the bright row.
    loader = DataLoader(
        TensorDataset(images, labels), batch_size=32, shuffle=True, num_workers=2, collate_fn=stage
    )
    # The main process is the producer, so that the trainer learns if it or a worker fails.
    area = plasma.connect().staging_area("images", capacity=8, producers=1)
    with area.producer(stop_quietly=True) as producer:
        for _ in range(int(sys.argv[1])):
            print(f"staged {sum(loader)} images", flush=True)
            producer.end_epoch()


if __name__ == "__main__":
    main()
