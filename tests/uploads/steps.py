"""Batches whose every byte tells which they are, and a training step that takes long."""

import contextlib

import numpy as np
import torch

from mock_cuda import mock
from sources import Items

GPU = torch.device("cuda", torch.cuda.device_count() - 1)


def batch(number, rows=300):
    random = np.random.default_rng(number)
    return random.random((rows, 1000), np.float32), random.integers(0, 99, rows, np.int32)


def batches(count):
    return Items(count, batch)


def on_host(tensor):
    return np.asarray(tensor.cpu() if isinstance(tensor, torch.Tensor) else tensor)


def assert_batches(got, numbers):
    for tensors, number in zip(got, numbers, strict=True):
        for tensor, array in zip(tensors, batch(number), strict=True):
            np.testing.assert_array_equal(on_host(tensor), array, strict=True)


@contextlib.contextmanager
def slow_step():
    """Keeps PyTorch's current stream busy: on the mock for the block, and else for about 2 s."""
    if mock is None:
        with torch.cuda.device(GPU):
            torch.cuda._sleep(3_000_000_000)
        yield
        return
    mock.set(computing=1)
    try:
        torch.empty(1, device=GPU).clone()
        yield
    finally:
        mock.set(computing=0)
