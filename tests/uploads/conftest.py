"""These tests run PyTorch and JAX on the machine's GPUs, or on the mock driver's."""

import gc
import os

import pytest

from mock_cuda import mock

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The two frameworks share the GPUs.
if mock is not None:
    # With this, PyTorch looks each of NVIDIA's functions up only when it first calls it.
    os.environ["TORCH_USE_RTLD_GLOBAL"] = "1"
    os.environ.update(JAX_PLATFORMS="cuda,cpu", JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1")
    from jax._src import hardware_utils

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # It looks for the driver's files in /dev.


@pytest.fixture(autouse=True)
def rules_of_the_driver():
    yield
    gc.collect()
    assert mock is None or mock.reset() == ""
