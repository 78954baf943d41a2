import pytest
import tensorflow as tf

from mock_cuda import mock


@pytest.fixture(autouse=True)
def strict_gpus(default_store):
    """Turns soft placement off, and fails a test that breaks a rule of the mock driver."""
    tf.config.set_soft_device_placement(False)
    yield
    assert mock is None or mock.reset() == ""
