"""Nested, ragged and sparse elements cross between NumPy and TensorFlow as they are."""

import collections
import pickle

import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

from helpers import assert_one_copy, run_python
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")
Point = collections.namedtuple("Point", ["y", "x"])


def elements():
    dense = tf.constant([[1, 2]], tf.uint8)
    ragged = tf.ragged.constant([[[1.5], []], [[2, 3]]], row_splits_dtype=tf.int32)
    words = tf.ragged.constant([["a", "b"], []])
    uniform = tf.RaggedTensor.from_uniform_row_length(words, 2)
    vectors = tf.RaggedTensor.from_row_lengths(tf.ones([3, 4], tf.float16), [1, 2])
    sparse = tf.SparseTensor([[0, 1], [2, 0]], tf.constant([5, 6], tf.int16), [3, 4])
    return {
        "tuples": ((dense, tf.ones(2)), tf.constant("text")),
        "dicts": ({"a b": dense, "a": {"ids": tf.ones(1)}}, Point(dense, tf.ones(3))),
        "long tuple": (tuple(tf.constant(n) for n in range(12)), dense),
        "lone ragged": ragged,
        "ragged": {"words": words, "uniform": uniform, "vectors": vectors},
        "sparse": (sparse, dense),
    }


def assert_equal(got, want):
    tf.nest.assert_same_structure(got, want)
    for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        assert isinstance(a, type(b)) or isinstance(b, tf.Tensor)
        assert list(a.shape) == list(b.shape)
    leaves = [tf.nest.flatten(element, expand_composites=True) for element in (got, want)]
    for a, b in zip(*leaves, strict=True):
        assert tf.as_dtype(a.dtype) == b.dtype
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("writer", ["NumPy", "eager", "function"])
@pytest.mark.parametrize("name", list(elements()))
def test_every_reader_gets_the_element_as_it_was_put(client, name, writer):
    element, numpy_area = elements()[name], client.staging_area("a")
    if writer == "NumPy":
        put = numpy_area.put
    else:
        specs = tf.nest.map_structure(tf.type_spec_from_value, element)
        put = StagingArea(specs, shared_name="a").put
    for _ in range(5):
        tf.function(lambda: (put(element), None)[1])() if writer == "function" else put(element)
    area = StagingArea(shared_name="a")
    assert_equal(area.peek(0), element)
    assert_equal(numpy_area.get(), element)
    assert_equal(next(iter(numpy_area)), element)
    assert_equal(area.get(), element)
    assert_equal(tf.function(area.get)(), element)
    assert_equal(next(iter(area.dataset())), element)


def test_a_datasets_spec_has_the_kinds_and_the_ranks(client):
    client.staging_area("a").put((elements()["ragged"], elements()["sparse"][0]))
    ragged, sparse = StagingArea(shared_name="a").dataset().element_spec
    assert ragged["vectors"] == tf.RaggedTensorSpec([None, None, 4], tf.float16, 1)
    assert ragged["uniform"] == tf.RaggedTensorSpec([None, 2, None], tf.string, 2)
    assert sparse == tf.SparseTensorSpec([None, None], tf.int16)


@pytest.mark.parametrize("cls", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_scipys_matrices_arrive_as_such_or_as_sparse_tensors(client, cls):
    area, dense = client.staging_area("a"), np.float32([[0, 1], [2, 0], [0, 3]])
    area.put([cls(dense), 1])
    matrix, _ = area.peek(0)
    assert (type(matrix), matrix.dtype) == (cls, np.float32)
    np.testing.assert_array_equal(matrix.toarray(), dense)
    np.testing.assert_array_equal(tf.sparse.to_dense(StagingArea(shared_name="a").get()[0]), dense)


def test_a_ragged_element_stays_if_its_reader_lacks_tensorflow(client):
    client.staging_area("a").put(elements()["lone ragged"])
    source = """
        sys.modules["tensorflow"] = None
        try:
            plasma.connect().staging_area("a").get()
        except ImportError as error:
            print(error)
    """
    assert "tensorflow" in run_python(source)
    assert client.staging_area("a").size() == 1


def test_a_nested_element_is_read_in_place_and_trains_a_model(client):
    writer, x = client.staging_area("a"), np.ones((4, 3000), np.float32)
    writer.put(((x, np.ones((4, 1), np.int64)), np.zeros(4, np.uint8)))
    area = StagingArea(shared_name="a")
    peeked = area.peek(0)[0][0]
    element = next(iter(area.dataset()))
    assert_one_copy(peeked, element[0][0])
    area.put(element)
    area.close()
    inputs = keras.Input([3000]), keras.Input([1], dtype="int64")
    model = keras.Model(
        inputs, keras.layers.Dense(1)(inputs[0]) * keras.ops.cast(inputs[1], "float32")
    )
    model.compile("sgd", "mse")
    model.fit(area.dataset(), verbose=0, shuffle=False)
    assert model.optimizer.iterations == 1


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"ids": x}, lambda x: ({"ids": x}, 1)])
def test_a_longer_batch_stays_and_the_error_says_what_to_declare(client, wrap):
    writer = client.staging_area("a")
    writer.put(wrap(np.zeros((2, 5), np.int32)))
    dataset = StagingArea(shared_name="a").dataset()
    writer.put(wrap(np.zeros((2, 9), np.int32)))
    writer.close()
    with pytest.raises(tf.errors.InvalidArgumentError, match="declare shapes=") as raised:
        list(dataset)
    shapes = eval(raised.value.message.partition("shapes=")[2].partition("\n")[0].split(" [Op")[0])
    (longer,) = StagingArea(shared_name="a", shapes=shapes).dataset()
    assert tf.nest.flatten(longer)[0].shape == (2, 9)


def test_an_element_that_is_no_scalar_after_all_stays(client):
    area = StagingArea([tf.int64], [[]], shared_name="a")
    client.staging_area("a").put([[1, 2]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="shapes="):
        next(iter(area.dataset()))
    assert area.size() == 1


def test_tensorflows_classes_refuse_a_mask_and_other_nesting():
    masked = np.ma.masked_array([1.0], [True])
    with pytest.raises(TypeError, match="mask"):
        StagingArea([tf.float64]).put([masked])
    with pytest.raises(TypeError, match="mask"):
        Barrier(tf.float64).insert_many(0, ["a"], masked)
    with pytest.raises(ValueError, match="do not match names"):
        StagingArea(((tf.int32, tf.int32), tf.int32)).put((1, (2, 3)))


def test_shared_queues_can_be_pickled(tmp_path):
    area = StagingArea(({"x": tf.int32}, tf.int8), shared_name="a", producers=1)
    barrier = Barrier([tf.int32], shared_name="b")
    source = """
        import pickle
        producer, barrier = pickle.load(open(sys.argv[1], "rb"))
        producer.put(({"x": 1}, 2))
        barrier.insert_many(0, ["key"], [3])
    """
    with area.producer() as producer:
        (tmp_path / "queues").write_bytes(pickle.dumps((producer, barrier)))
        run_python(source, tmp_path / "queues")
    assert list(area.dataset()) == [({"x": 1}, 2)]
    assert barrier.take_many(1, timeout=0).values == [3]
    with pytest.raises(TypeError, match="shared_name"):
        pickle.dumps(StagingArea([tf.int32]))
