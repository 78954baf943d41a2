"""Has a served model classify digits. It needs no TensorFlow.

python export_model.py /tmp/model
tfplasma-serve /tmp/model --socket /tmp/model.sock --max-batch 32 &
python client.py /tmp/model.sock
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import tfplasma as plasma


def main(socket: str) -> None:
    model = plasma.connect(socket).service("model")
    images, labels = (array[1::2] for array in load_digits(return_X_y=True))
    batches = np.array_split(images.astype(np.float32), 10)
    guesses = np.concatenate([model.call(batch).argmax(axis=1) for batch in batches])
    print(f"accuracy: {np.mean(guesses == labels):.3f} on {len(labels)} digits")


if __name__ == "__main__":
    main(*sys.argv[1:])
