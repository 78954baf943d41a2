"""No wait of a stream is silent or endless, and ending one loses nothing."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import eventually, joined_producer, run_python
from notebook import notebook
from tfplasma.tensorflow import Barrier, StagingArea

pytestmark = pytest.mark.usefixtures("default_store")


def test_every_kind_of_long_wait_is_explained_once(client):
    missing, full = (
        client.staging_area("missing", producers=2),
        client.staging_area("full", capacity=1),
    )
    dataset = StagingArea([tf.int64], shared_name="missing").dataset()
    barrier = Barrier([tf.int64] * 2, shared_name="keys")
    barrier.insert_many(0, ["a"], [1])
    full.put(1)
    with pytest.warns(plasma.StreamWarning) as said, ThreadPoolExecutor(5) as pool:  # noqa: PT031
        with missing.producer():
            waits = [
                pool.submit(missing.get),
                pool.submit(next, iter(dataset)),
                pool.submit(full.put, 2),
                pool.submit(barrier.take_many, 1),
                pool.submit(StagingArea, shared_name="unknown"),
            ]
            time.sleep(9)
            assert not said
            eventually(lambda: len(said) == len(waits))
            missing.put(1), missing.put(2), full.get(), client.staging_area("unknown").put(1)
            barrier.insert_many(1, ["a"], [2])
        assert not any(wait.exception() for wait in waits)
    texts = "\n".join(str(warning.message) for warning in said)
    assert texts.count("after 10 s") == len(said) == len(waits)
    assert texts.count("1 of 2 producers has joined") == 2
    for phrase in [
        "nothing has been read yet",
        "1 keys lack a component",
        "no producer has joined",
    ]:
        assert phrase in texts


@pytest.mark.parametrize("moment", ["while it waits", "between reads", "between epochs"])
def test_a_dataset_fails_if_its_store_restarts(store, moment):
    area = StagingArea([tf.int64], shared_name="a")
    area.put(1), area.end_epoch() if moment == "between epochs" else None
    dataset = area.dataset().map(lambda n: n + 1)
    iterator = iter(dataset)
    assert next(iterator) == 2
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(next, iterator) if moment == "while it waits" else None
        time.sleep(0.2)
        store[1].kill(), store[1].wait()
        with subprocess.Popen(store[1].args[:6]) as restarted:
            try:
                plasma.connect(store[0])
                reader = iter(dataset) if moment == "between epochs" else iterator
                error = (waiting or pool.submit(next, reader)).exception(30)
                assert isinstance(error, tf.errors.UnavailableError)
                area.put(5)
                assert next(iter(area.dataset())) == 5
            finally:
                restarted.terminate()


def test_a_dataset_warns_of_a_dead_producer_and_of_a_finished_name(client, socket):
    area = StagingArea([tf.int64], shared_name="a", producers=2)
    with area.producer() as survivor, joined_producer(socket, "a") as victim:
        survivor.put(1)
        victim.kill(), victim.wait(), client.list()
        with pytest.warns(plasma.StreamWarning, match=f"process {victim.pid} died"):
            assert next(iter(area.dataset())) == 1

    first = StagingArea([tf.int64], shared_name="b")
    first.put(1), first.close()
    assert list(first.dataset()) == [1]
    with pytest.warns(plasma.StreamWarning, match="tfplasma rm 'b'"):
        assert not list(StagingArea(shared_name="b").dataset())


def test_a_forked_child_does_not_finish_its_parents_producer():
    source = """
        import os
        from tfplasma.tensorflow import StagingArea
        area = StagingArea(["int64"], shared_name="a", producers=1)
        parent = os.getpid()
        with area.producer() as producer:
            if os.fork():
                os.wait()
                producer.put(1)
        if os.getpid() != parent:
            os._exit(0)
        print([int(n) for n in area.dataset()])
    """
    assert run_python(source) == "[1]"


def test_tensorflows_producer_can_end_quietly(client):
    area = StagingArea([tf.int64], shared_name="a")
    for ending in ["delete", "close"]:
        with area.producer(stop_quietly=True) as producer:
            getattr(client.staging_area("a"), ending)()
            producer.put(1)
            pytest.fail("the put went through")
    assert not list(area.dataset())


def test_an_interrupt_in_a_notebook_ends_each_wait_and_consumes_nothing(client, tmp_path):
    area = client.staging_area("a", [np.int64], [[]])
    with notebook(tmp_path) as kernel:
        kernel.run(
            "import tensorflow as tf, tfplasma, tfplasma.tensorflow as ours\n"
            "area = ours.StagingArea(shared_name='a')"
        )
        for number, wait in enumerate(
            [
                "next(iter(area.dataset()))",
                "next(iter(area.dataset().prefetch(1)))",
                "area.get()",
                "tf.function(area.get)()",
                "list(tfplasma.connect().staging_area('a'))",
            ]
        ):
            kernel.start(f"print('waiting', flush=True); {wait}")
            kernel.output(until="waiting")
            time.sleep(1)
            kernel.interrupt()
            assert kernel.output()
            area.put(number)
            time.sleep(0.2)
            assert area.size() == 1
            assert kernel.run("print(int(area.get()[0]))").strip() == str(number)


def test_a_programs_own_sigint_handler_does_not_end_a_wait():
    source = """
        import os, threading
        from tfplasma.tensorflow import StagingArea
        area = StagingArea(["int64"])
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        threading.Timer(1, area.put, [7]).start()
        print(int(area.get()[0]))
    """
    assert run_python(source) == "7"
