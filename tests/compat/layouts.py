"""A value for each way in which objects are laid out, and access to their stored bytes."""

import ml_dtypes
import notation
import numpy as np
import raw_client as raw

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

# The first word of a name says how the value is stored: as one tensor, as a list of tensors, as a
# staging area's element, as the rows of a barrier, or as one of Python's other values.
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
    "element-floats": [numbers("float32", 3), numbers("float32", 2, 2)],
    "element-mixed": MIXED,
    "rows-floats": [numbers("float32", 2, 3)],
    "rows-strings": [STRINGS],
    "python-bytes": b"some bytes",
    "python-dates": np.array(["2020-01-01", "2021-02-03"], "datetime64[D]"),
    "python-fortran": np.asfortranarray([["a", "bc", "d"], ["e", "f", "gh"]]),
    "python-pickle": {"id": plasma.ObjectID(b"i" * 20), "values": [1, "two", None]},
    "python-buffers": (numbers("int16", 5), np.asfortranarray(numbers("float32", 2, 3))),
}
KEYS = [b"k", b"l"]
COPIED_GROUPINGS = ("lone", "list", "element")  # What Go and the ops read, and write again.

# TensorFlow's numbers for the dtypes that the queues here hold.
_DTYPE_CODES = {"float32": 1, "float64": 2, "int8": 6, "object": 7}


def grouping_of(name):
    return name.partition("-")[0]


def id_of(name):
    return plasma.ObjectID(name.encode().ljust(20, b"."))


def put(client, name):
    """Stores the value of that name with the Python client."""
    value, grouping = VALUES[name], grouping_of(name)
    if grouping == "element":
        client.staging_area(name).put(value)
    elif grouping == "rows":
        client.barrier(name, [value[0].dtype], [value[0].shape[1:]]).insert_many(0, KEYS, value[0])
    elif grouping == "list":
        client.put_arrays(value, id_of(name))
    else:
        client.put(value[0] if grouping == "lone" else value, id_of(name))


def stored_bytes(connection, grouping, name):
    """Returns the data and the metadata of an object, or of what is first in a queue."""
    if grouping in ("element", "rows"):
        queue = raw.spec(name.encode(), barrier=grouping == "rows")
        request = raw.take(queue) if grouping == "rows" else raw.take(queue, 0, peek=True)
        return connection.contents(connection.call(raw.TAKE, request)[13:])
    reply = connection.call(raw.GET, b"\0" + raw.list_of([id_of(name).binary()]))
    assert reply[0] == 0, f"{name} was not stored"
    return connection.contents(reply[1:])


def store_bytes(connection, name, data, metadata):
    """Does the reverse of `stored_bytes`."""
    grouping = grouping_of(name)
    if grouping not in ("element", "rows"):
        connection.call(raw.PUT, raw.put(id_of(name).binary(), data, metadata))
        return
    rows = grouping == "rows"
    components = [
        raw.component(_DTYPE_CODES[array.dtype.name], array.shape[1:] if rows else None)
        for array in VALUES[name]
    ]
    queue = raw.spec(name.encode(), components, barrier=rows)
    body = raw.offer(queue, metadata, len(data), data, keys=KEYS if rows else ())
    connection.call(raw.OFFER, body)


def save(folder, name, data, metadata):
    lines = f"data {notation.write(data)}\nmetadata {notation.write(metadata)}\n"
    (folder / f"{name}.txt").write_text(lines)


def load(path):
    return tuple(notation.read(line.partition(" ")[2]) for line in path.read_text().splitlines())
