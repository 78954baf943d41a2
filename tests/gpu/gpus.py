"""The GPUs that TensorFlow sees."""

import tensorflow as tf

from mock_cuda import IS_MOCK

CPU = "/device:CPU:0"
GPUS = [device.name for device in tf.config.list_logical_devices("GPU")]
assert GPUS or not IS_MOCK, "TensorFlow does not accept the mock driver"
