"""What only the mock driver can show: which calls are made, when copies run, and failures."""

import concurrent.futures
import json
import os
import socket
import subprocess
import sys
import threading
import time

import jax
import numpy as np
import pytest
import torch
from steps import GPU, assert_batches, batch, batches, on_host

from helpers import eventually, run_python
from mock_cuda import STALLS, mock
from sources import Items, read
from tfplasma import Loader, ProducerFailed, StreamWarning, _native
from tfplasma._store import EXECUTABLE
from tfplasma.torch import DataLoader

SHARDING = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ["data"]), jax.P("data"))
LOADERS = {
    "torch": lambda source: Loader(source, workers=2).torch(GPU),
    "drop-in": lambda source: DataLoader(source, None, num_workers=2, device=GPU, pin_memory=True),
    "jax": lambda source: Loader(source, workers=2).jax(jax.devices()[GPU.index]),
    "sharded": lambda source: Loader(source, workers=2).jax(SHARDING),
}
each_loader = pytest.mark.parametrize("name", LOADERS)
copy_in_jax = jax.jit(lambda array: (array, array))


def step(tensors):
    """Enqueues work on the compute stream, which the mock holds back while it is `computing`."""
    return [t.clone() if isinstance(t, torch.Tensor) else copy_in_jax(t)[0] for t in tensors]


def after_a_pause(iterator):
    time.sleep(0.2)  # The batch after the next is then ready too.
    return next(iterator)


@each_loader
def test_in_the_steady_state_each_byte_is_copied_once_and_nothing_stalls(name):
    loader, threads = LOADERS[name](batches(30)), None
    for _ in range(4):
        with mock.counting() as counts:
            for _ in loader:
                threads = threading.active_count()
                time.sleep(0.005)
    assert {name: counts[name] for name in STALLS if counts[name]} == {}
    assert counts["copies_from_registered"] == counts["uploads"]
    assert counts["uploads_bytes"] == 30 * sum(array.nbytes for array in batch(0))
    assert threads == 1


class Moving:
    def __init__(self, tensors):
        self.tensors = tensors

    def to(self, device):
        return [
            t.to(device) if t.is_floating_point() else t.to(device=device) for t in self.tensors
        ]


def test_small_tensors_share_a_copy_even_in_an_object_that_moves_itself():
    def collate(number):
        return Moving([torch.full((50,), number), torch.full((50,), 0.5)])

    with mock.counting() as counts:
        got = list(DataLoader(range(9), None, collate_fn=collate, num_workers=2, device=GPU))
    assert counts["uploads"] == counts["copies_from_registered"] == counts["launches"] == 9
    assert [(int(a[0]), float(b[0])) for a, b in got] == [(i, 0.5) for i in range(9)]


@pytest.mark.parametrize("name", ["torch", "drop-in", "jax"])
def test_an_upload_finishes_while_the_step_before_it_is_running(name):
    iterator = iter(LOADERS[name](batches(9)))
    assert_batches([step(next(iterator))], [0])
    first = after_a_pause(iterator)
    mock.set(computing=1)
    try:
        running, second = step(first), next(iterator)
        with torch.cuda.stream(torch.cuda.Stream(GPU)):  # This stream waits for no step.
            eventually(lambda: np.array_equal(on_host(second[0]), batch(2)[0]))
    finally:
        mock.set(computing=0)
    assert_batches([running, second, *iterator], range(1, 9))


@pytest.mark.parametrize("name", ["torch", "drop-in", "jax"])
def test_a_trainer_waits_for_a_gpu_that_is_far_behind_and_no_upload_overwrites_its_input(name):
    iterator = iter(LOADERS[name](batches(40)))
    assert_batches([step(next(iterator))], [0])
    mock.set(computing=1)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        rest = threads.submit(lambda: list(map(step, iterator)))
        is_waiting = not concurrent.futures.wait([rest], timeout=1).done
        mock.set(computing=0)
    assert is_waiting
    assert_batches(rest.result(), range(1, 40))


@pytest.mark.parametrize("name", ["torch", "drop-in"])
def test_a_dropped_iterators_upload_keeps_its_memory_until_it_has_finished(name):
    iterator = iter(LOADERS[name](batches(9)))
    next(iterator)
    torch.cuda.synchronize(GPU)
    before = torch.cuda.memory_allocated(GPU)
    mock.set(paused=1)
    after_a_pause(iterator)
    del iterator
    assert mock.is_locking()
    assert torch.cuda.memory_allocated(GPU) >= batch(0)[0].nbytes
    mock.set(paused=0)
    eventually(lambda: not mock.is_locking())
    assert_batches(LOADERS[name](batches(1)), [0])
    assert torch.cuda.memory_allocated(GPU) < before


@each_loader
def test_a_loader_that_is_gone_has_unlocked_all(name):
    loader = LOADERS[name](batches(9))
    got = list(loader)
    assert mock.is_locking()
    del loader
    assert not mock.is_locking()
    assert_batches(got, range(9))


def test_memory_that_cannot_be_locked_costs_one_warning():
    mock.set(refuse_registrations=1)
    with pytest.warns(StreamWarning, match="cannot be page-locked") as said:
        assert_batches(LOADERS["torch"](batches(30)), range(30))
    assert len(said) == 1


@pytest.mark.parametrize("failing", range(6))
def test_a_failed_call_loses_no_batch(failing):
    iterator, got = iter(LOADERS["drop-in"](batches(6))), []
    got.append(next(iterator))
    mock.set(fail_after=failing)
    for _ in range(6):
        try:
            got.append(next(iterator))
        except StopIteration:
            break
        except RuntimeError as error:
            assert "CUDA_ERROR_UNKNOWN" in str(error)  # noqa: PT017
    assert_batches(got, range(6))


def test_a_gpu_with_no_room_for_a_second_batch_still_gets_each():
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(GPU)
    mock.set(memory=total - free + (40 << 20))
    with Loader(Items(4, lambda i: np.full(30 << 20, i, np.uint8)), workers=1) as loader:
        iterator = iter(loader.torch(GPU))
        assert [int(after_a_pause(iterator)[-1]) for _ in range(4)] == [0, 1, 2, 3]


ONE_OF_TWO_PROCESSES = """
import jax
from jax._src import hardware_utils
hardware_utils.has_visible_nvidia_gpu = lambda: True
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
mesh = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 2)), ["a", "b"])
local = np.arange(24, dtype=np.float32).reshape(4, 6) + 100 * int(sys.argv[2])
for spec in [jax.P("a", "b"), jax.P("b", "a"), jax.P(("a", "b")), jax.P(("b", "a")), jax.P("a")]:
    sharding = jax.NamedSharding(mesh, spec)
    expected = jax.make_array_from_process_local_data(sharding, local)
    with plasma.Loader([local], workers=1, shard=(0, 1)) as loader:
        (got,) = loader.jax(sharding)
    assert (got.shape, got.sharding) == (expected.shape, sharding)
    for ours, theirs in zip(got.addressable_shards, expected.addressable_shards, strict=True):
        assert ours.device == theirs.device and np.array_equal(ours.data, theirs.data)
import ctypes
print(ctypes.CDLL("libcuda.so.1").mock_cuda_count(b"copies_from_registered") > 0)
"""


def test_a_sharding_over_two_processes_takes_each_ones_batch_as_jax_does():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with concurrent.futures.ThreadPoolExecutor() as threads:
        outputs = threads.map(lambda rank: run_python(ONE_OF_TWO_PROCESSES, address, rank), [0, 1])
    assert list(outputs) == ["True"] * 2


def test_a_forked_child_is_refused():
    _native.GpuFeed(0)
    with pytest.raises(ProducerFailed, match="a forked child cannot use its parent's GPUs"):
        read(Items(1, lambda _: _native.GpuFeed(0)))


def test_the_doctor_says_which_path_is_in_use():
    def finding(**environment):
        command = [EXECUTABLE, "doctor", "--json", "--python", sys.executable]
        report = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE)
        return next(f["detail"] for f in json.loads(report.stdout) if f["check"] == "GPU")

    assert "finds 2, and device= uploads straight from the store" in finding()
    assert "uploads" not in finding(MOCK_CUDA_GPUS="0")
