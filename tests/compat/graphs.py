"""Saves a SavedModel and a GraphDef that hold every op, and lists the ops' definitions."""

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

import tfplasma as plasma
from tfplasma.tensorflow import Barrier, StagingArea

OBJECT_ID = b"saved graph's object"


def definitions():
    """Returns the OpList of the op library, without its docs."""
    plasma.build_plasma_tensorflow_op()
    names = set(dir(plasma.tf_plasma_op)) - {"Any"}  # That is typing's, but also names an op.
    found = [op_def_registry.get(name) for name in sorted(names)]
    ops = op_def_pb2.OpList(op=[op for op in found if op is not None])
    for op in ops.op:
        op.summary = op.description = ""
        for part in [*op.input_arg, *op.output_arg, *op.attr]:
            part.description = ""
    return ops


def _use_every_op(x):
    """Passes a vector through objects and queues. graphs_test.py has the results to expect."""
    ops, results = plasma.tf_plasma_op, {}
    ops.tensor_to_plasma([x, 2 * x], OBJECT_ID)
    results["flat"] = ops.plasma_to_tensor(OBJECT_ID, tf.float32)
    results["second"] = ops.plasma_to_tensors(OBJECT_ID, [tf.float32] * 2, delete=True)[1]

    area = StagingArea([tf.float32], [[2]], ["x"], shared_name="area", capacity=4)
    for factor in (3, 4, 5):
        area.put({"x": factor * x})
    results["size"] = area.size()
    results["peeked"] = area.peek(1)["x"]
    results["got"] = area.get()["x"]
    area.close()
    results["rest"] = area.dataset().reduce(tf.zeros(2), lambda total, item: total + item["x"])

    barrier = Barrier([tf.float32, tf.int32], [[], []], shared_name="barrier", producers=1)
    handle = barrier.barrier_ref
    producer = ops.plasma_queue_join(handle)
    ops.plasma_barrier_insert_many(handle, producer, ["k", "l"], x, 0)
    results["incomplete"] = barrier.incomplete_size()
    ops.plasma_barrier_insert_many(handle, producer, ["l", "k"], [20, 10], 1)
    ops.plasma_queue_control(handle, producer, "", action="finish")
    _, results["keys"], (results["first"], results["other"]) = barrier.take_many(3, True)
    return {name: tf.identity(tensor, name) for name, tensor in results.items()}


def save(folder):
    """Writes `saved_model` and `graph.pb`. Their ops name no socket, so use $TFPLASMA_SOCKET."""
    module = tf.Module()
    signature = [tf.TensorSpec([2], tf.float32, "x")]
    module.run = tf.function(_use_every_op, signature, autograph=False)
    tf.saved_model.save(module, str(folder / "saved_model"), signatures=module.run)
    graph = module.run.get_concrete_function().graph.as_graph_def()
    (folder / "graph.pb").write_bytes(graph.SerializeToString(deterministic=True))
