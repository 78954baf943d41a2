"""The real client, in the environment that `make test-peers` installs, with both workers."""

import numpy as np
import pytest
import tensorflow as tf
import tree
import workers


@pytest.fixture(scope="session")
def ours():
    with workers.start(workers.OURS) as worker:
        yield worker


@pytest.fixture(scope="session")
def stock():
    with workers.start(workers.STOCK) as worker:
        yield worker


def _plain(value):
    def unroll(part):
        return list(part.as_numpy_iterator()) if isinstance(part, tf.data.Dataset) else part

    return tree.map_structure(unroll, value)


@pytest.fixture(scope="session")
def assert_close():
    def compare(got, want):
        got, want = _plain(got), _plain(want)
        tree.assert_same_structure(got, want)
        for a, b in zip(*(map(np.asarray, tree.flatten(v)) for v in (got, want)), strict=True):
            assert (a.dtype, a.shape) == (b.dtype, b.shape)
            if a.dtype in (np.float32, np.float64):
                np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)
            else:
                assert a.tolist() == b.tolist()

    return compare


@pytest.fixture
def agree(ours, stock, assert_close):
    """Runs a computation on both workers, and returns the result that they must share."""

    def run(computation, *arguments):
        result = ours.run(computation, *arguments)
        assert_close(result, stock.run(computation, *arguments))
        return _plain(result)

    return run
