"""Callers and servers meet through a service."""

import asyncio
import contextlib
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfplasma as plasma
from helpers import assert_same, eventually, python_process, sample


@contextlib.contextmanager
def serving(client, function, servers=1, **options):
    """Serves `function` in threads, and yields the service and the sizes of the batches."""
    service, sizes = client.service("s"), []

    def serve():
        for batch in service.batches(**options):
            sizes.append(len(batch))
            try:
                outputs = function(batch.inputs)
            except ArithmeticError as error:
                batch.fail(error)
            else:
                with contextlib.suppress(ValueError):
                    batch.reply(outputs)

    with ThreadPoolExecutor(servers) as pool:
        loops = [pool.submit(serve) for _ in range(servers)]
        try:
            yield service, sizes
        finally:
            service.close()
        for loop in loops:
            loop.result(30)


def call_together(service, requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        return [pool.submit(service.call, request, 30_000) for request in requests]


def test_calls_are_gathered_and_each_gets_its_own_rows(other):
    with serving(other, lambda x: x * 2, max_size=10, max_wait_ms=30_000) as (service, sizes):
        requests = [np.full((rows, 3), rows) for rows in (1, 2, 3, 4)]
        for request, answer in zip(requests, call_together(service, requests), strict=True):
            assert_same(answer.result(), request * 2)
    assert sizes == [10]


@pytest.mark.parametrize("width", [1, 100_000])
def test_a_large_call_is_split_among_batches_and_servers(other, width):
    with serving(other, lambda x: -x, servers=3, max_size=4) as (service, sizes):
        request = np.arange(11 * width, dtype=np.float32).reshape(11, width)
        assert_same(service.call(request), -request)
    assert sorted(sizes) == [3, 4, 4]


def test_values_keep_their_nesting(other):
    x, words = sample("float16"), sample(object)
    with serving(other, lambda inputs: inputs, max_size=1) as (service, _):
        got = service.call({"a": (x, words), "b": x})
        assert_same(got["a"][1], words)
        assert_same(got["b"], x)
        (alone,) = service.call((x,))
        assert_same(alone, x)
        assert_same(service.call([x, words])[1], words)
        assert_same(service.call([[1.5, 2], [3, 4]]), np.array([[1.5, 2], [3, 4]]))
        assert_same(pickle.loads(pickle.dumps(service)).call(x[:, ::2]), x[:, ::2])


def test_a_bad_call_fails_alone(other):
    def invert(x):
        with np.errstate(all="raise"):
            return 1 / x

    with serving(other, invert, max_size=4, max_wait_ms=200) as (service, _):
        requests = [np.full((1, 2), n, float) for n in (1, 0, 2)] + [np.ones((1, 5), np.float32)]
        one, zero, two, wide = call_together(service, requests)
    assert (one.result().tolist(), two.result().tolist()) == ([[1, 1]], [[0.5, 0.5]])
    assert_same(wide.result(), requests[3])
    with pytest.raises(ValueError, match="FloatingPointError: divide by zero"):
        zero.result()


@pytest.mark.parametrize("inputs", [np.float32(1), np.ones((0, 2)), (np.ones(2), np.ones(3))])
def test_inputs_need_rows(client, inputs):
    with pytest.raises(ValueError, match="first axis"):
        client.service("s").call(inputs)


def test_a_reply_with_other_rows_fails_on_both_sides(client):
    service = client.service("s")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(service.call, np.ones(3))
        batch = next(service.batches())
        with pytest.raises(ValueError, match="3 rows, not 2"):
            batch.reply(np.ones(2))
        with pytest.raises(ValueError, match="3 rows, not 2"):
            answer.result(30)
    with pytest.raises(ValueError, match="already answered"):
        batch.reply(np.ones(3))


def test_a_full_service_makes_callers_wait_and_a_timeout_withdraws_the_call(client):
    service = client.service("s", capacity=1)
    with pytest.raises(TimeoutError, match=r"an answer: .*it has no server"):
        service.call(np.zeros(1), timeout_ms=20)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(service.call, np.ones(1))
        batch = next(service.batches())
        with pytest.raises(TimeoutError, match="make room"):
            service.call(np.zeros(1), timeout_ms=20)
        batch.reply(batch.inputs)
        assert answer.result(30).tolist() == [1]
    with pytest.raises(TimeoutError):
        next(service.batches(timeout_ms=20))


def is_empty(client):
    """Returns whether the whole store is free for one object."""
    try:
        client.delete([client.put_raw_buffer(bytes(client.store_capacity() - 1024))])
    except plasma.PlasmaStoreFull:
        return False
    return True


def test_a_killed_server_fails_its_calls_and_leaves_nothing(client, socket):
    source = """
        for batch in plasma.connect(sys.argv[1]).service("s").batches():
            input("taken\\n")
    """
    with python_process(source, socket) as server, ThreadPoolExecutor() as pool:
        answer = pool.submit(client.service("s").call, np.ones((1, 100_000)))
        server.stdout.readline()
        server.kill()
        with pytest.raises(plasma.ProducerFailed, match=f"process {server.pid} died"):
            answer.result(30)
    eventually(lambda: is_empty(client))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_caller_that_is_ended_leaves_nothing(client, socket, how):
    source = """
        try:
            plasma.connect(sys.argv[1]).service("s").call(np.ones((1, 100_000)))
        except KeyboardInterrupt:
            input()
    """
    with python_process(source, socket) as caller:
        batch = next(client.service("s").batches())
        caller.send_signal(how)
        time.sleep(0.1)
        batch.reply(batch.inputs)
        del batch
        eventually(lambda: is_empty(client))


def test_asyncio_calls_share_a_batch_and_can_be_cancelled(other):
    async def main(service):
        dropped = asyncio.ensure_future(service.call_async(np.array([-1])))
        await asyncio.sleep(0.1)
        dropped.cancel()
        await asyncio.sleep(0.1)
        return await asyncio.gather(*(service.call_async(np.array([n])) for n in range(50)))

    seen = []

    def note(x):
        seen.extend(x.tolist())
        return x + 1

    with serving(other, note, max_size=50, max_wait_ms=30_000) as (service, sizes):
        assert [answer.item() for answer in asyncio.run(main(service))] == list(range(1, 51))
    assert (sorted(seen), sizes) == (list(range(50)), [50])


def test_an_asyncio_call_times_out(client):
    with pytest.raises(TimeoutError):
        asyncio.run(client.service("s").call_async(np.ones(1), timeout_ms=150))
