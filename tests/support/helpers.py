"""What the Python tests share, besides fixtures."""

import contextlib
import glob
import json
import os
import subprocess
import sys
import textwrap
import time
import traceback
from pathlib import Path

import numpy as np

from tfplasma._store import EXECUTABLE

ROOT = Path(__file__).parents[2]
KIB, MIB = 1 << 10, 1 << 20
ARROW_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ARROW_DTYPES += ["float16", "float32", "float64"]
NUMPY_DTYPES = [*ARROW_DTYPES, "bool", "complex64", "complex128"]

# A shell's background jobs, such as a CI run, inherit an ignored SIGINT.
_PROLOGUE = """import signal, sys, numpy as np, tfplasma as plasma
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def sample(dtype, shape=(2, 3)):
    """Returns a seeded array of small values. The dtype `object` gives bytes."""
    numbers = np.random.default_rng(len(shape)).integers(0, 100, size=shape)
    if np.dtype(dtype) == object:
        strings = [b"\0\xff" * (n % 40) for n in np.ravel(numbers)]
        return np.array(strings, dtype=object).reshape(shape)
    if np.dtype(dtype).kind == "c":
        return np.asarray(numbers * (1 - 2j), dtype)
    return np.asarray(numbers % 2 if np.dtype(dtype) == bool else numbers).astype(dtype)


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype == object:
        assert got.tolist() == want.tolist()
    else:
        assert got.tobytes() == want.tobytes()


def place_in_store(array):
    """Returns where an array or tensor starts in a store's file, or None if it is a copy."""
    address = (array if isinstance(array, np.ndarray) else np.from_dlpack(array)).ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, _, offset = line.split()[:3]
        start, end = (int(text, 16) for text in span.split("-"))
        if start <= address < end and "memfd:tfplasma " in line:
            return int(offset, 16) + address - start
    return None


def assert_one_copy(*arrays):
    (place,) = set(map(place_in_store, arrays))
    assert place is not None


def ref_counts(client):
    return {entry["ref_count"] for entry in client.list().values()}


def report(socket):
    return json.loads(subprocess.check_output([EXECUTABLE, "stat", "--json", "-s", socket]))


def churn(client):
    """Overwrites all the memory that the store may reuse."""
    for _ in range(24):
        client.put(np.full(client.store_capacity() // 8, 9, np.uint8))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.002)


@contextlib.contextmanager
def python_process(source, *arguments):
    """Runs `source`, with `plasma`, `np` and `sys` imported. Kills it at the end of the block."""
    program = _PROLOGUE + textwrap.dedent(source)
    command = [sys.executable, "-u", "-c", program, *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def descendants(pid):
    children = []
    for task in glob.glob(f"/proc/{pid}/task/*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            children += map(int, Path(task).read_text().split())
    return children + [grandchild for child in children for grandchild in descendants(child)]


def run_python(source, *arguments):
    with python_process(source, *arguments) as process:
        output, _ = process.communicate(timeout=120)
        assert process.returncode == 0
        return output.strip()


@contextlib.contextmanager
def joined_producer(socket, name, *elements, kind="staging_area"):
    """Yields a process that has joined a queue and put the elements. A line of input ends it."""
    source = f"""
        with plasma.connect({socket!r}).{kind}({name!r}).producer() as producer:
            for element in {elements!r}:
                producer.put(element)
            input("joined\\n")
    """
    with python_process(source) as process:
        assert process.stdout.readline() == "joined\n"
        yield process


@contextlib.contextmanager
def forked(function):
    """Runs `function` in a forked child during the block, and requires that it succeed."""
    pid = os.fork()
    if pid == 0:
        try:
            function()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    yield pid
    assert os.waitpid(pid, 0)[1] == 0
