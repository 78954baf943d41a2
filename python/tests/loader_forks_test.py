"""Where a fork cannot work, fresh workers or the caller give what the caller would."""

import multiprocessing
import os
import socket
import subprocess
import sys
import textwrap
import threading

import pytest

from sources import Items, flat, read

# The pool's thread is missing in a fork, so an item that waits for it hangs there.
CONFIG = """
import concurrent.futures, os, threading
import numpy as np

SCALE, TRAINER, LOCK = 1, None, threading.Lock()
rng = np.random.default_rng()
_pools = []

class Options:
    offset = 0

def transform(x):
    return x

def on_a_thread(function):
    if not _pools:
        _pools.append(concurrent.futures.ThreadPoolExecutor(1))
    return _pools[0].submit(function).result()
"""
PROLOGUE = """
import os, sys, warnings
sys.path.append(os.getcwd())
import numpy as np, tfplasma, config

config.on_a_thread(int)
warnings.simplefilter("error")

class Source:
    def __init__(self, make, length=6, hangs_from=0):
        self.make, self.length, self.hangs_from = make, length, hangs_from

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        if index >= self.hangs_from:
            config.on_a_thread(int)
        return self.make(index)

def read(loader):
    return [batch.tolist() for batch in loader]
"""


@pytest.fixture
def run(tmp_path):
    def run_script(text):
        (tmp_path / "config.py").write_text(CONFIG)
        (tmp_path / "train.py").write_text(PROLOGUE + textwrap.dedent(text))
        done = subprocess.run(
            [sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True, timeout=100
        )
        assert (done.stderr, done.returncode) == ("", 0)
        return done.stdout.strip()

    return run_script


@pytest.mark.parametrize("hangs_from", [0, 5])
def test_fresh_workers_have_the_callers_settings_at_each_pass(run, hangs_from):
    script = f"""
        names = set(map(str, range(1000)))
        names -= set(map(str, range(10, 1000)))  # Its order is now unlike that of a new set.
        np.save("x.npy", np.arange(6)), np.save("y.npy", np.zeros(6))
        mapped = np.load("x.npy", mmap_mode="r")
        os.replace("y.npy", "x.npy")

        def item(i):
            with config.LOCK:
                own = [config.transform(i * config.SCALE), config.Options.offset, mapped[i]]
            hashed = [hash(str(i)) % 1000, list(names).index(str(i)), list({{*"abcde"}}).index("a")]
            return np.array([*own, *hashed, int(os.environ["EPOCH"]), config.rng.random()])

        def run(workers):
            source = Source(item, 6, {hangs_from})
            with tfplasma.Loader(source, 2, seed=0, workers=workers) as loader:
                for epoch in range(3):
                    config.SCALE = config.Options.offset = 10 + epoch
                    config.transform = lambda x, epoch=epoch: x - epoch
                    os.environ["EPOCH"] = str(epoch)
                    yield read(loader)
                assert loader.stats()["lost_workers"] == 0

        print(list(run(2)) == list(run(0)))
    """
    assert run(script) == "True"


@pytest.mark.parametrize("persistent", [False, True])
def test_fresh_workers_are_other_processes_and_go_on_with_a_stream(run, persistent):
    script = f"""
        trainer = os.getpid()
        source = Source(lambda i: [i, os.getpid() * (i > 20)], 50, hangs_from=20)
        stream = lambda index, count: (source[i] for i in range(index, 50, count))
        with tfplasma.Loader(stream, 2, workers=2, persistent={persistent}) as loader:
            for _ in range(3):
                numbers, pids = np.concatenate(list(loader)).T
                print(sorted(numbers) == list(range(50)), trainer in pids)
    """
    assert run(script).split() == ["True", "False"] * 3


@pytest.mark.parametrize(
    ("preparation", "cause"),
    [
        ("make = lambda i: i + file.closed", "the open file config.py"),
        ("os.chosen = 0; make = lambda i: i + getattr(os, 'chosen', 9)", "gives another batch"),
        ("os.chosen = 0; make = lambda i: i + os.chosen", "fails on a batch"),
    ],
)
def test_the_caller_makes_the_batches_if_fresh_workers_cannot(run, preparation, cause):
    script = f"""
        {preparation}
        with open("config.py") as file, warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always")
            with tfplasma.Loader(Source(make, hangs_from=3), 2, workers=2) as loader:
                print(read(loader), read(loader), *(warning.message for warning in told), sep="\\n")
    """
    first, second, warning = run(script).splitlines()
    assert first == second == "[[0, 1], [2, 3], [4, 5]]"
    assert all(words in warning for words in ["hangs in a forked", cause, "worker_init="])


@pytest.mark.parametrize("persistent", [False, True])
def test_a_default_timeout_for_sockets_does_not_disturb_the_workers(run, persistent):
    script = f"""
        import socket
        socket.setdefaulttimeout(0.001)
        with tfplasma.Loader(Source(int, 3), workers=2, persistent={persistent}) as loader:
            print(read(loader), read(loader))
    """
    assert run(script) == "[0, 1, 2] [0, 1, 2]"


def test_worker_init_can_make_a_setting_for_fresh_workers(run):
    script = """
        def choose(_=None):
            os.chosen = 3
        choose()
        print(read(tfplasma.Loader(Source(lambda i: os.chosen, 2), worker_init=choose)))
    """
    assert run(script) == "[3, 3]"


def test_fresh_workers_get_cached_functions_and_a_module_that_was_loaded_by_its_path(run, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/steps.py").write_text("STEP = 3\ndef step(n): return n * STEP")
    script = """
        import functools, importlib.util, sys
        spec = importlib.util.spec_from_file_location("steps", "elsewhere/steps.py")
        steps = sys.modules["steps"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(steps)

        @functools.cache
        def factorial(n):
            return n * factorial(n - 1) if n else 1

        print(read(tfplasma.Loader(Source(lambda i: steps.step(factorial(i)), 4), 4)))
    """
    assert run(script) == "[[3, 3, 6, 18]]"


@pytest.fixture
def echo():
    """A connection to a server that sends back what it gets."""

    def serve(server):
        with server:
            while data := server.recv(1):
                server.send(data)

    client, server = socket.socketpair()
    threading.Thread(target=serve, args=[server]).start()
    with client:
        yield client


def test_an_inherited_connection_fails_with_advice_and_is_not_shared(echo):
    def ask(index):
        echo.send(bytes([index]))
        return echo.recv(1)[0]

    with pytest.raises(OSError, match=r"item \d, .*connection.*worker_init=.*workers=0"):
        read(Items(4, ask))
    assert read(Items(4, ask), workers=0) == [0, 1, 2, 3]


def test_a_pipe_from_another_program_and_standard_input_are_never_taken_for_empty():
    with subprocess.Popen(["seq", "3"], stdout=subprocess.PIPE) as program:
        with pytest.raises(OSError, match="a pipe"):
            read(lambda: map(int, program.stdout))
        assert read(lambda: map(int, program.stdout), workers=0) == [1, 2, 3]
    script = "import sys, tfplasma; print(list(tfplasma.Loader(lambda: sys.stdin, workers=1)))"
    done = subprocess.run([sys.executable, "-c", script], input=b"a\n", capture_output=True)
    assert b"closed file" in done.stderr


def test_a_source_may_use_the_queues_values_and_managers_of_multiprocessing():
    context = multiprocessing.get_context("fork")
    with context.Manager() as manager:
        reports, total, cache = context.Queue(), context.Value("i"), manager.dict(start=1)

        def item(index):
            reports.put(index)
            with total.get_lock():
                total.value += cache["start"]
            return cache.setdefault(index, index)

        assert flat(read(Items(20, item), 2)) == list(range(20))
        assert sorted(reports.get(timeout=20) for _ in range(20)) == list(range(20))
        assert (total.value, len(cache)) == (20, 21)


def test_a_source_may_read_another_loader_and_run_in_a_daemon():
    def outer():
        return (2 * batch for batch in read(range(4), 2))

    assert flat(read(outer)) == [0, 2, 4, 6]
    daemon = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(len(read(range(3)))), daemon=True
    )
    daemon.start()
    daemon.join()
    assert daemon.exitcode == 3


def test_a_pass_may_start_while_another_thread_multiplies_matrices(run):
    script = """
        import threading
        loader, ones = tfplasma.Loader(range(2), workers=1), np.ones((400, 400))
        reading = threading.Thread(target=lambda: print(sum(len(list(loader)) for _ in range(30))))
        reading.start()
        while reading.is_alive():
            assert (ones @ ones == 400).all()
    """
    assert run(script) == "60"


def test_what_the_trainer_has_buffered_or_must_clean_up_is_left_to_it(run):
    script = """
        import atexit, gc, signal, tempfile
        gc.disable()
        loop = [tempfile.TemporaryDirectory()]
        loop.append(loop)
        folder = loop[0].name
        del loop
        signal.signal(signal.SIGTERM, lambda *_: print("saving"))
        atexit.register(print, "exit")
        print("before")
        read(tfplasma.Loader(range(2), collate=lambda i: print("item") or gc.collect(), workers=1))
        print(os.path.exists(folder))
        warnings.simplefilter("ignore")
    """
    assert run(script).split() == ["before", "item", "item", "True", "exit"]
