"""Lends this host, and its store, to a cluster. Usage: serve_host.py INDEX HOST:PORT..."""

import sys

import tensorflow as tf

import tfplasma as plasma

plasma.build_plasma_tensorflow_op()  # A server runs only the ops that its process has loaded.
cluster = tf.train.ClusterSpec({"worker": sys.argv[2:]})
server = tf.distribute.Server(cluster, "worker", int(sys.argv[1]))
print("serving", flush=True)
server.join()
