"""The pytest plugin of every Python test."""

import os

import hypothesis
import pytest

import tfplasma as plasma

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
def default_store(socket, monkeypatch):
    monkeypatch.setenv("TFPLASMA_SOCKET", socket)
