"""The digits of Alpaydin and Kaynak, from scikit-learn: 1,797 labelled images of 8 by 8."""

import numpy as np
from sklearn.datasets import load_digits

PIXELS = 64
BATCH_SIZE = 32
TEST_EVERY = 5

_digits = load_digits()
IMAGES = _digits.data.astype(np.float32)
LABELS = _digits.target.astype(np.int64)
TEST_ROWS = np.arange(0, len(LABELS), TEST_EVERY)
TRAINING_ROWS = np.setdiff1d(np.arange(len(LABELS)), TEST_ROWS)
