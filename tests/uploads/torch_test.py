"""PyTorch's tensors arrive on a GPU, whole and right."""

import collections
import dataclasses
import itertools
import json
import os
import signal
import subprocess
import time

import ml_dtypes
import numpy as np
import pytest
import torch
from steps import GPU, assert_batches, batch, batches, slow_step

from helpers import NUMPY_DTYPES, eventually, sample
from sources import Items
from tfplasma import Loader, ProducerFailed
from tfplasma._store import EXECUTABLE
from tfplasma.torch import DataLoader

Pair = collections.namedtuple("Pair", ["y", "x"])


def of_loader(source, workers=2):
    return Loader(source, workers=workers).torch(GPU)


def of_drop_in(source, workers=2):
    return DataLoader(source, None, num_workers=workers, device=GPU)


each_loader = pytest.mark.parametrize("make", [of_loader, of_drop_in])


def locked_bytes(socket):
    report = subprocess.check_output([EXECUTABLE, "stat", "--json", "-s", socket])
    return json.loads(report)["locked_bytes"]


@each_loader
@pytest.mark.parametrize("workers", [0, 2])
def test_every_batch_arrives_though_the_store_is_reused(make, workers, default_store):
    loader = make(batches(120), workers)  # That is twice the store's capacity.
    for _ in range(2):
        got = [[tensor.clone() for tensor in tensors] for tensors in loader]
        assert {tensor.device for tensors in got for tensor in tensors} == {GPU}
        assert_batches(got, range(120))


@each_loader
def test_every_dtype_and_shape_arrives(make):
    arrays = [sample(dtype, shape) for dtype in NUMPY_DTYPES for shape in [(), (0, 3), (7, 3)]]
    arrays += [sample(np.float32, (50, 40, 30)).transpose(2, 0, 1), sample(np.int64, (9, 9))[::2]]
    for tensors in make([tuple(arrays)] * 3):
        for tensor, array in zip(tensors, arrays, strict=True):
            assert tensor.device == GPU
            np.testing.assert_array_equal(tensor.cpu().numpy(), array, strict=True)


def test_a_loaders_text_dates_and_nests_are_as_on_the_host():
    item = {
        "pair": Pair(np.ones(3, ml_dtypes.bfloat16), "text"),
        "when": np.array([1, 2], "datetime64[s]"),
    }
    with Loader([item] * 4, 2, workers=1) as loader:
        for there, here in zip(list(loader.torch(GPU)), loader.torch(), strict=True):
            assert there["pair"].x == here["pair"].x == ["text"] * 2
            assert (there["pair"].y.dtype, there["when"].device) == (torch.bfloat16, GPU)
            assert torch.equal(there["pair"].y.cpu(), here["pair"].y)
            assert torch.equal(there["when"].cpu(), here["when"])


@dataclasses.dataclass(frozen=True)
class Frozen:
    tensor: torch.Tensor


class Doubling:
    """It changes a tensor on the host as it moves, after that one's upload has begun."""

    def __init__(self, first, second):
        self.first, self.second = first, second

    def to(self, device):
        first = self.first.to(device)
        self.second.numpy()[...] *= 2
        return Doubling(first, self.second.to(device))


def test_a_collates_own_forms_arrive():
    def collate(number):
        shared = torch.full((3,), number)
        image = torch.arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
        return {
            "twice": [shared, shared],
            "frozen": Frozen(torch.ones(2, dtype=torch.bfloat16)),
            "moving": Doubling(torch.arange(4), torch.arange(4)),
            "image": image,
            "many": [torch.tensor([i]) for i in range(100)],
            "array": np.arange(3),
        }

    loader = DataLoader(range(4), None, collate_fn=collate, num_workers=2, device=GPU)
    for number, got in enumerate(loader):
        first, second = got["twice"]
        assert first.tolist() == second.tolist() == [number] * 3
        assert first.data_ptr() != second.data_ptr()
        assert (got["frozen"].tensor.device, got["frozen"].tensor.tolist()) == (GPU, [1, 1])
        assert got["moving"].first.tolist() == [0, 1, 2, 3]
        assert got["moving"].second.tolist() == [0, 2, 4, 6]
        assert got["image"].is_contiguous(memory_format=torch.channels_last)
        assert torch.equal(got["image"].cpu(), collate(0)["image"])
        assert [(t.device, t.item()) for t in got["many"]] == [(GPU, i) for i in range(100)]
        assert type(got["array"]) is np.ndarray


@each_loader
def test_a_slow_step_reads_its_own_batch_though_that_is_dropped(make, default_store):
    iterator, got = iter(make(batches(80))), []
    next(iterator)
    with slow_step():
        got.append([tensor.clone() for tensor in next(iterator)])
        time.sleep(0.3)  # The workers fill whatever memory is free.
    got += [[tensor.clone() for tensor in tensors] for tensors in iterator]
    assert_batches(got, range(1, 80))


@each_loader
def test_a_batch_may_be_used_on_another_stream_than_the_one_before(make):
    iterator, got = iter(make(batches(20))), []
    for stream in itertools.islice(itertools.cycle([torch.cuda.Stream(GPU), None]), 20):
        with torch.cuda.stream(stream):
            got.append([tensor.clone() for tensor in next(iterator)])
    torch.cuda.synchronize(GPU)
    assert_batches(got, range(20))


@pytest.mark.parametrize("workers", [0, 2])
def test_with_pin_memory_a_users_own_copy_is_safe_though_the_batch_is_dropped(
    workers, default_store
):
    loader, got = DataLoader(batches(80), None, num_workers=workers, pin_memory=True), []
    with slow_step():
        for tensors in loader:
            assert all(tensor.is_pinned() for tensor in tensors)
            got.append([tensor.to(GPU, non_blocking=True) for tensor in tensors])
    assert_batches(got, range(80))


def test_a_batch_on_the_host_never_counts_as_pinned_though_its_pages_are_locked(default_store):
    uploading = of_loader(batches(60))
    assert len(list(uploading)) == 60
    with Loader(batches(60), workers=2) as loader:
        assert not any(images.is_pinned() for images, _ in loader.torch())


def test_a_state_does_not_count_the_batch_that_was_read_ahead():
    for make in (of_loader, of_drop_in):
        first, second = make(batches(9)), make(batches(9))
        for _ in itertools.islice(iterator := iter(first), 4):
            time.sleep(0.05)
        second.load_state_dict(first.state_dict())
        assert_batches(second, range(4, 9))
        assert_batches(iterator, range(4, 9))


@each_loader
def test_a_failure_comes_in_its_turn(make):
    got = []
    with pytest.raises(ZeroDivisionError) as raised:  # noqa: PT012
        for tensors in make(Items(9, lambda i: batch(i) if i != 5 else 1 / 0)):
            got.append(tensors)
            time.sleep(0.05)
    assert isinstance(raised.value, ProducerFailed) == (make is of_loader)
    assert_batches(got, range(5))


@each_loader
@pytest.mark.filterwarnings("ignore::tfplasma.StreamWarning")
def test_a_killed_worker_changes_no_batch_and_a_closed_loader_locks_nothing(
    make, default_store, socket, tmp_path
):
    def die_once(number):
        if number % 10 == 5 and not (mark := tmp_path / str(number)).exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return batch(number)

    loader = make(Items(30, die_once))
    assert_batches(list(loader), range(30))
    assert locked_bytes(socket) > 0
    del loader
    eventually(lambda: locked_bytes(socket) == 0)


@each_loader
def test_ctrl_c_while_the_gpu_is_behind_locks_nothing_and_changes_no_batch(
    make, default_store, socket
):
    loader, got = make(batches(1000)), []
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), slow_step():  # noqa: PT012
        for tensors in loader:
            got.append(tensors)
            signal.setitimer(signal.ITIMER_REAL, 0.5)
    assert 0 < len(got) < 4
    eventually(lambda: locked_bytes(socket) == 0)
    assert_batches(got, range(len(got)))
