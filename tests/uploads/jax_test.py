"""JAX's arrays arrive on GPUs, whole and right."""

import jax
import ml_dtypes
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from steps import assert_batches, batch, batches

from helpers import NUMPY_DTYPES, sample
from tfplasma import Loader

GPUS = jax.devices("gpu")
MESH = Mesh(GPUS, ["data"])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("device", [None, GPUS[-1]])
def test_every_batch_arrives_though_the_store_is_reused(device, workers, default_store):
    with Loader(batches(120), workers=workers) as loader:
        got = list(loader.jax(device))
    expected = jax.device_put(np.ones(1), device)
    assert {(x.device, x.committed) for x, _ in got} == {(expected.device, expected.committed)}
    assert_batches(got, range(120))


def test_every_dtype_and_shape_is_as_jax_gives_it():
    dtypes = [*NUMPY_DTYPES, ml_dtypes.bfloat16]
    arrays = [sample(dtype, shape) for dtype in dtypes for shape in [(), (0, 3), (7, 3)]]
    with Loader([(tuple(arrays), "text")] * 3, workers=1) as loader:
        for got, text in loader.jax():
            assert text == "text"
            for there, array in zip(got, arrays, strict=True):
                expected = np.asarray(jax.device_put(array))
                np.testing.assert_array_equal(np.asarray(there), expected, strict=True)


@pytest.mark.parametrize("spec", [P("data"), P(None, "data"), P()])
def test_a_sharding_puts_each_slice_on_its_device(spec):
    sharding, arrays = NamedSharding(MESH, spec), [batch(i, 840)[0][:, :840] for i in range(4)]
    with Loader(arrays, workers=1) as loader, jax.set_mesh(MESH):
        for got, array in zip(loader.jax(sharding), arrays, strict=True):
            assert (got.sharding, got.shape) == (sharding, array.shape)
            assert {shard.device for shard in got.addressable_shards} == set(GPUS)
            for shard in got.addressable_shards:
                np.testing.assert_array_equal(np.asarray(shard.data), array[shard.index])


def test_a_sharding_that_does_not_fit_gets_jaxs_own_error():
    with Loader([np.ones(4)], workers=1) as loader, pytest.raises(ValueError, match="rank"):
        next(iter(loader.jax(NamedSharding(MESH, P(None, "data")))))


def test_a_step_may_be_given_a_batchs_memory():
    step = jax.jit(lambda x, y: (x, y), donate_argnums=(0, 1))
    with Loader(batches(20), workers=2) as loader:
        assert_batches([step(*arrays) for arrays in loader.jax()], range(20))
