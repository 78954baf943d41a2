"""Asks a served classifier about images: classify.py MODEL SOCKET IMAGE..."""

import json
import sys
from pathlib import Path

import numpy as np
from images import read

import tfplasma

folder, socket, *paths = sys.argv[1:]
classes = json.loads(Path(folder, "classes.json").read_text())
model = tfplasma.connect(socket).service("model")
for path in paths:
    (scores,) = model.call(read(Path(path))[np.newaxis])  # One image is a call with one row.
    print(f"{path}: {classes[scores.argmax()]}")
