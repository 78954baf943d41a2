"""A Loader's processes are replaced when they die, and end with their trainer."""

import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import eventually, python_process, run_python

MIB = 1 << 20


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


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
    members = {"__len__": lambda _: 12, "__getitem__": lambda _, index: get_item(index)}
    return type("Source", (), members | {"__module__": "__main__"})()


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
def test_a_source_that_cannot_be_loaded_and_a_dead_supervisor_are_errors():
    class Unloadable(list):
        def __reduce__(self):
            return __import__, ("no_such_module",)

    with pytest.raises(plasma.ProducerFailed, match="no_such_module"):
        list(plasma.Loader(Unloadable([1]), workers=1))
    with plasma.Loader(
        source_of("indexed", lambda _: (os.getpid(), os.getppid())), workers=1
    ) as loader:
        worker, supervisor = map(int, next(iter(loader)))
        os.kill(supervisor, signal.SIGKILL)
        eventually(lambda: has_ended(worker))
        with pytest.raises(plasma.ProducerFailed, match=f"process {supervisor} died"):
            [list(loader) for _ in range(3)]


def test_a_large_array_is_in_memory_once_for_all_workers():
    data = np.ones(128 * MIB, np.uint8)

    def private_bytes(_):
        assert data.sum() == data.size
        fields = dict(
            line.split(":") for line in Path("/proc/self/status").read_text().splitlines()
        )
        return int(fields["RssAnon"].split()[0]) * 1024

    with plasma.Loader(source_of("indexed", private_bytes), 4, workers=3) as loader:
        assert max(batch.max() for batch in loader) < data.size / 2


def test_workers_do_not_share_a_files_position(tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(200)))
    source = """
        import time

        class Source:
            def __len__(self):
                return 200

            def __getitem__(self, index):
                self.file.seek(index)
                time.sleep(0.0005)
                return self.file.read(1)[0]

            def __getstate__(self):
                return sys.argv[1]

            def __setstate__(self, path):
                self.file = open(path, "rb", buffering=0)

        print(np.concatenate(list(plasma.Loader(Source(), 5, workers=2))).tolist())
    """
    assert run_python(source, tmp_path / "data") == str(list(range(200)))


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


def test_a_source_from_a_module_that_was_loaded_by_its_path(tmp_path):
    (tmp_path / "recipes.py").write_text("STEP = 3\ndef numbers(): return range(0, 9, STEP)")
    source = """
        import importlib.util
        spec = importlib.util.spec_from_file_location("recipes", sys.argv[1])
        recipes = sys.modules["recipes"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(recipes)
        print(*plasma.Loader(recipes.numbers, 3, workers=1))
    """
    assert run_python(source, tmp_path / "recipes.py") == "[0 3 6]"


def test_a_script_may_cache_its_functions(tmp_path):
    (tmp_path / "train.py").write_text("""
import functools, tfplasma

@functools.cache
def factorial(n):
    return n * factorial(n - 1) if n else 1

class Source:
    def __len__(self):
        return 4

    @functools.lru_cache(maxsize=2)
    def __getitem__(self, index):
        return factorial(index)

print(*tfplasma.Loader(Source(), 4, workers=1))
""")
    assert subprocess.check_output([sys.executable, tmp_path / "train.py"]) == b"[1 1 2 6]\n"
