"""Datasets whose items show every draw and every write that came before them."""

import dataclasses
import random

import numpy as np
import torch
from torch.utils import data


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def contents(value):
    """Returns plain values that are equal only if the values, the types and the layouts are."""
    if isinstance(value, torch.Tensor):
        numbers = value.detach().to_dense().to(torch.complex128).flatten()[::97].tolist()
        order = value.stride() if value.layout == torch.strided and value.numel() else None
        whole = numbers if value.numel() > 100 else value.to_dense().tolist()
        return type(value), value.dtype, value.shape, order, value.requires_grad, whole
    if isinstance(value, np.ndarray):
        return value.dtype, value.strides, value.tolist()
    if dataclasses.is_dataclass(value):
        return type(value), contents(vars(value))
    if isinstance(value, dict):
        return type(value), [(key, contents(part)) for key, part in value.items()]
    if isinstance(value, (list, tuple)):
        return type(value), [contents(part) for part in value]
    return type(value), value


class Drawing(data.Dataset):
    offset = 0

    def __init__(self, length):
        self.length, self.own, self.lazy = length, np.random.default_rng(1), None

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.lazy = self.lazy or torch.Generator().manual_seed(torch.initial_seed() % 1000)
        draws = [random.random(), np.random.randn(), self.own.random()]
        of_torch = torch.rand(1) + torch.rand(1, generator=self.lazy) + self.offset
        return {"index": index, "draws": np.array(draws), "torch": of_torch, "name": str(index)}


class Counting(Drawing):
    count = 0

    def __getitem__(self, index):
        self.count += 1
        return super().__getitem__(index) | {"count": self.count}


class Stream(data.IterableDataset):
    """Its workers have parts of different lengths."""

    def __init__(self, length):
        self.length, self.done = length, 0

    def __iter__(self):
        info = data.get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        indices = range(worker, self.length + 9 * worker, workers)
        for index in indices[self.done :]:
            self.note(self.done + 1)
            yield index, random.random(), torch.rand(1)
        self.note(0)

    def note(self, done):
        pass

    def saving(self):
        return SavingStream(self.length)


class SavingStream(Stream):
    def note(self, done):
        self.done = done

    def state_dict(self):
        return {"done": self.done}

    def load_state_dict(self, state):
        self.done = state["done"]
