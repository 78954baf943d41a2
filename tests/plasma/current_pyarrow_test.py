"""Buffers and values work with today's pyarrow, pandas and TensorFlow."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tfplasma as plasma
from helpers import churn, place_in_store, run_python


def test_a_table_is_written_and_read_in_place(client, oid):
    table = pa.table({"x": np.arange(1000), "y": ["a", None] * 500})

    def write(sink):
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)

    write(sizer := pa.MockOutputStream())
    write(pa.FixedSizeBufferWriter(client.create(oid, sizer.size())))
    client.seal(oid)
    (buffer,) = client.get_buffers([oid])
    assert isinstance(buffer, plasma.PlasmaBuffer)
    got = pa.ipc.open_stream(pa.BufferReader(buffer)).read_all()
    assert 0 <= got["x"].chunk(0).buffers()[1].address - buffer.address < buffer.size
    del buffer
    churn(client)
    assert got.equals(table)
    del got
    assert client.list()[oid]["ref_count"] == 0


def test_pyarrow_sees_a_sealed_buffer_as_read_only(client, oid):
    buffer = client.create(oid, 8)
    assert pa.Buffer.is_mutable.__get__(buffer)
    client.seal(oid)
    for sealed in [buffer, *client.get_buffers([oid])]:
        assert memoryview(sealed).readonly
        assert not pa.Buffer.is_mutable.__get__(sealed)


def test_errors_are_arrow_exceptions_too(client, oid):
    client.put(1, oid)
    with pytest.raises(pa.ArrowException) as caught:
        client.put(1, oid)
    assert isinstance(caught.value, plasma.PlasmaObjectExists)
    assert type(pickle.loads(pickle.dumps(caught.value))) is plasma.PlasmaObjectExists


def test_arrow_values(client):
    ours = client.get_buffers([client.put_raw_buffer(pa.py_buffer(b"abc"))])[0]
    for value in [pa.py_buffer(b"abc"), ours, pa.array([1, None]), pa.table({"x": [1.5]})]:
        assert client.get(client.put(value)).equals(value)


def test_a_dataframe_comes_back_as_views(client):
    frame = pd.DataFrame(
        {
            "f": np.linspace(0, 1, 104),
            "i": np.arange(104),
            "t": pd.date_range("2020-01-01", periods=104),
            "s": ["a", "b"] * 52,
            "c": pd.Categorical(["x", "y"] * 52),
        }
    )
    object_id = client.put({"frame": frame, "padding": np.ones(100_000)})  # A small one is copied.
    got = client.get(object_id)["frame"]
    pd.testing.assert_frame_equal(got, frame)
    for name in "fit":
        column = got[name].to_numpy()
        assert place_in_store(column) is not None
        assert (column.ctypes.data % 64, column.flags.writeable) == (0, False)


@pytest.mark.parametrize(
    "imports", ["pyarrow as pa, tensorflow as tf", "tensorflow as tf, pyarrow as pa"]
)
def test_either_import_order(socket, imports):
    source = f"""
        import {imports}
        plasma.build_plasma_tensorflow_op()
        client, object_id = plasma.connect(sys.argv[1]), plasma.ObjectID.from_random()
        buffer = client.create(object_id, 2)
        pa.FixedSizeBufferWriter(buffer).write(b"\\1\\2")
        print(tf.experimental.dlpack.from_dlpack(buffer.__dlpack__()).numpy())
        client.seal(object_id)
        print(pa.BufferReader(client.get_buffers([object_id])[0]).read())
        ones = client.put(np.ones(1)).binary()
        print(plasma.tf_plasma_op.plasma_to_tensor(ones, "float64", sys.argv[1]).numpy())
    """
    assert run_python(source, socket).splitlines() == ["[1 2]", r"b'\x01\x02'", "[1.]"]


def test_a_slice_of_a_table_stores_only_itself(client):
    numbers = np.arange(100_000)
    table = pa.table({"n": numbers, "s": numbers.astype(str), "l": [[n, None] for n in numbers]})
    for part in table.slice(500, 10), table["s"][500:510], table.to_batches()[0].slice(7, 3):
        object_id = client.put(part)
        assert client.get(object_id).equals(part)
        assert client.list()[object_id]["data_size"] < 4096
