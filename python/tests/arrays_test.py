"""Arrays go in and come out whole, aligned and read-only."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tfplasma as plasma
from helpers import NUMPY_DTYPES, assert_one_copy, assert_same, run_python, sample

arrays = hnp.arrays(
    st.sampled_from(NUMPY_DTYPES), hnp.array_shapes(min_dims=0, max_dims=6, min_side=0, max_side=4)
)


@given(array=arrays)
def test_an_array_comes_back_as_an_aligned_read_only_view(client, array):
    got = client.get(client.put(array))
    assert_same(got, array)
    assert got.size == 0 or got.ctypes.data % 64 == 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        got.flags.writeable = True


@given(parts=st.lists(arrays, min_size=1, max_size=4))
def test_a_list_keeps_its_shapes(client, parts):
    for got, want in zip(client.get_arrays(client.put_arrays(parts)), parts, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, object])
def test_get_joins_a_list_of_one_dtype(client, dtype):
    parts = [sample(dtype), sample(dtype, ()), sample(dtype, (0, 2)), sample(dtype, (5,))]
    assert_same(client.get(client.put_arrays(parts)), np.concatenate([p.ravel() for p in parts]))


def test_get_returns_a_list_of_mixed_dtypes_as_a_list(client):
    image, label = client.get(client.put_arrays([sample("uint8"), ["é", "x"]]))
    assert_same(image, sample("uint8"))
    assert label.tolist() == ["é".encode(), b"x"]


def test_readers_share_the_memory(client, other):
    array = np.random.default_rng(0).random(3 << 20)
    object_id = client.put(array)
    assert_one_copy(client.get(object_id), other.get(object_id))
    assert_same(other.get(object_id), array)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24).reshape(4, 6)[::2, ::-3],
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(5, dtype=">i4"),
        np.broadcast_to(np.float32(3), (2, 2)),
    ],
)
def test_arrays_that_are_not_plain_keep_their_values(client, array):
    np.testing.assert_array_equal(client.get(client.put(array)), array)


@pytest.mark.parametrize("array", [np.array([None]), np.zeros(2, "datetime64[s]")])
def test_what_is_no_tensor_is_refused(client, array):
    with pytest.raises(TypeError, match=r"NoneType|datetime64"):
        client.put_arrays([array])
    assert not client.list()


@pytest.mark.parametrize("dtype", ["float32", "bool", "complex64"])
def test_filling_in_place(client, other, oid, dtype):
    array = client.create_array(oid, (2, 3), dtype)
    array[...] = sample(dtype)
    assert other.get(oid, timeout_ms=0) is plasma.ObjectNotAvailable
    client.seal(oid)
    assert_same(other.get(oid), sample(dtype))
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        array.flags.writeable = True
    with pytest.raises(plasma.PlasmaObjectNotFound, match="has sealed"):
        client.seal(oid)


def test_impossible_shapes_are_refused(client, oid):
    for shape in [-1, (1 << 40, 1 << 40), (1,) * 100]:
        with pytest.raises(ValueError, match=r"negative or too large|dimension"):
            client.create_array(oid, shape, np.int8)
    assert not client.list()


def test_neither_tensorflow_nor_pyarrow_is_imported(socket):
    source = """
        client = plasma.connect(sys.argv[1])
        client.get(client.put(np.ones(3)))
        print({"tensorflow", "pyarrow"} & set(sys.modules))
    """
    assert run_python(source, socket) == "set()"
