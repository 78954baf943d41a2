"""`put` and `get` carry any picklable value, and the arrays in it with no copy."""

import collections
import json
import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfplasma as plasma
from helpers import NUMPY_DTYPES, churn, place_in_store, ref_counts
from tfplasma import _native

Point = collections.namedtuple("Point", "x y")
ODD_ARRAYS = [
    np.arange(24.0).reshape(4, 6)[::2, ::-3],
    np.asfortranarray(np.arange(6).reshape(2, 3)),
    np.arange(5, dtype=">i4"),
    np.array(2.5),
    np.array(["é", "bc"]),
    np.asfortranarray(np.array([[b"a", b"b"], [b"c", b"dd"]])),
    np.array(["2020-01-01", "NaT"], "datetime64[s]"),
    np.array([(1, 2.0)], [("a", "i1"), ("b", "f8")]),
    np.ones(3, np.longdouble),
]
leaves = (
    st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.floats(allow_nan=False)
)
values = st.recursive(
    leaves | st.frozensets(leaves),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(value=values | st.just(Point(1, {2})) | st.just(np.float32(1)) | st.just(bytearray(b"a")))
def test_values_come_back_equal(client, value):
    got = client.get(client.put(value))
    assert (type(got), got) == (type(value), value)


@pytest.mark.parametrize("array", ODD_ARRAYS)
@pytest.mark.parametrize("nested", [False, True])
def test_arrays_are_aligned_read_only_views(client, array, nested):
    object_id = client.put({"a": [1, (np.ones(100_003, np.int8), array)]} if nested else array)
    got = client.get(object_id)["a"][1][1] if nested else client.get(object_id)
    # A small object is copied whole, and the array is still a view of that copy.
    assert (ref_counts(client), place_in_store(got) is not None) == ({1}, nested)
    assert (got.ctypes.data % 64, got.flags.writeable) == (0, False)
    churn(client)
    np.testing.assert_array_equal(got, array)


def test_subclasses_and_arrays_of_objects_keep_their_meaning(client):
    masked = client.get(client.put(np.ma.masked_array([1, 2], [True, False])))
    assert masked.tolist() == [None, 2]
    assert client.get(client.put(np.array(["a", None], object))).tolist() == ["a", None]
    assert client.get(client.put([np.empty((0, 2)), np.zeros(2, "U0")]))[0].shape == (0, 2)


def test_a_reader_can_refuse_pickles(client, socket):
    wary = plasma.connect(socket, allow_pickle=False)
    assert wary.get([client.put(b""), client.put(b"bytes")]) == [b"", b"bytes"]
    for array in [np.ones(2), np.ones(2, bool), np.array(["text"]), np.zeros(1, "timedelta64[s]")]:
        np.testing.assert_array_equal(wary.get(client.put(array)), array)
    pickled = client.put([1])
    for refuse in [lambda: wary.get(pickled), lambda: client.get(pickled, allow_pickle=False)]:
        with pytest.raises(ValueError, match="allow_pickle"):
            refuse()
    assert wary.get(pickled, allow_pickle=True) == [1]


def test_a_value_that_cannot_be_pickled_stores_nothing(client):
    with pytest.raises(TypeError, match="pickle"):
        client.put([np.ones(3), threading.Lock()])
    assert not client.list()


def test_the_wrong_way_to_read_is_named(client):
    with pytest.raises(ValueError, match="raw bytes"):
        client.get(client.put_raw_buffer(b"abc"))
    with pytest.raises(ValueError, match="Python value"):
        client.get_arrays(client.put([1]))


anything = (
    st.none() | st.integers() | st.text(max_size=3) | st.lists(st.integers(-1, 99), max_size=2)
)


@given(
    description=st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["array", "scalar", "bytes", "pickle", "other"]),
            "sizes": st.just([16]) | anything,
            "dtype": st.sampled_from(["O", "i8", "U1", "i4,O"]) | anything,
            "shape": anything,
            "order": st.just("C") | anything,
        }
    )
)
def test_a_forged_description_gives_an_error_or_a_safe_view(client, description):
    metadata = _native.PYTHON_MAGIC + json.dumps(description).encode()
    object_id = client.put_raw_buffer(b"\1" * 80, metadata=metadata)
    try:
        got = np.asarray(client.get(object_id, allow_pickle=False))
    except ValueError:
        return
    assert not got.dtype.hasobject
    assert got.nbytes <= 16


SCALARS = [np.dtype(name).type(1) for name in NUMPY_DTYPES] + [np.str_("é"), np.bytes_(b"a\0b")]


@pytest.mark.parametrize("value", [*SCALARS, np.str_(""), ml_dtypes.bfloat16(1.5)], ids=repr)
def test_a_numpy_scalar_needs_no_pickle(client, value):
    got = client.get(client.put(value), allow_pickle=False)
    assert (type(got), got, ref_counts(client)) == (type(value), value, {0})


@pytest.mark.parametrize("value", [np.longlong(1), np.str_("a\0"), np.datetime64("2020-01-01")])
def test_other_numpy_scalars_come_back_as_their_pickles_do(client, value):
    got = client.get(client.put(value))
    want = pickle.loads(pickle.dumps(value))
    assert (type(got), got) == (type(want), want)


def test_a_scalar_that_an_earlier_release_pickled_still_opens(client):
    pickled = pickle.dumps(np.float32(2), 5)
    description = json.dumps({"kind": "pickle", "sizes": [len(pickled)]}).encode()
    data, metadata = _native.GUARD_HEADER + pickled, _native.PYTHON_MAGIC + description
    got = client.get(client.put_raw_buffer(data, metadata=metadata))
    assert (type(got), got) == (np.float32, 2)
