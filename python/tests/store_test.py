"""Starting, finding and losing stores."""

import os
import signal
import tempfile
import threading

import numpy as np
import pytest

import tfplasma as plasma
from helpers import eventually, python_process, run_python


def test_the_store_lasts_as_long_as_the_block(tmp_path):
    with plasma.start_plasma_store(10**8, plasma_directory=tmp_path) as (socket, process):
        client = plasma.connect(socket, num_retries=0)
        assert client.store_capacity() == 10**8
        kept = client.get(client.put(np.arange(3)))
    assert (process.returncode, os.path.exists(socket)) == (0, False)
    assert kept.tolist() == [0, 1, 2]
    with pytest.raises(ConnectionError, match=socket):
        client.list()


def test_a_store_that_cannot_start_says_why():
    with (
        pytest.raises(RuntimeError, match="/no/such"),
        plasma.start_plasma_store(1, plasma_directory="/no/such"),
    ):
        pass


def test_a_long_temporary_directory_is_avoided(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / ("x" * 100)))
    with plasma.start_plasma_store(5) as (socket, _):
        assert plasma.connect(socket).store_capacity() == 5


def test_the_store_ends_with_a_killed_parent_despite_its_children():
    source = """
        import os
        with plasma.start_plasma_store(100) as (socket, _):
            if os.fork():
                print(socket)
            sys.stdin.read()
    """
    with python_process(source) as parent:
        socket = parent.stdout.readline().strip()
        assert os.path.exists(socket)
        parent.send_signal(signal.SIGKILL)
        eventually(lambda: not os.path.exists(socket))


def test_the_store_outlives_the_thread_that_started_it():
    manager, started = plasma.start_plasma_store(100), []
    thread = threading.Thread(target=lambda: started.extend(manager.__enter__()))
    thread.start()
    thread.join()
    assert (
        plasma.connect(started[0]).get(plasma.ObjectID.from_random(), 500)
        is plasma.ObjectNotAvailable
    )
    manager.__exit__(None, None, None)


def test_a_killed_store_ends_a_wait(store, client, oid):
    threading.Timer(0.1, store[1].kill).start()
    with pytest.raises(ConnectionError, match=store[0]):
        client.get(oid)


def test_a_missing_store_is_named():
    with pytest.raises(ConnectionError, match="/no/such: No such file"):
        plasma.connect("/no/such", num_retries=1)


def test_the_default_is_the_environment_and_then_a_private_store(socket, monkeypatch):
    source = """
        object_id = plasma.connect().put(np.ones(1))
        assert plasma.connect().contains(object_id)
        print(plasma.connect().store_socket_name)
    """
    private = run_python(source)
    assert not os.path.exists(private)
    monkeypatch.setenv("TFPLASMA_SOCKET", socket)
    assert run_python(source) == socket
