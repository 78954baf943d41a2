"""Feeds the even rows of the training set. Usage: loader.py EPOCHS"""

import sys

import numpy as np
from digits_data import BATCH_SIZE, IMAGES, LABELS, TRAINING_ROWS

import tfplasma as plasma

share = TRAINING_ROWS[TRAINING_ROWS % 2 == 0]
with plasma.connect().staging_area("digits", producers=2).producer() as producer:
    for _ in range(int(sys.argv[1])):
        np.random.default_rng().shuffle(share)
        for start in range(0, len(share), BATCH_SIZE):
            rows = share[start : start + BATCH_SIZE]
            producer.put([IMAGES[rows], LABELS[rows]])
        producer.end_epoch()
