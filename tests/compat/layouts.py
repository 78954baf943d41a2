"""A value for each way in which objects are laid out, and access to their stored bytes."""

import ml_dtypes
import notation
import numpy as np

import tfplasma as plasma

NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS += ["float16", "float32", "float64", "bool", "complex64", "complex128", "bfloat16"]


def numbers(dtype, *shape):
    values = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    if dtype == "bool":
        return np.asarray(values % 2 == 1)
    values = values * (1 - 2j) if dtype.startswith("complex") else values
    return np.asarray(values).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


STRINGS = np.array([[b"", b"a"], [b"\0\xff", b"longer" * 12]], object)
MIXED = [numbers("int8", 3), STRINGS, numbers("float64")]

# The first word of a name says how the value is stored: as one tensor, as a list of tensors, or as
# one of Python's other values.
VALUES = {
    **{f"lone-{dtype}": [numbers(dtype, 2, 3)] for dtype in NUMBERS},
    "lone-scalar": [numbers("float32")],
    "lone-empty": [numbers("int32", 0, 2)],
    "lone-strings": [STRINGS],
    "list-floats": [numbers("float32", 3), numbers("float32"), numbers("float32", 2, 1, 2)],
    "list-of-one": [numbers("int64", 2, 2)],
    "list-guarded": [numbers("complex64", 3), numbers("complex64", 1, 2)],
    "list-strings": [STRINGS, STRINGS[0]],
    "list-mixed": MIXED,
    "python-bytes": b"some bytes",
    "python-dates": np.array(["2020-01-01", "2021-02-03"], "datetime64[D]"),
    "python-fortran": np.asfortranarray([["a", "bc", "d"], ["e", "f", "gh"]]),
    "python-pickle": {"id": plasma.ObjectID(b"i" * 20), "values": [1, "two", None]},
    "python-buffers": (numbers("int16", 5), np.asfortranarray(numbers("float32", 2, 3))),
}
COPIED_GROUPINGS = ("lone", "list")  # What Go and the ops read, and write again.


def grouping_of(name):
    return name.partition("-")[0]


def id_of(name):
    return plasma.ObjectID(name.encode().ljust(20, b"."))


def put(client, name):
    """Stores the value of that name with the Python client."""
    value, grouping = VALUES[name], grouping_of(name)
    if grouping == "list":
        client.put_arrays(value, id_of(name))
    else:
        client.put(value[0] if grouping == "lone" else value, id_of(name))


def stored_bytes(client, name):
    """Returns the data and the metadata of an object."""
    ((metadata, data),) = client.get_buffers([id_of(name)], timeout_ms=0, with_meta=True)
    return bytes(data), metadata


def save(folder, name, data, metadata):
    lines = f"data {notation.write(data)}\nmetadata {notation.write(metadata)}\n"
    (folder / f"{name}.txt").write_text(lines)


def load(path):
    return tuple(notation.read(line.partition(" ")[2]) for line in path.read_text().splitlines())
