"""Reads batches into a TensorFlow graph with no copy, and writes its results back.

Usage: graph.py BATCHES
"""

import sys

import tensorflow as tf
from common import SIDE, object_id

import tfplasma as plasma


def analyse(source: tf.Tensor, target: tf.Tensor) -> None:
    ops = plasma.tf_plasma_op
    assert ops is not None
    (photos,) = ops.plasma_to_tensors(source, [tf.uint8], shapes=[[None, SIDE, SIDE, 3]])
    pixels = tf.cast(photos, tf.int32)
    columns = tf.reduce_sum(pixels, axis=1)
    mean_colours = tf.cast(tf.reduce_sum(columns, axis=1), tf.float32) / SIDE**2
    green = pixels[..., 1]
    edges = tf.abs(green[:, 1:] - green[:, :-1])
    ops.tensor_to_plasma([mean_colours, edges], target, pin=True)


def main() -> None:
    plasma.build_plasma_tensorflow_op()
    step = tf.function(analyse, input_signature=[tf.TensorSpec([], tf.string)] * 2)
    print(f"graph:    TensorFlow {tf.__version__} is reading from the store", flush=True)
    for batch in range(int(sys.argv[1])):
        step(object_id("photos", batch).binary(), object_id("results", batch).binary())


if __name__ == "__main__":
    main()
