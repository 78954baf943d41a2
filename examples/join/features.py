"""Gives the service in main.go its users' features: features.py SOCKET. Run as many as you like."""

import contextlib
import sys
import zlib

import numpy as np

import tfplasma

# This stands for a database. It has a row for every name that is made of letters and digits.
TABLE = np.random.default_rng(0).standard_normal((1000, 64), np.float32)


def main(socket: str) -> None:
    client = tfplasma.connect(socket)
    lookups, requests = client.staging_area("lookups"), client.barrier("requests")
    with contextlib.suppress(tfplasma.QueueClosed, ConnectionError):  # The service has stopped.
        while True:
            ((key, user),) = lookups.get()
            if user.isalnum():
                requests.insert_many(1, [key], TABLE[[zlib.crc32(user) % len(TABLE)]])


if __name__ == "__main__":
    main(*sys.argv[1:])
