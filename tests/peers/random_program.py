"""Prints what seeded random calls return. Usage: random_program.py MODULE SOCKET SEED"""

import importlib
import random
import sys

plasma = importlib.import_module(sys.argv[1])
client = plasma.connect(sys.argv[2])
rng = random.Random(int(sys.argv[3]))
ids = [plasma.ObjectID(bytes([i]) * 20) for i in range(8)]
held = {}


def create(object_id):
    data = rng.randbytes(rng.randrange(1, 500))
    buffer = client.create(object_id, len(data), rng.randbytes(3))
    memoryview(buffer).cast("B")[:] = data
    client.seal(object_id)


def create_and_seal(object_id):
    client.create_and_seal(object_id, rng.randbytes(50), b"")


def get(object_id):
    ((metadata, buffer),) = client.get_buffers([object_id], timeout_ms=0, with_meta=True)
    if buffer is not None:
        held[object_id] = buffer
        return metadata, buffer.to_pybytes(), client.hash(object_id)


def drop(_):
    for object_id in list(held):
        del held[object_id]


def evict(_):
    return client.evict(rng.randrange(300))


def delete(object_id):
    client.delete([object_id])


def listing(_):
    keys = ["data_size", "metadata_size", "ref_count", "state"]
    return sorted((repr(i), *(entry[key] for key in keys)) for i, entry in client.list().items())


for _ in range(500):
    call = rng.choice([create, create_and_seal, get, drop, evict, delete, listing, client.contains])
    try:
        print(call.__name__, call(rng.choice(ids)))
    except plasma.PlasmaObjectExists:
        print("exists")
