"""Values cross between pyarrow 11 and our clients and ops, over our store."""

import inspect
import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import ARROW_DTYPES, assert_same, sample

ARRAYS = [sample(dtype) for dtype in ARROW_DTYPES]
ARRAYS += [sample("float32", shape) for shape in [(), (0,), (3, 0), (1 << 20,), (2, 1) * 4]]
ARRAYS += [np.asfortranarray(sample("int16", (2, 3, 1, 4)))]


def named(prefix, index):
    return plasma.ObjectID(f"{prefix:<10}{index:010}".encode())


def test_numeric_arrays_cross_both_ways(plasma11, go_peer, ops, client, socket, tmp_path):
    np.savez(tmp_path / "arrays", *ARRAYS)
    prologue = """
        client, arrays = plasma.connect(sys.argv[1]), np.load(sys.argv[2]).values()
        named = lambda prefix, index: plasma.ObjectID(f"{prefix:<10}{index:010}".encode())
    """
    write = """
        for i, array in enumerate(arrays):
            client.put(array, named("old", i))
    """
    plasma11.run(prologue + write, socket, tmp_path / "arrays.npz")
    for i, array in enumerate(ARRAYS):
        old = named("old", i)
        assert_same(client.get(old), array)
        assert client.get(old).flags.f_contiguous == array.flags.f_contiguous
        client.put(array, named("python", i))
        subprocess.run([go_peer, socket, "lone", old.binary(), named("go", i).binary()], check=True)
        (tensor,) = ops.plasma_to_tensors(old.binary(), [array.dtype], socket)
        assert_same(np.asarray(tensor), array)
        flat = ops.plasma_to_tensor(old.binary(), array.dtype, socket)
        ops.tensor_to_plasma([tensor, flat], named("ops", i).binary(), socket)
    read = """
        for i, array in enumerate(arrays):
            twice = np.tile(array.ravel(), 2)
            for writer, want in [("python", array), ("go", array), ("ops", twice)]:
                got = client.get(named(writer, i))
                assert (got.dtype, got.shape) == (want.dtype, want.shape), (writer, i)
                assert (got == want).all(), (writer, i)
        print(i + 1)
    """
    assert plasma11.run(prologue + read, socket, tmp_path / "arrays.npz") == str(len(ARRAYS))


@pytest.mark.parametrize("size", [0, 100, (1 << 20) - 1, 1 << 20, (5 << 20) + 77])
def test_raw_buffers_and_their_digests_cross(plasma11, client, socket, size):
    data = np.random.default_rng(size).bytes(size)
    client.put_raw_buffer(data, plasma.ObjectID(b"n" * 20), b"meta")
    source = """
        client, new = plasma.connect(sys.argv[1]), plasma.ObjectID(b"n" * 20)
        ((metadata, data),) = client.get_buffers([new], with_meta=True)
        client.put_raw_buffer(data, plasma.ObjectID(b"o" * 20), metadata + b"!")
        print(client.hash(new).hex())
    """
    assert plasma11.run(source, socket) == client.hash(plasma.ObjectID(b"n" * 20)).hex()
    assert client.get_buffers([plasma.ObjectID(b"o" * 20)], with_meta=True) == [(b"meta!", data)]


def test_other_values_of_pyarrow_give_an_error_that_says_so(plasma11, go_peer, ops, client, socket):
    source = """
        client = plasma.connect(sys.argv[1])
        values = [1, None, "text", b"bytes", [np.ones(2)], {"a": np.ones(2)}, np.float32(1)]
        values += [np.ones(2, dtype) for dtype in [bool, complex, object, "U1", "datetime64[s]"]]
        for i, value in enumerate(values):
            client.put(value, plasma.ObjectID(b"%020d" % i))
    """
    plasma11.run(source, socket)
    assert len(client.list()) == 12
    for object_id in client.list():
        with pytest.raises(ValueError, match="serialized by pyarrow 11"):
            client.get(object_id)
        with pytest.raises(tf.errors.InvalidArgumentError, match="serialized by pyarrow 11"):
            ops.plasma_to_tensor(object_id.binary(), tf.float64, socket)
        go = subprocess.run(
            [go_peer, socket, "lone", object_id.binary(), "x" * 20], capture_output=True
        )
        assert b"serialized by pyarrow 11" in go.stderr


def test_pyarrow_raises_at_our_other_values(plasma11, client, socket):
    for value in [
        b"",
        b"bytes",
        {"a": np.ones(2)},
        np.ones(2, bool),
        np.ones(2, complex),
        sample(object),
    ]:
        client.put(value)
    client.put_arrays([1, 2.0])
    source = """
        import pyarrow
        client = plasma.connect(sys.argv[1])
        for object_id in client.list():
            try:
                print(client.get(object_id))
            except (pyarrow.ArrowException, OSError):
                print("raised")
    """
    assert plasma11.run(source, socket).split() == ["raised"] * 7


def test_we_have_every_public_name_and_argument(plasma11):
    source = """
        import inspect, json, re
        def arguments(value):
            if inspect.isfunction(value):
                return list(inspect.signature(value).parameters)
            listed = re.match(r"[\\w.]+\\((.*)\\)", value.__doc__ or "")
            pieces = listed[1].split(", ") if listed and listed[1] else []
            return [piece.split("=")[0].split()[-1].lstrip("*") for piece in pieces]
        names = {}
        for name, value in vars(plasma).items():
            if not name.startswith("_") and not inspect.ismodule(value):
                names[name] = arguments(value) if inspect.isroutine(value) else []
        for cls in [plasma.PlasmaClient, plasma.ObjectID]:
            for name in vars(cls):
                if not name.startswith("_"):
                    names[f"{cls.__name__}.{name}"] = arguments(getattr(cls, name))
        print(json.dumps(names))
    """
    names = json.loads(plasma11.run(source))
    assert names["PlasmaClient.put"][1:3] == ["value", "object_id"]
    for name, theirs in names.items():
        value = plasma
        for part in name.split("."):
            value = getattr(value, part)
        ours = list(inspect.signature(value).parameters) if theirs else []
        assert [argument for argument in ours if argument != "arguments"][
            : len(theirs)
        ] == theirs, name


def test_an_old_clients_mapping_is_aligned_for_huge_pages(plasma11, socket):
    source = """
        client = plasma.connect(sys.argv[1])
        print(client.create(plasma.ObjectID.from_random(), 4 << 20).address % (2 << 20))
    """
    assert plasma11.run(source, socket) == "0"
