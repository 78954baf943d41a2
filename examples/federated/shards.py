"""The digits of Alpaydin and Kaynak, from scikit-learn, dealt out to clients."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

BATCH_SIZE = 8


def deal(clients: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Return each client's images, of 64 pixels from 0 to 1, and labels."""
    digits = load_digits()
    images, labels = (digits.data / 16).astype(np.float32), digits.target.astype(np.int32)
    return [(images[i::clients].copy(), labels[i::clients].copy()) for i in range(clients)]
