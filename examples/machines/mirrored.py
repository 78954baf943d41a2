"""Trains one model on several hosts, each fed by its own store.

Usage, on each host: mirrored.py EPOCHS INDEX HOST:PORT...
"""

import sys

import tensorflow as tf

from tfplasma.tensorflow import StagingArea

LEARNING_RATE = 0.003

epochs, index, hosts = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
strategy = tf.distribute.MultiWorkerMirroredStrategy(
    tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": hosts}), task_type="worker", task_id=index, rpc_layer="grpc"
    )
)
with strategy.scope():
    weights = tf.Variable(tf.zeros([3, 1]), aggregation=tf.VariableAggregation.SUM)


def own_batches(_: tf.distribute.InputContext) -> tf.data.Dataset:
    return StagingArea([tf.float32] * 2, [[None, 3], [None, 1]], shared_name="points").dataset()


def learn(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    # A host that has run out gets empty batches until all have, so this is a sum and not a mean.
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(x @ weights - y))
    weights.assign_sub(LEARNING_RATE * tape.gradient(loss, weights))
    return tf.shape(x)[0]


@tf.function  # type: ignore[untyped-decorator]
def step(batch: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
    return strategy.reduce("SUM", strategy.run(learn, batch), axis=None)


dataset = strategy.distribute_datasets_from_function(own_batches)
for epoch in range(epochs):
    points = sum(int(step(batch)) for batch in dataset)
    print(f"epoch {epoch}: {points} points, weights {weights.numpy().ravel().tolist()}", flush=True)
