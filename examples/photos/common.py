"""The sizes and object ids that the demo's processes share."""

import tfplasma as plasma

BATCH_SIZE = 32
SIDE = 224


def object_id(kind: str, batch: int) -> plasma.ObjectID:
    return plasma.ObjectID(f"{kind:<10}{batch:010}".encode())
