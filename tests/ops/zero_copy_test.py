"""Reads copy nothing, and no graph changes the stored object."""

import ctypes

import numpy as np
import pytest
import tensorflow as tf

from helpers import (
    assert_same,
    churn,
    eventually,
    place_in_store,
    python_process,
    ref_counts,
)
from tfplasma.tensorflow import StagingArea

ORIGINAL = np.arange(16 * 1024, dtype=np.float32)


def rows(tensor):
    return tf.reshape(tensor, [16, -1])


HAZARDS = {
    "elementwise": lambda t: tf.nn.relu(-t + 1),
    "strided slice": lambda t: rows(t)[1:3] + 1,
    "slice": lambda t: tf.slice(t, [1024], [2048]) * 2,
    "slice of a slice": lambda t: tf.sqrt(rows(t)[1:9][2:4]),
    "split": lambda t: tf.split(t, 2)[1] + 1,
    "split by sizes": lambda t: tf.split(t, [1024, -1])[1] + 1,
    "unstack": lambda t: tf.unstack(rows(t))[3] + 1,
    "bitcast": lambda t: tf.bitcast(rows(t)[2:], tf.int32) + 1,
    "scatter": lambda t: tf.tensor_scatter_nd_update(t[1024:], [[0]], [-1.0]),
    "xla": tf.function(lambda t: rows(t)[1:3] + 1, jit_compile=True),
    "xla of a slice": lambda t: tf.function(lambda s: s + 1, jit_compile=True)(rows(t)[1:3]),
}


@pytest.fixture
def read(ops, client, socket, oid):
    client.put(ORIGINAL, oid)
    yield lambda **options: ops.plasma_to_tensor(oid.binary(), tf.float32, socket, **options)
    assert_same(client.get(oid), ORIGINAL)


def test_tensors_lie_in_the_store(ops, client, socket, read):
    mixed = client.put_arrays([np.ones(3, np.int8), np.ones(5000)]).binary()
    for tensor in [
        read(),
        tf.function(read)(),
        *ops.plasma_to_tensors(mixed, [tf.int8, tf.float64], socket),
    ]:
        assert place_in_store(tensor) is not None
    assert place_in_store(read(copy=True)) is None


@pytest.mark.parametrize("mode", ["eager", "function", "session", "dataset"])
@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_kernel_writes_in_place(client, read, hazard, mode):
    def compute():
        return HAZARDS[hazard](read())

    if mode == "session":
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            got = session.run(compute())
    elif mode == "dataset":
        got = tf.data.Dataset.range(1).map(lambda _: compute()).get_single_element().numpy()
    else:
        got = (compute if mode == "eager" else tf.function(compute))().numpy()
    assert_same(got, HAZARDS[hazard](tf.constant(ORIGINAL)).numpy())
    assert ref_counts(client) == {0}


@pytest.mark.parametrize("sliced", [False, True])
@pytest.mark.parametrize(
    "update",
    [
        lambda v: v.assign_add(tf.ones_like(v)),
        lambda v: v.scatter_add(tf.IndexedSlices(tf.ones(v.shape), tf.range(v.shape[0]))),
        lambda v: v[:].assign(v + 1),
        lambda v: tf.raw_ops.ResourceApplyGradientDescent(
            var=v.handle, alpha=-1.0, delta=tf.ones_like(v)
        ),
        lambda v: tf.function(lambda: v.assign_add(tf.ones_like(v)), jit_compile=True)(),
    ],
)
def test_a_variable_copies_before_it_changes(read, update, sliced):
    start = 1024 if sliced else 0
    variable = tf.Variable(read()[start:] if sliced else read())
    update(variable)
    assert_same(variable.numpy(), ORIGINAL[start:] + 1)


def test_a_reference_variable_copies_before_it_changes(read, session):
    variable = tf.compat.v1.Variable(tf.reshape(read()[1024:2048], [1024]), use_resource=False)
    session.run(variable.initializer)
    assert_same(session.run(variable.assign_add(tf.ones(1024))), ORIGINAL[1024:2048] + 1)


def test_kernels_that_always_write_in_place_change_only_their_view(client, ops, socket, read):
    client.staging_area("peeked").put([ORIGINAL])
    area = StagingArea([tf.float32], shared_name="peeked", store=socket)
    for reader in (read, lambda: area.peek(0)[0]):
        assert tf.raw_ops.InplaceAdd(x=reader(), i=[0], v=[5.0])[0] == 5
        assert reader()[0] == 0

    def new_table():
        return tf.lookup.experimental.DenseHashTable(
            tf.int64, tf.int64, -1, -2, -3, initial_num_buckets=1 << 14
        )

    saved, table = new_table(), new_table()
    saved.insert(np.int64([1]), np.int64([10]))
    arrays = [part.numpy() for part in saved.export()]
    stored = client.put_arrays(arrays)
    keys, values = ops.plasma_to_tensors(stored.binary(), [tf.int64] * 2, socket)
    tf.raw_ops.LookupTableImportV2(table_handle=table.resource_handle, keys=keys, values=values)
    table.insert(np.int64([2]), np.int64([20]))
    assert list(table.lookup(np.int64([1, 2]))) == [10, 20]
    assert all(map(np.array_equal, client.get_arrays(stored), arrays))


def test_a_numpy_function_may_overwrite_an_element_that_groups_share(client, socket):
    def halve(x):
        x /= 2
        return x

    area = client.staging_area("a", groups=["a", "b"])
    area.put([ORIGINAL])
    data = StagingArea(shared_name="a", store=socket).group("a").dataset()
    halved = data.map(lambda x: tf.numpy_function(halve, [x], tf.float32))
    assert_same(next(iter(halved)).numpy(), ORIGINAL / 2)
    assert_same(area.group("b").get()[0], ORIGINAL)


def test_a_slice_holds_the_object_until_it_dies(client, read):
    part = rows(read())[1:3]
    churn(client)
    assert_same(part.numpy().ravel(), ORIGINAL[1024:3072])
    assert ref_counts(client) == {0, 1}
    del part
    assert ref_counts(client) == {0}


def test_a_dead_slice_is_released_with_no_further_call(client, socket, oid):
    client.put(ORIGINAL, oid)
    source = """
        plasma.build_plasma_tensorflow_op()
        object_id = bytes.fromhex(sys.argv[2])
        part = plasma.tf_plasma_op.plasma_to_tensor(object_id, "float32", sys.argv[1])[1024:2048]
        input("sliced\\n")
        del part
        input()
    """
    with python_process(source, socket, oid.binary().hex()) as process:
        process.stdout.readline()
        assert ref_counts(client) == {1}
        print(file=process.stdin, flush=True)
        eventually(lambda: ref_counts(client) == {0})
        assert process.poll() is None


def doubled_slices(arrays, width=1024):
    """Returns a dataset whose kernel may write over a part of each array that `arrays` gives."""
    data = tf.data.Dataset.from_generator(arrays, output_signature=tf.TensorSpec([64, width]))
    return data.map(lambda x: x[:16] * 2)


def test_tensorflow_may_overwrite_its_slice_of_a_sealed_draft(client, oid):
    draft = client.create_array(oid, (64, 1024), np.float32)
    draft[:] = 1
    client.seal(oid)
    assert float(next(iter(doubled_slices(lambda: [draft])))[0, 0]) == 2
    assert (client.get(oid) == 1).all()


@pytest.mark.parametrize("width", [16, 1024, 100_000])
def test_tensorflow_may_overwrite_its_slice_of_a_view(client, oid, width):
    client.put(np.ones((64, width), np.float32), oid)
    kept = client.get(oid)
    data = doubled_slices(lambda: (client.get(oid) for _ in range(5)), width)
    for _ in range(2):  # Views in the second pass reuse the addresses of the first.
        assert [float(x[0, 0]) for x in data.prefetch(3)] == [2] * 5
        assert (kept == 1).all()
        kept = np.ones(1)
    assert (client.get(oid) == 1).all()


def test_a_guarded_view_is_no_copy_and_shows_nothing_of_an_earlier_one(client):
    for number in range(20):
        object_id = client.put(np.full(100_000 + number, number, np.uint8))
        view = client.get(object_id)
        assert (view == number).all()
        assert place_in_store(view) is not None
        ctypes.memset(view.ctypes.data, 99, view.nbytes)
        assert (client.get(object_id) == number).all()
        client.delete([object_id])
        del view


def test_tensorflow_may_overwrite_its_slice_of_a_peeked_element(client):
    area = client.staging_area("a")
    area.put([np.ones((64, 1024), np.float32)])
    assert float(next(iter(doubled_slices(lambda: area.peek(0))))[0, 0]) == 2
    assert (area.get()[0] == 1).all()


def test_kept_slices_do_not_hold_up_the_release_of_a_new_one(client, socket, ops, read):
    kept = [read()[1024:2048] for _ in range(2000)]
    other_id = client.put(ORIGINAL)
    part = ops.plasma_to_tensor(other_id.binary(), tf.float32, socket)[1024:2048]
    client.delete([other_id])
    del part
    assert not client.contains(other_id)
    del kept
    eventually(lambda: ref_counts(client) == {0})
