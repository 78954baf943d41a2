"""Takes batches from one host's store, and leaves their fits in another's.

Usage: relay.py HOST:PORT HOST:PORT
"""

import sys

import tensorflow as tf

from tfplasma.tensorflow import StagingArea

SOURCE, SINK = "/job:worker/task:0", "/job:worker/task:1"

tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec({"worker": sys.argv[1:]}))
with tf.device(SOURCE):
    points = StagingArea([tf.float32] * 2, [[None, 3], [None, 1]], shared_name="points")
with tf.device(SINK):
    fits = StagingArea([tf.float32], [[3, 1]], shared_name="fits")


@tf.function  # type: ignore[untyped-decorator]
def relay() -> tf.Tensor:
    count = tf.constant(0)
    for x, y in points.dataset():  # An area's ops stay on its host.
        with tf.device(SINK):  # TensorFlow sends the tensors there.
            fits.put([tf.linalg.lstsq(x, y)])
        count += 1
    fits.close()
    return count


with tf.device(SOURCE):
    print(f"relayed {int(relay())} batches")
