"""Decodes photographs, and writes batches of random crops straight into the store.

Usage: producer.py BATCHES FOLDER. An empty FOLDER means scikit-image's photographs.
"""

import importlib.resources
import random
import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt
from common import BATCH_SIZE, SIDE, object_id
from PIL import Image, ImageOps

import tfplasma as plasma

BATCHES_IN_FLIGHT = 8
MOST_PHOTOS = 200
BUNDLED = [
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
]


def find_files(folder: str) -> list[Path]:
    if not folder:
        return [Path(str(importlib.resources.files("skimage") / "data" / name)) for name in BUNDLED]
    suffixes = Image.registered_extensions()
    return sorted(
        path for path in Path(folder).expanduser().rglob("*") if path.suffix.lower() in suffixes
    )


def decode(paths: list[Path]) -> list[npt.NDArray[np.uint8]]:
    photos = []
    for path in paths[:MOST_PHOTOS]:
        try:
            with Image.open(path) as image:
                photos.append(
                    np.asarray(ImageOps.cover(image.convert("RGB"), (2 * SIDE, 2 * SIDE)))
                )
        except (OSError, Image.DecompressionBombError) as error:
            print(f"producer: skipping {path}: {error}", file=sys.stderr)
    return photos


def main() -> None:
    batches, folder = int(sys.argv[1]), sys.argv[2]
    photos = decode(find_files(folder))
    if not photos:
        sys.exit(f"producer: there is no photograph in {folder}")
    print(
        f"producer: decoded {len(photos)} photographs from {folder or 'scikit-image'}", flush=True
    )

    client = plasma.connect()
    for batch in range(batches):
        if batch >= BATCHES_IN_FLIGHT:
            receipt = object_id("checked", batch - BATCHES_IN_FLIGHT)
            client.get(receipt)
            client.delete([receipt])
        crops = client.create_array(
            object_id("photos", batch), (BATCH_SIZE, SIDE, SIDE, 3), np.uint8
        )
        for index, photo in enumerate(random.choices(photos, k=BATCH_SIZE)):
            top, left = (random.randrange(size - SIDE) for size in photo.shape[:2])
            crops[index] = photo[top : top + SIDE, left : left + SIDE]
        client.seal(object_id("photos", batch), pin=True)


if __name__ == "__main__":
    main()
