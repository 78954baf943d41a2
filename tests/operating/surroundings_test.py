"""The store and its clients work under the limits and habits of a shared machine."""

import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfplasma as plasma
from helpers import forked, run_python


@pytest.mark.parametrize("limit", ["-v 16777216", "-f 4194304"])
def test_stores_start_under_ulimit(limit):
    source = """if True:
        import tfplasma
        with tfplasma.start_plasma_store(10**9) as (socket, _):
            for client in tfplasma.connect(socket), tfplasma.connect():
                assert client.get(client.put(bytes(10**8))) == bytes(10**8)
    """
    command = ["bash", "-c", f'ulimit {limit}; exec "$0" -c "$1"', sys.executable, source]
    subprocess.run(command, check=True, timeout=60)


def test_a_capacity_beyond_ulimit_is_refused(run_store):
    assert "ulimit -f allows" in run_store("-m", "1GiB", before="ulimit -f 10000").answer


def test_a_relative_path_outlasts_a_change_of_directory(socket, monkeypatch):
    monkeypatch.chdir(os.path.dirname(socket))
    client = plasma.connect(os.path.basename(socket))
    monkeypatch.chdir("/")

    def works(client=client):
        assert client.get(client.put(5)) == 5

    with forked(works):
        works(pickle.loads(pickle.dumps(client)))
    client.subscribe()
    assert client.contains(client.get_next_notification()[0])


def test_a_disconnect_ends_a_wait_on_a_stopped_store(store, client, oid):
    with ThreadPoolExecutor(1) as pool:
        store[1].send_signal(signal.SIGSTOP)
        try:
            waiting = pool.submit(client.get, oid)
            with pytest.raises(TimeoutError):
                waiting.result(0.2)
            client.disconnect()
            with pytest.raises(ConnectionError, match="disconnected"):
                waiting.result(10)
        finally:
            store[1].send_signal(signal.SIGCONT)


def test_a_client_with_no_descriptors_does_not_blame_the_store(socket):
    source = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        try:
            plasma.connect(sys.argv[1], num_retries=0)
        except ConnectionError as error:
            print(error)
    """
    assert "this process is out of file descriptors" in run_python(source, socket)
