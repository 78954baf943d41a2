"""What the ops write and read, in each of TensorFlow's modes."""

import os

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import NUMPY_DTYPES, assert_same, ref_counts, run_python, sample

SMALL_DTYPES = [
    *("float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
    *("float4_e2m1fn", "int4", "uint4", "int2", "uint2"),
]

pytestmark = pytest.mark.usefixtures("default_store")


@pytest.mark.parametrize("device", ["/cpu", "/gpu"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "int16", "int32", "int64"])
def test_the_reference_case(ops, client, socket, dtype, device):
    data = (np.random.default_rng(0).standard_normal((3, 244, 244)) * 20).astype(dtype)
    ones = np.ones_like(data)
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    with tf.Graph().as_default(), tf.device(device), tf.compat.v1.Session(config=config) as session:
        fed_id = tf.compat.v1.placeholder(tf.string)
        write = ops.tensor_to_plasma([data, ones], fed_id, plasma_store_socket_name=socket)
        read = ops.plasma_to_tensor(fed_id, dtype=dtype, plasma_store_socket_name=socket)
        fetches = [read, tf.split(read, 2), read + 1]
        for _ in range(20):
            object_id = plasma.ObjectID.from_random()
            session.run(write, {fed_id: object_id.binary()})
            flat, (first, second), successor = session.run(fetches, {fed_id: object_id.binary()})
            assert_same(first, data.ravel())
            assert_same(second, ones.ravel())
            assert_same(successor, flat + 1)
            got = client.get(object_id)
            assert_same(got, flat)
            assert got.ctypes.data % 64 == 0
            del flat, first, second, successor, got
            assert ref_counts(client) == {0}


@pytest.mark.parametrize("name", [*NUMPY_DTYPES, "bfloat16", "string", *SMALL_DTYPES])
def test_every_dtype(ops, client, oid, name):
    dtype = tf.as_dtype(name)
    shapes = [(2, 3), (), (0, 4), (70,)]
    parts = [sample(dtype.as_numpy_dtype, shape) for shape in shapes]
    flat = np.concatenate([part.ravel() for part in parts])
    ops.tensor_to_plasma([tf.constant(part, dtype) for part in parts], oid.binary())

    assert_same(client.get(oid), flat)
    assert_same(ops.plasma_to_tensor(oid.binary(), dtype).numpy(), flat)
    for copy in [False, True]:
        tensors = ops.plasma_to_tensors(oid.binary(), [dtype] * len(parts), copy=copy)
        for tensor, part in zip(tensors, parts, strict=True):
            assert_same(np.asarray(tensor.numpy(), part.dtype), part)
    for part in parts:
        (tensor,) = ops.plasma_to_tensors(client.put(part).binary(), [dtype])
        assert_same(np.asarray(tensor.numpy(), part.dtype), part)
        assert ops.plasma_to_tensor(client.put(part).binary(), dtype).shape == [part.size]


def test_mixed_dtypes_with_a_constant_id_in_a_session(ops, session):
    parts = [sample("int8"), sample(object), sample("complex128"), sample("bool", (1,))]
    with tf.control_dependencies([ops.tensor_to_plasma(parts, b"m" * 20)]):
        read = ops.plasma_to_tensors(b"m" * 20, [tf.as_dtype(part.dtype) for part in parts])
    for got, want in zip(session.run(read), parts, strict=True):
        assert_same(got, want)


def test_program_order_holds_in_a_function(ops, client):
    @tf.function
    def relay(value, first, second):
        ops.tensor_to_plasma([value], first)
        ops.tensor_to_plasma([2 * ops.plasma_to_tensor(first, tf.int32, timeout_ms=0)], second)

    ids = [plasma.ObjectID.from_random() for _ in range(2)]
    relay(tf.constant([1, 2]), *(tf.constant(i.binary()) for i in ids))
    assert client.get(ids[1]).tolist() == [2, 4]


@pytest.mark.parametrize("parallel", [None, 4])
def test_in_a_dataset_map(ops, client, parallel):
    def double(object_id):
        (tensor,) = ops.plasma_to_tensors(object_id, [tf.int64], shapes=[[None, 2]], delete=True)
        ops.tensor_to_plasma([2 * tensor], tf.strings.regex_replace(object_id, "in", "ou"))
        return tensor

    ids = [
        client.put(np.full((3, 2), i), plasma.ObjectID(b"in%018d" % i)).binary() for i in range(20)
    ]
    dataset = tf.data.Dataset.from_tensor_slices(ids).map(double, num_parallel_calls=parallel)
    assert dataset.element_spec == tf.TensorSpec([None, 2], tf.int64)
    assert [int(tensor[0, 0]) for tensor in dataset] == list(range(20))
    assert sorted(client.get(i)[0] for i in client.list()) == list(range(0, 40, 2))


def test_a_saved_model_uses_the_store_of_the_process_that_loads_it(
    ops, client, tmp_path, monkeypatch
):
    module = tf.Module()
    module.scale = tf.Variable(3.0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)] * 2)
    def scale(source, target):
        ops.tensor_to_plasma([module.scale * ops.plasma_to_tensor(source, tf.float32)], target)

    module.run = scale
    tf.saved_model.save(module, str(tmp_path))
    monkeypatch.delenv("TFPLASMA_SOCKET")
    source = """
        import tensorflow as tf
        plasma.build_plasma_tensorflow_op()
        plasma.tf_plasma_op.tensor_to_plasma([[1.0, 2.0]], b"a" * 20)  # Starts the private store.
        model = tf.saved_model.load(sys.argv[1])
        model.run(b"a" * 20, b"b" * 20)
        print(plasma.connect().get(plasma.ObjectID(b"b" * 20)).tolist())
    """
    assert run_python(source, tmp_path) == "[3.0, 6.0]"
    assert not client.list()


def test_shape_functions(ops):
    with tf.Graph().as_default():
        assert ops.plasma_to_tensor(b"", tf.int8).shape.as_list() == [None]
        assert [t.shape.rank for t in ops.plasma_to_tensors(b"", [tf.int8, tf.bool])] == [None] * 2
        assert ops.plasma_to_tensors(b"", [tf.int8], shapes=[[2, None]])[0].shape.as_list() == [
            2,
            None,
        ]
        with pytest.raises(ValueError, match="rank 0"):
            ops.tensor_to_plasma([1], [b"", b""])
        with pytest.raises(ValueError, match="one shape for each dtype"):
            ops.plasma_to_tensors(b"", [tf.int8], shapes=[[], []])


def test_pin_copy_and_delete(ops, client, oid):
    ops.tensor_to_plasma([[1, 2]], oid.binary(), pin=True, plasma_manager_socket_name="")
    copied = ops.plasma_to_tensor(oid.binary(), tf.int32, copy=True)
    assert (client.list()[oid]["pinned"], ref_counts(client)) == (True, {0})
    shared = ops.plasma_to_tensor(oid.binary(), tf.int32, delete=True)
    assert client.list()[oid]["pending_delete"]
    assert shared.numpy().tolist() == copied.numpy().tolist() == [1, 2]
    del shared
    assert not client.list()


@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 12 << 30,
    reason="needs a machine with 12 GiB of memory",
)
@pytest.mark.parametrize("capacity", [9 << 30])
def test_a_tensor_over_4_gib(ops, client, oid):
    rows, columns = 4097, 1 << 20
    source = client.create_array(oid, (rows, columns), np.uint8)
    source[:, -1] = np.arange(rows) % 251
    client.seal(oid)
    (tensor,) = ops.plasma_to_tensors(oid.binary(), [tf.uint8])
    ops.tensor_to_plasma([tensor, tf.constant(77, tf.uint8)], b"b" * 20)
    flat = ops.plasma_to_tensor(b"b" * 20, tf.uint8)
    assert flat.shape == [rows * columns + 1]
    assert flat[-2:].numpy().tolist() == [4096 % 251, 77]
    assert_same(client.get_arrays(plasma.ObjectID(b"b" * 20))[0][:, -1], source[:, -1])
