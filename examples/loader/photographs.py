"""Random crops of real photographs, each labelled with the photograph that it comes from."""

import importlib.resources
import io
import random
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

SIDE = 224
MOST_PHOTOS = 200
BUNDLED = ["astronaut.png", "chelsea.png", "coffee.png", "retina.jpg", "rocket.jpg", "ihc.png"]


def read_as_jpegs(folder: str) -> list[bytes]:
    """Return a folder's photographs, or scikit-image's, as JPEGs a little larger than a crop."""
    paths = [Path(str(importlib.resources.files("skimage") / "data" / name)) for name in BUNDLED]
    if folder:
        suffixes = Image.registered_extensions()
        paths = [
            p for p in sorted(Path(folder).expanduser().rglob("*")) if p.suffix.lower() in suffixes
        ]
    jpegs = []
    for path in paths[:MOST_PHOTOS]:
        try:
            with Image.open(path) as image:
                file = io.BytesIO()
                ImageOps.fit(image.convert("RGB"), (256, 256)).save(file, "JPEG", quality=90)
                jpegs.append(file.getvalue())
        except (OSError, Image.DecompressionBombError) as error:
            print(f"skipping {path}: {error}")
    return jpegs


class Crops:
    """Ordinary data code: it has a length, and makes one example for an index."""

    def __init__(self, jpegs: list[bytes], length: int) -> None:
        self.jpegs, self.length = jpegs, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> tuple[npt.NDArray[np.float32], int]:
        label = index % len(self.jpegs)
        pixels = np.asarray(Image.open(io.BytesIO(self.jpegs[label])))
        top, left = (random.randrange(size - SIDE) for size in pixels.shape[:2])
        return pixels[top : top + SIDE, left : left + SIDE] * np.float32(1 / 255), label
