"""Checks, from a workspace that depends on tfplasma, that an op reads what the client puts."""

import unittest

import numpy as np
import tensorflow as tf

import tfplasma as plasma


class HandOffTest(unittest.TestCase):
    def test_an_op_reads_the_store(self) -> None:
        plasma.load_plasma_tensorflow_op()
        assert plasma.tf_plasma_op is not None
        with plasma.start_plasma_store(10**7) as (socket, _):
            object_id = plasma.connect(socket).put(np.array([1, 2, 3], np.float32))
            tensor = plasma.tf_plasma_op.plasma_to_tensor(
                object_id.binary(), tf.float32, plasma_store_socket_name=socket
            )
            assert tensor.numpy().tolist() == [1, 2, 3]


if __name__ == "__main__":
    unittest.main()
