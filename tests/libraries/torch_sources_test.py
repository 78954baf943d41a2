"""Data code that was written for PyTorch's DataLoader works unchanged."""

import os
import random

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.utils import data

from helpers import assert_same
from odd_items import assert_any_two_stack_alike
from sources import Items, flat, read
from tfplasma import Loader


def test_a_dataset_is_seeded_and_its_batches_go_back_to_pytorch():
    class Noisy(data.Dataset):
        def __init__(self):
            self.rows = data.TensorDataset(torch.ones(12, 1 << 15), torch.arange(12))
            self.generator = torch.Generator()

        def __len__(self):
            return len(self.rows)

        def __getitem__(self, index):
            x, y = self.rows[index]
            return x, y, torch.cat([torch.rand(1), torch.rand(1, generator=self.generator)])

    def draws(workers):
        with Loader(Noisy(), 4, shuffle=True, seed=0, workers=workers) as loader:
            batches = [batch for _ in range(2) for batch in loader]
        for x, _, _ in batches:
            tensor = torch.from_numpy(x).mul_(3)
            assert (tensor.data_ptr(), (x == 3).all()) == (x.ctypes.data, True)
        assert sorted(np.concatenate([y for _, y, _ in batches])) == sorted([*range(12)] * 2)
        return np.concatenate([noise for _, _, noise in batches])

    assert_same(draws(0), draws(2))
    assert len(np.unique(draws(1))) == 48


def test_manual_seed_fixes_the_default_seed():
    def seeds(seed):
        torch.manual_seed(seed)
        return [Loader([0]).state_dict()["seed"] for _ in range(2)]

    assert seeds(0) == seeds(0)
    assert len({*seeds(0), *seeds(1)}) == 4
    torch.seed()
    random.seed(1)
    assert Loader([0]).state_dict()["seed"] == random.Random(1).getrandbits(53)


def test_the_default_dtype_and_a_thread_pool_that_has_run(workers):
    matrix = torch.ones(600, 600)
    assert (matrix @ matrix).exp().shape == (600, 600)
    torch.set_default_dtype(torch.float64)
    try:
        source = Items(4, lambda _: (torch.ones(1), (matrix @ matrix).cos().numel(), os.getppid()))
        (ones, _, _), _ = read(source, 2, workers=workers)
    finally:
        torch.set_default_dtype(torch.float32)
    assert ones.dtype == np.float64


def test_every_kind_of_tensor_arrives(workers):
    weights = torch.arange(6.0).reshape(3, 2).requires_grad_()
    columns = weights.bfloat16(), weights, torch.tensor([1j, 2j, 3j]).conj()
    for source in (
        columns,
        data.TensorDataset(*columns),
        data.Subset(data.TensorDataset(*columns), [0, 1, 2]),
    ):
        ((halves, floats, conjugates),) = read(source, 3, workers=workers)
        assert_same(halves, np.arange(6).reshape(3, 2).astype(ml_dtypes.bfloat16))
        assert_same(floats, np.arange(6, dtype=np.float32).reshape(3, 2))
        assert conjugates.tolist() == [-1j, -2j, -3j]


def test_an_odd_tensor_is_stacked_or_refused_as_without_workers():
    square = torch.arange(4.0).view(2, 2)
    views = [square.T, torch.arange(9.0)[5:].view(2, 2), torch.ones(1).expand(2, 2)]
    marked = [torch._neg_view(square), square.clone().requires_grad_(), (square * 1j).conj()]
    unlike = [square.int(), square.bfloat16(), square.ravel(), square.to_sparse(), square.numpy()]
    assert_any_two_stack_alike([square, *views, *marked, *unlike], 3)


@pytest.mark.parametrize("collate", [None, data.default_collate])
@pytest.mark.parametrize("size", [2, 100_000])
def test_a_reused_tensor(workers, collate, size):
    buffer = torch.zeros(size)
    for wrap in (lambda t: t, torch.detach, lambda t: torch.from_numpy(t.numpy())):
        source = data.Subset(Items(4, lambda i, wrap=wrap: wrap(buffer.fill_(i))), range(4))
        (batch,) = read(source, 4, collate=collate, workers=workers)
        assert batch[:, -1].tolist() == [0, 1, 2, 3]


def test_a_collate_for_detection_keeps_its_items_apart(workers):
    items = [(torch.ones(3, n + 1, 2), {"boxes": torch.zeros(n, 4), "id": n}) for n in range(2)]
    ((images, targets),) = read(
        items, 2, collate=lambda b: tuple(zip(*b, strict=True)), workers=workers
    )
    assert [image.shape for image in images] == [(3, 1, 2), (3, 2, 2)]
    assert [(t["boxes"].shape, t["id"]) for t in targets] == [((0, 4), 0), ((1, 4), 1)]


class Files(data.IterableDataset):
    """It shuffles its files alike in every worker, and then keeps its own."""

    def __init__(self):
        self.files, self.rng = list(range(20)), random.Random(0)

    def __iter__(self):
        self.rng.shuffle(self.files)
        if info := data.get_worker_info():
            self.files = self.files[info.id :: info.num_workers]
        for file in self.files:
            yield from range(10 * file, 10 * file + 10)


class Counting(data.IterableDataset):
    def __iter__(self):
        return iter(range(50))


def test_an_iterable_dataset_gives_each_item_once():
    def epochs(**options):
        with Loader(Files(), 16, seed=0, **options) as loader:
            return [flat(loader), flat(loader)]

    first, second = epochs(workers=0)
    assert (sorted(first), sorted(second), first != second) == ([*range(200)], [*range(200)], True)
    assert epochs(workers=1) == epochs(workers=3) == [first, second]
    halves = [epochs(workers=2, shard=(rank, 2))[0] for rank in (0, 1)]
    assert sorted(halves[0] + halves[1]) == list(range(200))


def test_an_iterable_dataset_that_ignores_the_workers_is_read_once(workers):
    for source in (Counting(), lambda index, count: iter(Counting())):
        assert flat(read(source, 8, workers=workers)) == list(range(50))
    with pytest.raises(ValueError, match="get_worker_info"):
        read(Counting(), 8, shard=(1, 2), workers=workers)
