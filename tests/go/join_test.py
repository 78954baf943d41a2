"""examples/join gives each caller its own score, whoever gives up or dies."""

import asyncio
import contextlib
import itertools
import json
import re
import signal
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tfplasma
from helpers import ROOT, eventually, report

EXAMPLE = ROOT / "examples/join"
TABLE = np.random.default_rng(0).standard_normal((1000, 64), np.float32)
QUERIES = np.random.default_rng(1).integers(-3, 9, (101, 64))
SCORES = (TABLE * np.linspace(0, 1, 64)) @ np.maximum(QUERIES, 0).T
TEXTS = [json.dumps(query.tolist()) for query in QUERIES]
UNKNOWN = "no one"  # features.py never answers for this user.
CALLERS = 32


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("join")
    subprocess.run(["go", "build", "-o", folder, "./examples/join"], cwd=ROOT, check=True)
    subprocess.run([sys.executable, EXAMPLE / "save_model.py", folder / "model"], check=True)
    return folder


@pytest.fixture
def timeout():
    return "3s"


@pytest.fixture
def service(built, timeout, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        socket = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")) + "/socket"
        flags = ["-listen", "127.0.0.1:0", "-socket", socket, "-timeout", timeout]
        log = tmp_path / "log"
        process = start(
            built / "join", *flags, cwd=built, stderr=stack.enter_context(log.open("w"))
        )
        eventually(lambda: "listening at" in log.read_text() or process.poll() is not None)
        port = re.search(r"listening at 127.0.0.1:(\d+)", log.read_text())
        assert port, log.read_text()
        yield SimpleNamespace(
            process=process,
            socket=socket,
            port=int(port[1]),
            start_features=lambda: start(sys.executable, EXAMPLE / "features.py", socket),
        )


def barrier_report(service):
    store = report(service.socket)
    (barrier,) = (queue for queue in store["queues"] if queue["name"] == "requests")
    return SimpleNamespace(**barrier, used_bytes=store["used_bytes"])


def assert_nothing_stays(service):
    eventually(lambda: barrier_report(service).used_bytes == 0)
    report = barrier_report(service)
    assert (report.ready, report.incomplete) == (0, 0)
    return report


class Caller:
    """One HTTP connection, on which request number n is for a user and a query of its own."""

    @classmethod
    async def connect(cls, service):
        caller = cls()
        caller.reader, caller.writer = await asyncio.open_connection("127.0.0.1", service.port)
        return caller

    def send_text(self, body):
        self.writer.write(
            f"POST / HTTP/1.1\r\nHost: join\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )

    def send(self, number, user=None):
        self.send_text(f'{{"user": "{user or number}", "query": {TEXTS[number % len(TEXTS)]}}}')

    async def receive(self, number=None):
        """Returns the reply's status, after checking any score."""
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        if (status := int(head.split()[1])) == 200:
            want = SCORES[zlib.crc32(b"%d" % number) % len(TABLE), number % len(TEXTS)]
            assert abs(float(body) - want) < 1e-3
        return status

    async def ask(self, number):
        self.send(number)
        return await self.receive(number)


def in_parallel(service, work, count=CALLERS):
    """Runs `work` on several callers at once, and returns its results."""

    async def one():
        caller = await Caller.connect(service)
        with contextlib.closing(caller.writer):
            return await work(caller)

    async def every():
        return await asyncio.wait_for(asyncio.gather(*(one() for _ in range(count))), 200)

    return asyncio.run(every())


def wait_until_it_scores(service):
    eventually(lambda: in_parallel(service, lambda caller: caller.ask(1), 1) == [200])


def test_the_service_is_short():
    assert len((EXAMPLE / "main.go").read_text().splitlines()) < 150


def test_a_bad_request_fails_alone(service):
    async def work(caller):
        statuses = []
        for body in ["", "{", '{"user": "ada", "query": [1, 2]}', '{"query": "text"}']:
            caller.send_text(body)
            statuses.append(await caller.receive())
        return [*statuses, await caller.ask(7)]

    service.start_features()
    wait_until_it_scores(service)
    assert in_parallel(service, work, 1) == [[400, 400, 400, 400, 200]]


@pytest.mark.parametrize("timeout", ["1h"])
def test_the_key_of_a_caller_that_gives_up_goes_at_once(service):
    barrier = tfplasma.connect(service.socket).barrier("requests")

    async def work(caller):
        caller.send(0)
        await asyncio.to_thread(eventually, lambda: barrier.incomplete_size() == 1)

    for _ in range(3):
        in_parallel(service, work, 1)
        eventually(lambda: barrier.incomplete_size() == 0)
    assert barrier_report(service).expired == 0


def test_a_killed_producer_costs_only_the_requests_that_waited_for_it(service):
    features, numbers = service.start_features(), itertools.count()
    wait_until_it_scores(service)

    async def until_it_fails(caller):
        while (status := await caller.ask(number := next(numbers))) == 200:
            if number == 2000:
                features.kill()
        return status

    async def some_more(caller):
        return {await caller.ask(next(numbers)) for _ in range(50)}

    assert in_parallel(service, until_it_fails) == [503] * CALLERS
    assert features.wait(30) == -signal.SIGKILL
    service.start_features()
    wait_until_it_scores(service)
    assert in_parallel(service, some_more) == [{200}] * CALLERS
    # The new producer has answered the lookups of callers that had gone, and those keys expire.
    assert assert_nothing_stays(service).expired > 0


@pytest.mark.parametrize("timeout", ["1m"])
def test_sigterm_under_load_answers_the_requests_that_have_begun(service):
    features, numbers = service.start_features(), itertools.count()
    wait_until_it_scores(service)
    barrier, answered_late = tfplasma.connect(service.socket).barrier("requests"), []

    async def stop_the_service():
        # While the producer is stopped, each of the other callers gets a request under way.
        features.send_signal(signal.SIGSTOP)
        await asyncio.to_thread(eventually, lambda: barrier.incomplete_size() == CALLERS - 1)
        service.process.terminate()
        await asyncio.sleep(0.5)
        answered_late.append("from here on")
        features.send_signal(signal.SIGCONT)

    async def work(caller):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while (number := next(numbers)) != 2000:
                assert await caller.ask(number) == 200
                if answered_late:
                    answered_late.append(number)
            await stop_the_service()

    in_parallel(service, work)
    assert len(answered_late[1:]) == CALLERS - 1
    assert (service.process.wait(30), features.wait(30)) == (0, 0)
    assert not Path(service.socket).exists()


def test_memory_stays_flat_while_a_tenth_of_the_callers_give_up(service):
    service.start_features()
    wait_until_it_scores(service)
    numbers, status, mebibytes = (
        iter(range(100_000)),
        Path(f"/proc/{service.process.pid}/status"),
        [],
    )

    async def give_up(number):
        # For half of these no features ever come. For the rest they may come too late.
        quitter = await Caller.connect(service)
        quitter.send(number, UNKNOWN if number % 20 else None)
        await asyncio.sleep(0.005 if number % 20 else 0)
        quitter.writer.close()

    async def work(caller):
        for number in numbers:
            if number % 10 == 0:
                await give_up(number)
            else:
                assert await caller.ask(number) == 200
            if number % 5000 == 4999:
                sizes = re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status.read_text())
                mebibytes.append(sum(map(int, sizes)) / 1024)

    in_parallel(service, work)
    report = assert_nothing_stays(service)
    print(f"MiB: {np.round(mebibytes, 1)}; {report.expired} keys expired")
    assert report.readers["elements"] >= 90_000
    # The first quarter warms the heap up. A leak of 60 bytes for each request would add 3 MiB.
    assert np.median(mebibytes[15:]) - np.median(mebibytes[5:10]) < 2.5
