"""Each intrinsic and each kind of value gives the stock worker's result."""

from collections import OrderedDict

import grpc
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_federated as tff

INT, INTS = np.int32, tff.SequenceType(np.int32)
in_tensorflow = tff.tensorflow.computation


def at_clients(member):
    return tff.FederatedType(member, tff.CLIENTS)


def at_server(member):
    return tff.FederatedType(member, tff.SERVER)


seven = in_tensorflow(lambda: tf.constant(7))
add_one = in_tensorflow(lambda x: x + 1, INT)
add = in_tensorflow(lambda x, y: x + y, INT, INT)
append_digit = in_tensorflow(lambda x, y: 10 * x + y, INT, INT)
TABLE = tff.TensorType(INT, [4, 2])
row = in_tensorflow(lambda table, key: table[key], TABLE, INT)
select_types = [at_clients(tff.TensorType(INT, [3])), at_server(INT), at_server(TABLE)]
select_arguments = [
    [np.int32([3, 0, 3]), np.int32([1, 2, 0])],
    3,
    np.arange(8, dtype=INT).reshape(4, 2),
]

# The body, its parameters, the arguments, and the result.
INTRINSICS = {
    "federated_value_at_server": (lambda x: tff.federated_value(x, tff.SERVER), [INT], [5], 5),
    "federated_value_at_clients": (
        lambda x, _: tff.federated_value(x, tff.CLIENTS),
        [INT, at_clients(INT)],
        [5, [0, 0]],
        5,
    ),
    "federated_eval_at_server": (lambda: tff.federated_eval(seven, tff.SERVER), [], [], 7),
    "federated_eval_at_clients": (
        lambda _: tff.federated_eval(seven, tff.CLIENTS),
        [at_clients(INT)],
        [[0, 0]],
        [7, 7],
    ),
    "federated_broadcast": (
        lambda x, _: tff.federated_broadcast(x),
        [at_server(INT), at_clients(INT)],
        [5, [0, 0]],
        5,
    ),
    "federated_map": (lambda x: tff.federated_map(add_one, x), [at_clients(INT)], [[1, 2]], [2, 3]),
    "federated_map_all_equal": (
        lambda x, _: tff.federated_broadcast(x)[1],
        [at_server((INT, INT)), at_clients(INT)],
        [(4, 5), [0, 0]],
        5,
    ),
    "federated_apply": (lambda x: tff.federated_map(add_one, x), [at_server(INT)], [1], 2),
    "federated_zip_at_clients": (
        lambda x, y: tff.federated_zip(OrderedDict(b=x, a=(y, x))),
        [at_clients(INT)] * 2,
        [[1, 2], [3, 4]],
        [{"b": 1, "a": (3, 1)}, {"b": 2, "a": (4, 2)}],
    ),
    "federated_zip_at_server": (
        lambda x, y: tff.federated_zip((x, y)),
        [at_server(INT)] * 2,
        [1, 2],
        (1, 2),
    ),
    "federated_aggregate": (
        lambda x: tff.federated_aggregate(x, 9, append_digit, add, add_one),
        [at_clients(INT)],
        [[1, 2, 3]],
        9124,
    ),
    "federated_select": (
        lambda keys, most, table: tff.federated_select(keys, most, table, row),
        select_types,
        select_arguments,
        [[[6, 7], [0, 1], [6, 7]], [[2, 3], [4, 5], [0, 1]]],
    ),
    "sequence_reduce": (lambda s: tff.sequence_reduce(s, 9, append_digit), [INTS], [[1, 2]], 912),
    "sequence_map": (
        lambda s: tff.sequence_reduce(tff.sequence_map(add_one, s), 9, append_digit),
        [INTS],
        [[1, 2]],
        923,
    ),
}


@pytest.mark.parametrize("uri", INTRINSICS)
def test_intrinsic(agree, uri):
    body, parameters, arguments, want = INTRINSICS[uri]
    computation = tff.federated_computation(body, *parameters)
    compiled = tff.backends.native.desugar_and_transform_to_native(computation)
    assert f'uri: "{uri}"' in str(tff.framework.serialize_computation(compiled))
    np.testing.assert_equal(agree(computation, *arguments), want)


def test_what_the_client_compiles_to_aggregates(agree):
    @tff.federated_computation(at_clients(np.float32))
    def statistics(x):
        folds = tff.federated_sum, tff.federated_mean, tff.federated_min, tff.federated_max
        return [*(fold(x) for fold in folds), tff.federated_mean(x, x)]

    assert agree(statistics, [1.0, 3.0]) == [4, 2, 1, 3, 2.5]


def test_every_dtype_at_every_rank(agree):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    arrays = [np.array([[1, 0, -100]]).astype(d) for d in [*names.split(), ml_dtypes.bfloat16]]
    arrays += [np.array([[1 - 2j, 3j]], dtype) for dtype in (np.complex64, np.complex128)]
    values = [form for array in arrays for form in (array, array[0, -1], array[:0])]
    types = [tff.TensorType(value.dtype.type, value.shape) for value in values]
    values += [b"a\xff", np.array([b"", b"bc"])]
    types += [np.str_, tff.TensorType(np.str_, [2])]
    identity = in_tensorflow(lambda x: tf.nest.map_structure(tf.identity, x), types)
    np.testing.assert_equal(agree(identity, values), values)


def test_literals(agree):
    constants = [np.int8(-3), np.float32([[1, 2], [3, 4]]), np.int64([-1, 2**40]), np.bool_(True)]
    computation = tff.federated_computation(lambda: tff.federated_value(constants, tff.SERVER))
    np.testing.assert_equal(agree(computation), constants)


def test_datasets_with_unsorted_names_go_both_ways(agree, capfd):
    element = OrderedDict(y=np.int64, x=np.str_)
    dataset = tf.data.Dataset.from_tensor_slices(OrderedDict(y=np.int64([1, 2]), x=["a", "b"]))

    @in_tensorflow(tff.SequenceType(element))
    def double(d):
        return d.map(lambda e: OrderedDict(y=2 * e["y"], x=e["x"] + "!")).repeat(2).batch(3)

    first, second = agree(double, dataset)
    np.testing.assert_equal(first, {"y": [2, 4, 2], "x": [b"a!", b"b!", b"a!"]})
    np.testing.assert_equal(second, {"y": [4], "x": [b"b!"]})
    assert "unknown attribute" not in capfd.readouterr().err.lower()


def test_a_vocabulary_outlives_its_call(agree):
    @in_tensorflow(tff.SequenceType(np.str_))
    def look_up(words):
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([0, 1]))
        return words.map(tf.lookup.StaticHashTable(entries, -1).lookup)

    assert agree(look_up, tf.data.Dataset.from_tensor_slices(["b", "z", "a"])) == [1, -1, 0]


def test_large_nested_reductions_keep_the_order_of_their_effects(agree):
    def scramble(x):
        for i in range(40):
            x = (x * 3 + i) % 1009
        return x

    @in_tensorflow(INTS, INT)
    def fold(dataset, start):
        last = tf.Variable(start)

        def inner(state, x):
            return state + last.assign(scramble(last + x))

        def outer(state, x):
            total, text = state
            return dataset.reduce(total, inner), text + tf.strings.as_string(last.assign_add(x))

        return tf.function(lambda: (dataset.reduce((0, ""), outer), last.read_value()))()

    results = [agree(fold, [1, 2, 3], start) for start in (0, 5, 0)]
    assert results[0] == results[2] != results[1]


def test_ragged_and_sparse_arguments(agree):
    ragged = OrderedDict(
        flat_values=np.int32([1, 2, 3]), nested_row_splits=(np.int64([0, 2, 2, 3]),)
    )
    sparse = OrderedDict(
        indices=np.int64([[0, 1], [1, 0]]), values=np.int32([5, 6]), dense_shape=np.int64([2, 2])
    )
    types = tf.nest.map_structure(lambda x: tff.TensorType(x.dtype.type, x.shape), [ragged, sparse])

    @in_tensorflow(*types)
    def dense(r, s):
        rows = tf.RaggedTensor.from_nested_row_splits(**r)
        return rows.to_tensor(), tf.sparse.to_dense(tf.SparseTensor(**s))

    want = [[1, 2], [0, 0], [3, 0]], [[0, 5], [6, 0]]
    np.testing.assert_equal(agree(dense, ragged, sparse), want)


def test_a_lambda_keeps_what_it_captures(ours):
    @tff.federated_computation(INT, at_clients(INT))
    def add_to_each(x, values):
        return tff.federated_map(tff.federated_computation(lambda y: add(x, y), INT), values)

    assert ours.run(add_to_each, 10, [1, 2]) == [11, 12]


def test_sequences_that_the_stock_worker_refuses(ours):
    count = in_tensorflow(lambda: tf.data.Dataset.range(4, output_type=tf.int32))
    total = tff.federated_computation(lambda: tff.sequence_reduce(count(), 0, add))
    assert ours.run(total) == 6
    mapped = tff.federated_computation(lambda: tff.sequence_map(add_one, count()))
    assert list(ours.run(mapped).as_numpy_iterator()) == [1, 2, 3, 4]


def test_selected_structs_keep_their_fields_apart(ours):
    pair = in_tensorflow(lambda table, key: OrderedDict(z=table[key][0], a=key), TABLE, INT)
    select = tff.federated_computation(
        lambda k, m, t: tff.federated_select(k, m, t, pair), *select_types
    )
    _, second = ours.run(select, *select_arguments)
    assert [(e["z"], e["a"]) for e in second.as_numpy_iterator()] == [(2, 1), (4, 2), (0, 0)]


def test_a_failing_graph_has_the_stock_code(ours, stock):
    failing = in_tensorflow(lambda x: tf.debugging.check_numerics(x / x, "our words"), np.float32)
    for worker in (ours, stock):
        with pytest.raises(grpc.RpcError, match="our words") as caught:
            worker.run(failing, 0.0)
        assert caught.value.code() == grpc.StatusCode.INTERNAL
        assert worker.run(failing, 2.0) == 1
