"""The pytest plugin of every Python test."""

import functools
import os
import subprocess

import hypothesis
import pytest

import tfplasma as plasma
from helpers import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.pop("TFPLASMA_SOCKET", None)
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def capacity():
    """Override it with `parametrize("capacity", [...])`."""
    return 64 << 20


@pytest.fixture
def store(capacity):
    with plasma.start_plasma_store(capacity) as socket_and_process:
        yield socket_and_process


@pytest.fixture
def socket(store):
    return store[0]


@pytest.fixture
def client(socket):
    return plasma.connect(socket)


@pytest.fixture
def other(socket):
    return plasma.connect(socket)


@pytest.fixture
def oid():
    return plasma.ObjectID.from_random()


@pytest.fixture(scope="session")
def ops():
    plasma.build_plasma_tensorflow_op()
    return plasma.tf_plasma_op


@pytest.fixture
def session():
    import tensorflow as tf

    with tf.Graph().as_default(), tf.compat.v1.Session() as opened:
        yield opened


@pytest.fixture(params=[0, 2])
def workers(request):
    """Runs a test with a Loader that makes its own batches, and with one that has workers."""
    return request.param


@pytest.fixture(scope="session")
def go_program(tmp_path_factory):
    """Returns a function that builds a Go package, and gives the program's path."""
    folder = tmp_path_factory.mktemp("go")

    def build(package):
        subprocess.run(["go", "build", "-o", folder, f"./{package}"], cwd=ROOT, check=True)
        return folder / os.path.basename(package)

    return functools.cache(build)


@pytest.fixture
def default_store(socket, monkeypatch):
    monkeypatch.setenv("TFPLASMA_SOCKET", socket)
