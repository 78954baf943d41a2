"""Feeds this host's store with noisy points of a plane. Usage: feed_host.py EPOCHS BATCHES"""

import sys

import numpy as np

import tfplasma as plasma

WEIGHTS = np.array([[2], [-3], [0.5]], np.float32)
BATCH_SIZE = 32

epochs, batches = map(int, sys.argv[1:])
random = np.random.default_rng(batches)
area = plasma.connect().staging_area("points", capacity=8, producers=1)
with area.producer(stop_quietly=True) as producer:
    for _ in range(epochs):
        for _ in range(batches):
            x = random.standard_normal((BATCH_SIZE, 3), np.float32)
            noise = random.standard_normal((BATCH_SIZE, 1), np.float32) / 100
            producer.put([x, x @ WEIGHTS + noise])
        producer.end_epoch()
