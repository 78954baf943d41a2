"""`make bench`: staging areas and barriers, beside their peers, as docs/performance.md says."""

import contextlib
import itertools
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from copies import threaded_copy
from measure import KIB, MIB, race, report, running, shared_bytes, status_bytes, timed

import tfplasma as plasma

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
SHAPE = (32, 224, 224, 3)
KEYS, CALLS = 1000, 20
CAPACITY = 256 * MIB
processes = multiprocessing.get_context("spawn")


def batch():
    return np.ones(SHAPE, np.float32)


def fill_area(socket, name, capacity):
    area, array = plasma.connect(socket).staging_area(name, capacity=capacity), batch()
    while True:
        area.put(array)


def fill_queue(queue):
    array = batch()
    while True:
        queue.put(array)


def serve_tf_data(addresses):
    import tensorflow as tf

    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.split("://")[1]))
    addresses.put(dispatcher.target)
    worker.join()


def seconds_per_batch(dataset, count):
    """Returns a timing of `count` batches. It first reads past all that may be buffered."""
    import tensorflow as tf

    iterator = iter(dataset.map(tf.reduce_sum))

    def run():
        for _ in range(8):
            next(iterator)
        start = time.perf_counter()
        sums = [next(iterator) for _ in range(count)]
        seconds = time.perf_counter() - start
        assert all(total == np.prod(SHAPE) for total in sums)
        time.sleep(0.5)  # Its buffers refill before the next contender starts.
        return [seconds / count]

    return run


def copy_and_sum():
    """Returns a timing of the work itself, on all cores, in one process with no hand-off."""
    import tensorflow as tf

    copy, tensor = threaded_copy(batch().nbytes, len(os.sched_getaffinity(0))), tf.identity(batch())
    return lambda: timed(lambda: (copy(), tf.reduce_sum(tensor)), 100)


def bench_small_elements(socket):
    import tensorflow as tf
    from tensorflow.python.ops import data_flow_ops

    from tfplasma.tensorflow import StagingArea

    def put_and_get(area_class, **arguments):
        with tf.Graph().as_default():
            area = area_class([tf.float32], [[KIB // 4]], **arguments)
            put, (get,), session = area.put([tf.ones(KIB // 4)]), area.get(), tf.compat.v1.Session()

        def both():
            session.run(put)
            assert session.run(get)[-1] == 1

        return lambda: timed(both, 500)

    contenders = {
        "in the store": put_and_get(StagingArea, shared_name="small", store=socket),
        "TensorFlow's, in one process": put_and_get(data_flow_ops.StagingArea),
    }
    ours, builtin = race("1 KiB put + get, as two steps of a session", contenders).values()
    yield "1 KiB staging, over TensorFlow's in one process", ours / builtin


def bench_batches(socket):
    import tensorflow as tf

    from tfplasma.tensorflow import StagingArea

    queue, addresses = processes.Queue(4), processes.Queue()
    with (
        running(fill_area, socket, "batches", 4),
        running(fill_queue, queue),
        running(serve_tf_data, addresses),
    ):
        ours = StagingArea([tf.float32], [SHAPE], shared_name="batches", store=socket).dataset()
        distribute = tf.data.experimental.service.distribute(
            "parallel_epochs", addresses.get(), compression=None, max_outstanding_requests=4
        )
        service = tf.data.Dataset.from_tensors(batch()).repeat().apply(distribute)
        generated = tf.data.Dataset.from_generator(
            lambda: (queue.get() for _ in itertools.count()), output_signature=tf.TensorSpec(SHAPE)
        )
        times = race(
            "One 32x224x224x3 float32 batch from another process, summed",
            {
                "staging area": seconds_per_batch(ours, 200),
                "one copy and one sum": copy_and_sum(),
                "the tf.data service": seconds_per_batch(service, 30),
                "multiprocessing.Queue": seconds_per_batch(generated, 20),
            },
            count=5,
        )
    plasma.connect(socket).staging_area("batches").delete()
    ours = times.pop("staging area")
    for peer, seconds in times.items():
        yield f"Batches, against {peer}", seconds / ours


def put_for_ever(socket, name):
    area, element = plasma.connect(socket).staging_area(name, capacity=64), [np.ones(KIB, np.uint8)]
    while True:
        area.put(element)


def get_for_ever(socket, name, count):
    area = plasma.connect(socket).staging_area(name, capacity=64)
    while True:
        for _ in range(100):
            assert len(area.get()[0]) == KIB
        count.value += 100


def seconds_per_element(socket, pairs):
    """Returns a timing of one area that has this many writers, and as many readers."""

    def run():
        name, counts = os.urandom(8).hex(), [processes.RawValue("q") for _ in range(pairs)]
        with contextlib.ExitStack() as stack:
            for count in counts:
                stack.enter_context(running(put_for_ever, socket, name))
                stack.enter_context(running(get_for_ever, socket, name, count))
            while min(count.value for count in counts) < 10_000:
                time.sleep(0.01)
            start, before = time.perf_counter(), sum(count.value for count in counts)
            time.sleep(1)
            seconds = (time.perf_counter() - start) / (sum(c.value for c in counts) - before)
        plasma.connect(socket).staging_area(name).delete()
        return [seconds]

    return run


def bench_readers(socket):
    contenders = {
        "one writer, one reader": seconds_per_element(socket, 1),
        "two writers, two readers": seconds_per_element(socket, 2),
    }
    one, two = race("A stream of 1 KiB elements through one area", contenders, count=9).values()
    yield "Two writers and two readers, against one pair", one / two


def barrier_steps(barrier_class, **arguments):
    """Returns functions that insert both components of 1,000 new keys, and that take as many."""
    import tensorflow as tf

    with tf.Graph().as_default():
        barrier = barrier_class([tf.float32] * 2, [[KIB // 4]] * 2, **arguments)
        keys, values = tf.compat.v1.placeholder(tf.string, [KEYS]), tf.ones([KEYS, KIB // 4])
        inserts = [barrier.insert_many(i, keys, values) for i in range(2)]
        taken = barrier.take_many(KEYS)
        corners = [value[-1, -1] for value in taken.values]
        session = tf.compat.v1.Session()
    names = [np.array([b"%d/%d" % (call, k) for k in range(KEYS)], object) for call in range(CALLS)]

    def take():
        assert session.run(corners) == [1, 1]

    return lambda call: session.run(inserts, {keys: names[call]}), take


def insert_when_told(socket, orders):
    from tfplasma.tensorflow import Barrier

    insert, _ = barrier_steps(Barrier, shared_name="keys", store=socket)
    while orders.recv():
        for call in range(CALLS):
            insert(call)


def bench_barrier(socket):
    from tensorflow.python.ops import data_flow_ops

    from tfplasma.tensorflow import Barrier

    def seconds_per_call(start_inserting, take):
        start = time.perf_counter()
        start_inserting()
        for _ in range(CALLS):
            take()
        return [(time.perf_counter() - start) / CALLS]

    orders, theirs = processes.Pipe()
    _, take_ours = barrier_steps(Barrier, shared_name="keys", store=socket)
    insert, take = barrier_steps(data_flow_ops.Barrier)
    with running(insert_when_told, socket, theirs), ThreadPoolExecutor(1) as inserter:
        contenders = {
            "across processes": lambda: seconds_per_call(lambda: orders.send(True), take_ours),
            "TensorFlow's, in one process": lambda: seconds_per_call(
                lambda: inserter.map(insert, range(CALLS)), take
            ),
        }
        for warm_up in contenders.values():
            warm_up()
        ours, builtin = race("1,000 keys through a barrier", contenders).values()
    yield "Barrier, against TensorFlow's in one process", builtin / ours


def bench_memory(socket, store):
    import tensorflow as tf

    from tfplasma.tensorflow import StagingArea

    # With no limit on the area, the producer fills the store.
    with running(fill_area, socket, "stream", 0) as producer:
        area = StagingArea([tf.float32], [SHAPE], shared_name="stream", store=socket)
        iterator, samples = iter(area.dataset().map(tf.reduce_sum)), []
        while area.size() < CAPACITY // batch().nbytes:
            time.sleep(0.01)
        for _ in range(10):
            for _ in range(10 * CAPACITY // batch().nbytes + 1):
                next(iterator)
            pids = {"store": store.pid, "producer": producer.pid, "reader": "self"}
            samples.append({name: status_bytes("RssAnon", pid) / MIB for name, pid in pids.items()})
            samples[-1]["shared"] = shared_bytes(store.pid) / MIB
    print("\nMiB of memory, after each ten times the capacity")
    for name in samples[0]:
        series = [sample[name] for sample in samples]
        print(f"  {name:<10}", *(f"{value:6.0f}" for value in series))
        growth = max(series[5:]) - max(series[:5])
        yield f"Growth of the {name} memory over the second half", f"{growth:+.1f} MiB"


if __name__ == "__main__":
    with plasma.start_plasma_store(CAPACITY) as (path, process):
        parts = bench_small_elements, bench_readers, bench_batches, bench_barrier
        report([row for part in parts for row in part(path)] + list(bench_memory(path, process)))
