"""Asks the Go server to classify digits. It needs no TensorFlow: client.py SOCKET"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import tfplasma as plasma


def predict(client: plasma.PlasmaClient, batch: NDArray[np.float32]) -> NDArray[Any]:
    reply_to = plasma.ObjectID.from_random()
    request = {"batch": batch, "reply_to": np.frombuffer(reply_to.binary(), np.uint8)}
    client.staging_area("requests").put(request)
    reply = client.get_arrays(reply_to)[0]
    client.delete([reply_to])  # The array stays valid.
    if reply.dtype == object:
        raise ValueError(reply.item().decode())
    return reply


def main(socket: str) -> None:
    client = plasma.connect(socket)
    images, labels = (array[1::2] for array in load_digits(return_X_y=True))
    batches = np.array_split(images.astype(np.float32), 10)
    guesses = np.concatenate([predict(client, batch).argmax(axis=1) for batch in batches])
    print(f"accuracy: {np.mean(guesses == labels):.3f} on {len(labels)} digits")


if __name__ == "__main__":
    main(*sys.argv[1:])
