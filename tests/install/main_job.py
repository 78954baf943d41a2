"""One process stages batches and puts an object, and TensorFlow reads them in another.

Then a Loader feeds a dataset.
"""

import subprocess
import sys

import numpy as np
import tensorflow as tf

import tfplasma as plasma

LOADER = """
import sys, numpy as np, tfplasma as plasma
client = plasma.connect(sys.argv[1])
client.put(np.arange(6, dtype=np.float32).reshape(2, 3), plasma.ObjectID(b"x" * 20))
with client.staging_area("batches", producers=1).producer() as producer:
    for i in range(5):
        producer.put(np.full((32, 1000), i, np.float32))
"""

plasma.build_plasma_tensorflow_op()

with plasma.start_plasma_store(10**8) as (socket, _):
    from tfplasma.tensorflow import StagingArea

    subprocess.run([sys.executable, "-c", LOADER, socket], check=True)
    batches = StagingArea(shared_name="batches", store=socket).dataset()
    assert [float(tf.reduce_mean(batch)) for batch in batches] == [0, 1, 2, 3, 4]

    ops, at = plasma.tf_plasma_op, {"plasma_store_socket_name": socket}
    (tensor,) = ops.plasma_to_tensors(b"x" * 20, [tf.float32], **at)
    ops.tensor_to_plasma([tensor[1:] * 2], b"y" * 20, **at)
    client = plasma.connect(socket)
    np.testing.assert_array_equal(client.get(plasma.ObjectID(b"y" * 20)), [6, 8, 10])
    assert client.list()[plasma.ObjectID(b"x" * 20)]["ref_count"] == 1  # It was read in place.

loaded = plasma.Loader([1, 2, 3], batch_size=2).dataset().as_numpy_iterator()
assert [batch.tolist() for batch in loaded] == [[1, 2], [3]]

print(tf.__version__, plasma.TF_PLASMA_OP_PATH)
