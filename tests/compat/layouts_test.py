"""Today's clients read what a release stored, and store the same bytes for the same value."""

import json

import layouts
import numpy as np
import tensorflow as tf
from releases import recordings, run

from helpers import assert_same

TENSORS = "layouts/*/l*.txt"  # The names that start with lone or list.


def store_recorded(client, recording):
    data, metadata = layouts.load(recording)
    client.put_raw_buffer(data, layouts.id_of(recording.stem), metadata)


def assert_same_value(got, want):
    assert type(got) is type(want)
    if isinstance(want, np.ndarray):
        assert_same(got, want)
    elif isinstance(want, (list, tuple)):
        for got_item, want_item in zip(got, want, strict=True):
            assert_same_value(got_item, want_item)
    else:
        assert got == want


def assert_stored_as_recorded(client, name, recording, writer="python"):
    """The ops write as Python does, since both use the C++ client."""
    recording = recording.parents[1] / writer / recording.name
    stored = layouts.stored_bytes(client, name)
    assert [part.hex(" ") for part in stored] == [part.hex(" ") for part in layouts.load(recording)]


@recordings("recording", "layouts/python/*.txt")
def test_python_writes(client, recording):
    layouts.put(client, recording.stem)
    assert_stored_as_recorded(client, recording.stem, recording)


@recordings("recording", "layouts/*/*.txt")
def test_python_reads(client, recording):
    name, grouping = recording.stem, layouts.grouping_of(recording.stem)
    store_recorded(client, recording)
    if grouping == "list":
        got = client.get_arrays(layouts.id_of(name))
    else:
        got = client.get(layouts.id_of(name))
    assert_same_value([got] if grouping == "lone" else got, layouts.VALUES[name])


def as_go_prints(array):
    contents = array.ravel().tolist() if array.dtype == object else [array.tobytes()]
    return [tf.as_dtype(array.dtype).name, list(array.shape), [item.hex() for item in contents]]


@recordings("recording", TENSORS)
def test_go_reads_and_writes(socket, client, go_client, recording):
    name = recording.stem
    store_recorded(client, recording)
    printed = run(go_client, socket, layouts.grouping_of(name), name, "copy")
    want = [as_go_prints(array) for array in layouts.VALUES[name]]
    assert [json.loads(line) for line in printed.splitlines()] == want
    assert_stored_as_recorded(client, "copy", recording, "go")


@recordings("recording", TENSORS)
def test_the_ops_read_and_write(socket, client, ops, recording):
    name, grouping = recording.stem, layouts.grouping_of(recording.stem)
    store_recorded(client, recording)
    dtypes = [tf.as_dtype(array.dtype) for array in layouts.VALUES[name]]
    tensors = ops.plasma_to_tensors(layouts.id_of(name).binary(), dtypes, socket)
    ops.tensor_to_plasma(tensors, layouts.id_of("copy").binary(), socket)
    assert_same_value([np.asarray(tensor.numpy()) for tensor in tensors], layouts.VALUES[name])
    if grouping != "lone":  # The op stores even one tensor as a list.
        assert_stored_as_recorded(client, "copy", recording)
