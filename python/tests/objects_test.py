"""The life of an object: waits, holds, deletes, pins and eviction."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfplasma as plasma
from helpers import MIB, churn, eventually, python_process, ref_counts, run_python


def test_object_ids():
    object_id = plasma.ObjectID(b"a" * 20)
    assert repr(object_id) == f"ObjectID({'61' * 20})"
    assert {pickle.loads(pickle.dumps(object_id))} == {object_id}
    for bad in [b"a" * 19, "a" * 20, None]:
        with pytest.raises(ValueError, match="20 bytes"):
            plasma.ObjectID(bad)


def test_a_taken_id_keeps_its_object(client, oid):
    client.put(np.ones(2), oid)
    with pytest.raises(plasma.PlasmaObjectExists, match=oid.binary().hex()):
        client.put(np.zeros(2), oid)
    assert client.get(oid).all()


def test_a_timeout_gives_what_there_is(client, oid):
    present = client.put(np.ones(1))
    start = time.monotonic()
    first, missing, again = client.get([present, oid, present], timeout_ms=50)
    assert time.monotonic() - start >= 0.05
    assert (first, missing, again) == (1, plasma.ObjectNotAvailable, 1)


def test_waiting_releases_the_gil_and_holds_up_no_thread(client, oid):
    marker = client.put(np.zeros(1))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.get, [marker, oid])
        eventually(lambda: client.list()[marker]["ref_count"])
        client.put(np.arange(3), oid)
        assert waiting.result()[1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("capacity", [300 * MIB])
def test_copying_releases_the_gil(client, oid):
    # Only a thread that runs during the put can see the object unsealed.
    writer = threading.Thread(target=client.put, args=(np.ones(256 * MIB, np.uint8), oid))
    writer.start()
    states = set()
    while writer.is_alive():
        states |= {entry["state"] for entry in client.list().values()}
    assert "created" in states


def test_ctrl_c_ends_a_wait(client, socket, oid):
    client.put(np.ones(1), oid)
    source = """
        client = plasma.connect(sys.argv[1])
        try:
            client.get([*client.list(), plasma.ObjectID.from_random()])
        except KeyboardInterrupt:
            print([entry["ref_count"] for entry in client.list().values()])
    """
    with python_process(source, socket) as process:
        eventually(lambda: ref_counts(client) == {1})
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "[0]\n"


def test_exit_with_daemon_threads_in_calls():
    source = """
        import threading, time
        client = plasma.connect()
        def work():
            while True:
                client.get(plasma.ObjectID.from_random(), timeout_ms=1)
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        threading.excepthook = lambda _: None
        time.sleep(0.1)
        print("done")
    """
    assert run_python(source) == "done"


@pytest.mark.parametrize("capacity", [4 * MIB])
def test_eviction_takes_the_least_recently_used_and_says_so(client, other):
    block = np.zeros(MIB - 1024, np.uint8)
    pinned = other.put(block, pin=True)
    other.disconnect()
    used, unused, held = (client.put(block) for _ in range(3))
    view = client.get(held)
    client.get(unused)
    client.get(used)
    newest = client.put(block)
    assert set(client.list()) == {pinned, used, held, newest}
    with pytest.raises(plasma.PlasmaObjectNotFound, match="was evicted"):
        client.get_arrays(unused)

    with pytest.raises(
        plasma.PlasmaStoreFull, match=r"need 3 MiB.*4 MiB is used and 2 MiB is held"
    ):
        client.put(np.zeros(3 * MIB, np.uint8))
    assert len(client.list()) == 4
    del view
    client.unpin(pinned)
    client.pin(newest)
    client.get(pinned)
    last = client.put(np.zeros(3 * MIB - 1024, np.uint8))
    assert set(client.list()) == {newest, last}


@pytest.mark.parametrize("capacity", [4 * MIB])
def test_a_view_outlives_delete_and_disconnect(client, other, oid):
    sevens = client.get(client.put(np.full(1000, 7), oid))[10:]
    client.disconnect()
    with pytest.raises(ConnectionError, match="disconnected"):
        client.contains(oid)
    other.delete([oid])
    churn(other)
    assert (sevens == 7).all()
    entry = other.list()[oid]
    assert (entry["pending_delete"], entry["holders"]) == (True, [os.getpid()])
    del sevens
    assert not other.contains(oid)


@pytest.mark.parametrize("ending", ["abort", "drop", "disconnect"])
def test_an_abandoned_draft_frees_its_id(client, other, oid, ending):
    array = client.create_array(oid, 100, np.uint8)
    assert other.list()[oid]["state"] == "created"
    if ending == "abort":
        client.abort(oid)
    elif ending == "disconnect":
        client.disconnect()
    else:
        array = np.empty(1)
    other.put(np.zeros(100, np.uint8), oid)
    array[:] = 1
    assert not other.get(oid).any()


def test_a_killed_client_leaves_nothing(client, socket):
    kept = client.put(np.ones(1))
    source = """
        client = plasma.connect(sys.argv[1])
        views = client.get(list(client.list()))
        draft = client.create_array(plasma.ObjectID.from_random(), 10, "int8")
        input("ready\\n")
    """
    with python_process(source, socket) as process:
        process.stdout.readline()
        assert [entry["holders"] for entry in client.list().values()] == [[process.pid]] * 2
    assert (list(client.list()), ref_counts(client)) == ([kept], {0})
