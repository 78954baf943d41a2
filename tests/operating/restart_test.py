"""The store is killed under every kind of waiter, and then started again."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

import tfplasma as plasma
from tfplasma.tensorflow import Barrier, StagingArea


def test_waiters_fail_views_stay_and_all_reconnect(run_store, ops, oid):
    store = run_store("-m", "1MB")
    path, client = store.socket, plasma.connect(store.socket)
    full = client.staging_area("full", capacity=1)
    full.put(1)
    area = StagingArea([tf.int64], shared_name="empty", store=path)
    barrier = Barrier([tf.int64], shared_name="keys", store=path)
    held = client.put(np.arange(3))
    views = [client.get(held), ops.plasma_to_tensor(held.binary(), tf.int64, path)]
    waits = [
        (OSError, lambda: client.get(oid)),
        (OSError, lambda: full.put(2)),
        (tf.errors.UnavailableError, lambda: ops.plasma_to_tensor(oid.binary(), tf.int64, path)),
        (tf.errors.UnavailableError, area.get),
        (tf.errors.UnavailableError, lambda: barrier.take_many(1)),
    ]
    with ThreadPoolExecutor(len(waits)) as pool:
        waiting = [(error, pool.submit(wait)) for error, wait in waits]
        time.sleep(0.5)
        store.process.kill()
        for error, future in waiting:
            assert isinstance(future.exception(timeout=10), error)

    for _ in range(20):  # Now it dies between calls, often while it is still polling the ring.
        store.process.kill(), store.process.wait()
        store = run_store("-m", "1MB", "-s", path)
        client.put(np.int64([7]), oid)
        area.put([ops.plasma_to_tensor(oid.binary(), tf.int64, path)])
        assert client.staging_area("empty").get()[0].tolist() == [7]
    assert [np.asarray(view).tolist() for view in views] == [[0, 1, 2]] * 2
