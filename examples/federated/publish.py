"""Puts each client's digits in the store at $TFPLASMA_SOCKET, and prints their URIs."""

from shards import BATCH_SIZE, deal

import tfplasma as plasma

if __name__ == "__main__":
    client = plasma.connect()
    for shard in deal(clients=10):
        ids = [client.put(column, pin=True).binary().hex() for column in shard]
        print(f"plasma://{','.join(ids)}?batch={BATCH_SIZE}")
