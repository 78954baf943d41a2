"""Reads and writes checkpoint.npz.

The file has `loader`, which is JSON, and `arr_0` and so on, the variables in Keras's order. It may
have `training`, which is JSON too, and the arrays `training_0` and so on to which that refers.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from tfplasma._tensors import Array


class Saved(NamedTuple):
    loader: dict[str, Any]
    variables: list[Array]
    training: dict[str, Any]  # It may nest dicts, lists, tuples, plain values and arrays.


def write(path: Path, saved: Saved) -> None:
    """Replace the file in one step, so that a kill cannot part the weights from the state."""
    arrays: dict[str, Any] = {}
    training = json.dumps(_encoded(saved.training, arrays))
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".tmp")
    with unfinished.open("wb") as file:
        np.savez(
            file, *saved.variables, loader=json.dumps(saved.loader), training=training, **arrays
        )
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def read(path: Path) -> Saved:
    """Return what `write` saved. NumPy gives variables of bfloat16 as plain bytes."""
    with np.load(path) as file:
        count = sum(name.startswith("arr_") for name in file.files)
        return Saved(
            json.loads(str(file["loader"])),
            [file[f"arr_{i}"] for i in range(count)],
            _decoded(json.loads(str(file["training"])), file) if "training" in file else {},
        )


def _encoded(value: Any, arrays: dict[str, Any]) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, dict):
        return {"dict": [_encoded(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, (list, tuple)):
        items = [_encoded(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    array = np.asarray(keras.ops.convert_to_numpy(value) if keras.ops.is_tensor(value) else value)
    if array.dtype.hasobject:
        raise TypeError(f"a checkpoint holds plain values and arrays, and not {value!r:.50}")
    arrays[name := f"training_{len(arrays)}"] = array
    dtype = array.dtype.name if array.dtype.kind == "V" else array.dtype.str
    return {"array": name, "dtype": dtype, "scalar": isinstance(value, np.generic)}


def _decoded(value: Any, file: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        array = file[value["array"]].view(value["dtype"])
        return array[()] if value["scalar"] else array
    if "dict" in value:
        return dict(_decoded(value["dict"], file))
    return tuple(_decoded(value["tuple"], file))
