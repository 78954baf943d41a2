"""A Loader's processes are replaced when they die, and end with their trainer."""

import contextlib
import gc
import itertools
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import MIB, descendants, eventually, python_process
from sources import Items, read


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def kill_together(pids):
    for number in (signal.SIGSTOP, signal.SIGKILL):  # None of them gets to clean up.
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


SCRIPT = """
import os, signal, sys, time
import tfplasma

signal.signal(signal.SIGINT, signal.default_int_handler)
print("started", flush=True)  # A worker must not run this again.

class Source:
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        time.sleep(1000 if index > 3 else 0)
        return index

try:
    for batch in tfplasma.Loader(Source(), workers=2):
        print(batch, flush=True)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_a_script_with_no_main_guard(tmp_path, ending):
    (tmp_path / "train.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, tmp_path / "train.py"]
    with subprocess.Popen(command, start_new_session=True, **pipes) as trainer:
        assert [trainer.stdout.readline() for _ in range(2)] == ["started\n", "0\n"]
        eventually(
            lambda: len(descendants(trainer.pid)) == 4
        )  # A store, a supervisor, two workers.
        started = descendants(trainer.pid)
        os.killpg(trainer.pid, ending)
        output, errors = trainer.communicate(timeout=20)
    assert ("started" in output, errors) == (False, "")
    eventually(lambda: all(map(has_ended, started)))


@pytest.mark.parametrize("ending", ["close", "collection"])
def test_closing_or_dropping_a_loader_ends_its_processes(ending):
    before = set(descendants(os.getpid()))
    loader = plasma.Loader(np.arange(4), 2, workers=2)
    reading = iter(loader)
    batch, started = next(reading), set(descendants(os.getpid())) - before
    if ending == "close":
        loader.close()
        for iterator in (reading, iter(loader)):
            with pytest.raises(ValueError, match="closed"):
                next(iterator)
    del loader, reading
    gc.collect()
    eventually(lambda: all(map(has_ended, started)))
    assert (len(started) >= 3, batch.tolist()) == (True, [0, 1])


def dying(marker, times):
    """Returns a function of an index, which kills its process at item 5 the first few times."""

    def get_item(index):
        if index == 5 and len(marker.read_text()) < times:
            marker.write_text(marker.read_text() + "x")
            os.kill(os.getpid(), signal.SIGKILL)
        return index + np.random.rand()

    marker.write_text("")
    return get_item


def source_of(kind, get_item):
    if kind == "function":
        return lambda index, count: map(get_item, range(index, 12, count))
    return Items(12, get_item)


@pytest.mark.parametrize("kind", ["indexed", "function"])
def test_a_killed_worker_is_replaced_with_the_same_result(tmp_path, kind):
    def run(deaths, workers):
        source = source_of(kind, dying(tmp_path / "deaths", deaths))
        with plasma.Loader(source, 2, seed=0, workers=workers, source_shards=2) as loader:
            return [batch.tolist() for batch in loader], loader.stats()["lost_workers"]

    with pytest.warns(plasma.StreamWarning, match=r"worker in process \d+ died"):
        assert run(2, workers=2) == (run(0, workers=0)[0], 2)


@pytest.mark.filterwarnings("ignore::tfplasma.StreamWarning")
def test_an_item_that_keeps_killing_workers_fails_the_pass_at_its_place(tmp_path):
    with plasma.Loader(
        source_of("indexed", dying(tmp_path / "deaths", 100)), 2, workers=2
    ) as loader:
        batches = iter(loader)
        assert [int(next(batches)[0]) for _ in range(2)] == [0, 2]
        with pytest.raises(
            plasma.ProducerFailed, match=r"item 5, in epoch 0, has killed 3.*signal 9"
        ):
            next(batches)


@pytest.mark.filterwarnings("ignore::tfplasma.StreamWarning")
@pytest.mark.parametrize("persistent", [False, True])
def test_a_dead_supervisor_fails_its_pass_and_the_next_has_another(persistent):
    source = Items(2000, lambda _: (os.getpid(), os.getppid()))
    with plasma.Loader(source, workers=1, persistent=persistent) as loader:
        batches = iter(loader)
        worker, supervisor = map(int, next(batches))
        os.kill(supervisor, signal.SIGKILL)
        eventually(lambda: has_ended(worker))
        with pytest.raises(plasma.ProducerFailed, match=f"process {supervisor} died"):
            list(batches)
        assert len(list(loader)) == 2000


@pytest.mark.parametrize(
    "victims", [["trainer", "supervisor"], ["supervisor", "worker", "trainer"]]
)
def test_what_a_worker_has_started_ends_whoever_is_killed(victims):
    source = """
        import os, subprocess, time
        def start(_):
            return [os.getppid(), os.getpid(), subprocess.Popen(["sleep", "1000"]).pid]
        batches = iter(plasma.Loader([0], collate=start, workers=1))
        print(*next(batches))
        time.sleep(1000)
    """
    with python_process(source) as trainer:
        supervisor, worker, helper = map(int, trainer.stdout.readline().split())
        pids = {"trainer": trainer.pid, "supervisor": supervisor, "worker": worker}
        kill_together([pids[victim] for victim in victims])
        eventually(lambda: has_ended(helper) and has_ended(worker))


def test_a_supervisors_group_ends_when_it_dies_at_the_same_instant_as_its_trainer():
    # The two close their ends of the lifeline at once only if each has a core of its own.
    source = """
        import os, signal, socket, subprocess
        from tfplasma._loader.workers import forking
        cores = os.sched_getaffinity(0)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        for _ in sys.stdin:
            if os.fork() != 0:
                continue
            os.sched_setaffinity(0, {min(cores)})
            trainers_end, own_end = socket.socketpair()
            if os.fork() == 0:
                os.sched_setaffinity(0, {max(cores)})
                forking.leave_trainer((own_end.fileno(), trainers_end.detach()))
                print(os.getppid(), os.getpid(), subprocess.Popen(["sleep", "100"]).pid)
            else:
                own_end.close()
            signal.pause()
    """
    with python_process(source) as starter:
        for _ in range(200):
            print(file=starter.stdin, flush=True)
            *victims, helper = map(int, starter.stdout.readline().split())
            kill_together(victims)
            eventually(lambda helper=helper: has_ended(helper))


def test_each_pass_leaves_no_process_and_no_descriptor():
    def counts():
        return len(descendants(os.getpid())), len(os.listdir("/proc/self/fd"))

    with plasma.Loader(lambda index, count: range(index, 9, count), 2, workers=2) as loader:
        others = len(descendants(os.getpid()))
        list(loader)
        eventually(lambda: counts()[0] == others + 1)
        time.sleep(0.1)
        before = counts()
        for _ in range(10):
            list(loader), next(iter(loader))
        eventually(lambda: gc.collect() is not None and counts() <= before)


def test_an_item_that_hangs_is_named():
    source = Items(100, lambda index: time.sleep(1000 * (index == 37)) or index)
    with warnings.catch_warnings():
        warnings.simplefilter("error", plasma.StreamWarning)
        with pytest.raises(plasma.StreamWarning, match="item 37, in epoch 0, has not returned"):
            read(source, 8)


def private_bytes():
    """Returns the memory that this process has to itself."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Private_"))


def test_a_large_array_is_in_memory_once_for_all_workers():
    data = np.ones(128 * MIB, np.uint8)

    def measure(_):
        assert data.sum() == data.size
        return private_bytes()

    assert max(batch.max() for batch in read(Items(12, measure), 4, workers=3)) < data.size / 2


@pytest.mark.parametrize("persistent", [False, True])
def test_the_order_of_ten_million_items_is_in_memory_once(persistent):
    source = Items(10**7, lambda _: 0)
    options = {"shuffle": True, "collate": lambda _: private_bytes(), "persistent": persistent}
    with plasma.Loader(source, 1024, workers=2, **options) as loader:
        assert max(next(iter(loader)) for _ in range(3)) < 30 * MIB


@pytest.mark.parametrize("form", ["list", "column", "array", "records"])
def test_a_million_strings_are_in_memory_once(form):
    names = [f"photographs/{n:012}.jpg" for n in range(10**6)]
    source = {
        "list": lambda: names,
        "column": lambda: {"name": names, "label": np.arange(10**6)},
        "array": lambda: np.array(names, object),
        "records": lambda: list(zip(names, range(10**6), strict=True)),
    }[form]()
    earlier = descendants(os.getpid())  # Another test may have left the process's private store.
    with plasma.Loader(source, 1024, shuffle=True, workers=2) as loader:
        batches = iter(loader)
        assert len(list(itertools.islice(batches, 200))) == 200
        _, supervisor, *_ = (pid for pid in descendants(os.getpid()) if pid not in earlier)
        workers = descendants(supervisor)
        sizes = [Path(f"/proc/{pid}/smaps_rollup").read_text().split() for pid in workers]
    private = [int(words[words.index("Private_Dirty:") + 1]) * 1024 for words in sizes]
    assert (len(private), max(private) < 25 * MIB) == (2, True), private


def test_workers_do_not_share_a_files_position(tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(200)))
    for mode in ("rb", "r+b"):
        with open(tmp_path / "data", mode, buffering=0) as file:

            def byte(index, file=file):
                file.seek(index)
                time.sleep(0.0005)
                return file.read(1)[0]

            assert np.concatenate(read(Items(200, byte), 5)).tolist() == list(range(200))
            assert file.tell() == 0


def test_a_forked_child_leaves_its_parents_loader_alone():
    source = """
        import os
        loader = plasma.Loader(np.arange(4), 2, workers=1)
        list(loader)
        if os.fork() == 0:
            sys.exit()
        os.wait()
        print(len(list(loader)))
    """
    with python_process(source) as trainer:
        assert trainer.communicate(timeout=50)[0] == "2\n"
