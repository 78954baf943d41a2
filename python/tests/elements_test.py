"""An element comes out of a staging area as it went in, or is refused by name."""

import collections
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfplasma as plasma
from helpers import assert_same, run_python, sample
from tfplasma import _elements, _paths, _protocol

A, B, Y = np.ones(2, np.float32), np.ones(2, np.int64), np.zeros(2, np.uint8)


class Pair(NamedTuple):
    second: object  # The fields are not in alphabetical order.
    first: object


def assert_same_nesting(got, want):
    assert type(got) is type(want)
    if isinstance(want, np.ndarray):
        assert_same(got, want)
    elif isinstance(want, dict):
        assert got.keys() == want.keys()
        for key in want:
            assert_same_nesting(got[key], want[key])
    else:
        for pair in zip(got, want, strict=True):
            assert_same_nesting(*pair)


arrays = st.builds(
    sample, st.sampled_from(["uint8", "float32", "bool", object]), st.sampled_from([(), (2, 3)])
)
keys = st.text(max_size=4) | st.sampled_from(["$[0]", '"]', "a.b", "$<a:b#0>.c", "\\"])


def containers(items):
    return (
        st.lists(items, min_size=1, max_size=12).map(tuple)
        | st.dictionaries(keys, items, min_size=1, max_size=3)
        | st.builds(Pair, items, items)
    )


@settings(max_examples=200)
@given(
    containers(st.recursive(arrays | st.sampled_from([{}, (), [A, B]]), containers, max_leaves=12))
)
def test_any_nesting_comes_back(client, other, element):
    area = client.staging_area("a")
    area.put(element)
    is_flat_tuple = type(element) is tuple and all(type(item) is np.ndarray for item in element)
    want = list(element) if is_flat_tuple else element
    assert_same_nesting(other.staging_area("a").peek(0), want)
    assert_same_nesting(next(iter(area)), want)
    area.delete()


pieces = st.sampled_from(["$", "[0]", "[1]", '["a"]', '["', "\\", "<m:T#0>.x", "<ragged#1>.y", "]"])


@given(st.lists(st.lists(pieces, max_size=5).map("".join) | st.text(), max_size=4, unique=True))
def test_any_names_give_a_nesting_of_all_the_leaves_or_a_flat_dict(names):
    def leaves(tree):
        return [tree] if isinstance(tree, int) else [n for item in tree.items for n in leaves(item)]

    tree = _paths.parse(tuple(name.encode() for name in names))
    assert tree is None or sorted(leaves(tree)) == list(range(len(names)))


def test_inputs_and_a_label_keep_their_dtypes_and_a_list_converts(client):
    area = client.staging_area("a")
    area.put([(A, B), {"text": {"ids": [[1, 2], [3, 4]]}}, Y])
    ids = np.array([[1, 2], [3, 4]])
    assert_same_nesting(area.get(), ((A, B), {"text": {"ids": ids}}, Y))
    assert _elements.flatten(((A, B), {"id": Y}))[0] == (b"$[0][0]", b"$[0][1]", b'$[1]["id"]')


def test_a_list_of_unlike_arrays_stays_a_list(client):
    weights = {"layers": [np.ones((2, 3)), np.ones(3)], "info": {}, "more": [{"x": A}, [A, B]]}
    area = client.staging_area("a")
    area.put(weights)
    assert_same_nesting(area.get(), weights)
    # One array could hold these, but the area's elements have a list there.
    weights["layers"] = [np.ones(3), np.ones(3)]
    area.put(weights)
    assert_same_nesting(area.get(), weights)
    client.publish("w", {"layers": [A, B], "info": {}})
    assert_same_nesting(client.latest("w")[1], {"layers": [A, B], "info": {}})


def test_an_empty_container_is_declared_and_filled_in_place(client):
    area = client.staging_area("a", {"x": np.float32, "info": {}}, {"x": [2], "info": {}})
    with area.reserve({"x": ((2,), np.float32), "info": {}}) as element:
        element["x"][:] = 1
    assert_same_nesting(area.get(), {"x": A, "info": {}})


def test_a_nested_element_is_declared_and_filled_in_place(client):
    dtypes, shapes = ({"x": np.float32}, np.uint8), ({"x": [None, 2]}, [])
    area = client.staging_area("a", dtypes, shapes)
    area.put(({"x": [[1, 2]]}, 3))
    with area.reserve(({"x": ((1, 2), np.float32)}, ((), np.uint8))) as (features, label):
        features["x"][:], label[...] = [1, 2], 3
    for _ in range(2):
        assert_same_nesting(area.get(), ({"x": np.float32([[1, 2]])}, np.array(3, np.uint8)))
    for element, phrase in [(({"y": A}, 3), "do not match"), (({"x": A}, 3), "incompatible")]:
        with pytest.raises(ValueError, match=phrase):
            area.put(element)


def test_a_namedtuple_reaches_a_process_that_lacks_its_class(client, socket):
    client.staging_area("a").put(Pair(A, Pair(B, Y)))
    source = "e = plasma.connect(sys.argv[1]).staging_area('a').get(); print(e.first.second.dtype)"
    assert run_python(source, socket) == "int64"


@pytest.mark.parametrize("declared_first", [True, False])
def test_a_flat_area_takes_a_namedtuple_as_a_list(client, other, declared_first):
    if not declared_first:
        client.staging_area("a").put(Pair(A, B))
    reader = other.staging_area("a", [A.dtype, B.dtype])
    client.staging_area("a").put(Pair(A, B))
    assert_same_nesting(reader.get(), [A, B])


def test_a_flat_area_stacks_a_tuple_only_if_that_changes_no_dtype(client):
    area = client.staging_area("a", [np.float32, np.int8])
    area.put([(A, A), (1, 2)])
    assert_same_nesting(area.get(), [np.stack([A, A]), np.int8([1, 2])])
    with pytest.raises(TypeError, match="component 0: a tuple of float32 and int64"):
        area.put([(A, B), (1, 2)])


def nested(depth):
    return {"a": nested(depth - 1)} if depth else A


MASKED = np.ma.masked_array([1.0, -999.0], [False, True])
REFUSED = [
    ([MASKED], "component 0: a masked array"),
    ({"x": {"y": [MASKED, MASKED]}}, r'\$\["x"\]\["y"\]: a masked array'),
    ((A, (B, None)), r"\$\[1\]\[1\]: a NoneType"),
    ({}, "at least one tensor"),
    ({"x": {1: A}}, "must be strings, unlike 1"),
    ((A, {1, 2}), "component 1: .* not set"),
    (nested(65), "at most 64 levels"),
    (({"x" * 5000: A},), "at most 4096 bytes"),
]


@pytest.mark.parametrize(("element", "phrase"), REFUSED)
def test_what_cannot_be_kept_is_refused_by_name_and_declares_nothing(client, element, phrase):
    area = client.staging_area("a")
    with pytest.raises((TypeError, ValueError), match=phrase):
        area.put(element)
    area.put(nested(64))
    assert_same_nesting(area.get(), nested(64))


def test_a_barrier_and_put_arrays_refuse_what_they_would_change(client):
    barrier = client.barrier("b", [np.float64], [[]])
    for values, phrase in [(MASKED, "mask"), ((A, B), "tuple of"), ({"x": A}, "a dict")]:
        with pytest.raises(TypeError, match=phrase):
            barrier.insert_many(0, ["a", "b"], values)
    with pytest.raises(TypeError, match="mask"):
        client.put_arrays([MASKED])
    with pytest.raises(ValueError, match="do not nest"):
        client.barrier("c", [(np.int8, np.int8)])


def test_a_put_that_fails_declares_nothing(client):
    area = client.staging_area("a", memory_limit=100)
    with pytest.raises(plasma.PlasmaStoreFull):
        area.put([np.zeros(1000, np.float64)])
    with pytest.raises(KeyError), area.reserve([((2,), np.int8)]):
        raise KeyError
    area.put(collections.OrderedDict(x=B))
    assert_same_nesting(client.staging_area("a").get(), {"x": B})


@pytest.mark.parametrize("read", ["get", "iterate", "take_many"])
def test_a_take_that_cannot_be_converted_leaves_its_element(client, socket, read):
    bfloat16 = 14
    if read == "take_many":
        queue, to, shape = client.barrier("q"), _protocol.encode_to_barrier(keys=[b"key"]), []
    else:
        queue, to, shape = client.staging_area("q"), _protocol.encode_to_area(), None
    spec, tensor = queue._encode([(b"", bfloat16, shape)]), (bfloat16, (1,), b"\x80\x3f")
    sys.modules["tfplasma._native"].queue_write(queue._client, spec, to, [tensor], -1)
    source = """
        sys.modules["ml_dtypes"] = None
        client = plasma.connect(sys.argv[1])
        try:
            if sys.argv[2] == "take_many":
                client.barrier("q").take_many(1)
            area = client.staging_area("q")
            area.get() if sys.argv[2] == "get" else list(area)
        except TypeError as error:
            print(error)
    """
    assert "ml_dtypes" in run_python(source, socket, read)
    assert (queue.ready_size() if read == "take_many" else queue.size()) == 1
