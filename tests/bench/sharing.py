"""`make bench`: one copy for many readers, as docs/sharing.md says."""

import multiprocessing
import time

import numpy as np
from loader_worker import WORKERS, Source, consume
from measure import race, report, store

import tfplasma as plasma

TRAINERS, READERS = 4, 8
TIMED = 60
processes = multiprocessing.get_context("fork")


def train(batches, together, results):
    """Times the whole of a second epoch, so that batches made ahead of it count on both sides."""
    for epoch in range(2):
        together.wait()
        start, count = time.perf_counter(), 0
        for batch in batches:
            consume(batch)
            count += 1
        assert count == TIMED
        if epoch == 1:
            results.put(time.perf_counter() - start)


def on_its_own_loader(_socket, _number, *rest):
    with plasma.Loader(Source("jpeg", TIMED), workers=1) as loader:
        train(loader, *rest)


def on_a_group(socket, number, *rest):
    group = plasma.connect(socket).staging_area("batches").group(str(number))

    class Batches:
        def __iter__(self):
            return (batch for (batch,) in group)

    train(Batches(), *rest)


def seconds_for_a_batch(socket, trainer, feed=lambda: None):
    together, results = processes.Barrier(TRAINERS), processes.SimpleQueue()
    trainers = [
        processes.Process(target=trainer, args=(socket, number, together, results))
        for number in range(TRAINERS)
    ]
    for process in trainers:
        process.start()
    feed()
    seconds = max(results.get() for _ in trainers)
    for process in trainers:
        process.join()
    return [seconds / TIMED]


def bench_groups(socket):
    def shared():
        names = map(str, range(TRAINERS))
        area = plasma.connect(socket).staging_area("batches", capacity=4, groups=list(names))

        def feed():
            with plasma.Loader(Source("jpeg", TIMED), workers=WORKERS) as loader:
                loader.feed(area, epochs=2)

        try:
            return seconds_for_a_batch(socket, on_a_group, feed)
        finally:
            area.delete()

    contenders = {
        "One Loader": shared,
        "Four Loaders": lambda: seconds_for_a_batch(socket, on_its_own_loader),
    }
    times = race("A 19 MB batch from JPEG, for each of four trainers", contenders, 3)
    ratio = times["Four Loaders"] / times["One Loader"]
    return "Four trainers on one Loader, against four Loaders", ratio


def follow(socket, results):
    client, version = plasma.connect(socket), 0
    while True:
        version, weights = client.latest("weights", after=version)
        assert weights[0] == weights[-1] == 1
        results.send(time.perf_counter())
        del weights


def bench_latest(socket):
    client, weights = plasma.connect(socket), np.ones(25 * 10**6, np.float32)
    pipes = [processes.Pipe(duplex=False) for _ in range(READERS)]
    readers = [processes.Process(target=follow, args=(socket, end)) for _, end in pipes]
    for reader in readers:
        reader.start()

    def publish():
        start = time.perf_counter()
        client.publish("weights", weights)
        return max(end.recv() for end, _ in pipes) - start

    def put():
        start = time.perf_counter()
        object_id = client.put(weights)
        seconds = time.perf_counter() - start
        client.delete([object_id])
        return seconds

    def five(work):
        return lambda: [work() for _ in range(5)]

    times = race("100 MB", {"To 8 processes": five(publish), "One put": five(put)})
    for reader in readers:
        reader.kill()
    return "100 MB to 8 processes, over one put", times["To 8 processes"] / times["One put"]


if __name__ == "__main__":
    with store("-m", "1GiB") as (path, _):
        report([bench_groups(path), bench_latest(path)])
