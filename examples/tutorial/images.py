"""A folder that has a subfolder of images for each class."""

import random
from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

SIDE = 64
Pixels = npt.NDArray[np.float32]


def read(path: Path) -> Pixels:
    with Image.open(path) as image:
        square = ImageOps.fit(image.convert("RGB"), (SIDE, SIDE))
    return np.asarray(np.asarray(square) / 255, np.float32)


class Images:
    def __init__(self, folder: Path) -> None:
        suffixes = Image.registered_extensions()
        self.paths = [p for p in sorted(folder.glob("*/*")) if p.suffix.lower() in suffixes]
        self.classes = sorted({path.parent.name for path in self.paths})

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Pixels, int]:
        pixels, label = read(self.paths[index]), self.classes.index(self.paths[index].parent.name)
        return pixels[:, ::-1] if random.random() < 0.5 else pixels, label
