"""Parent and child both go on using the client and their views."""

import contextlib
import os
import signal

import numpy as np
import pytest

import tfplasma as plasma
from helpers import churn, eventually, forked, python_process, ref_counts


def test_children_just_use_the_client(client):
    def work():
        array = np.full(1 << 20, os.getpid())
        assert (client.get(client.put(array)) == array).all()

    work()
    with contextlib.ExitStack() as children:
        pids = {children.enter_context(forked(work)) for _ in range(3)}
    assert {client.get(i)[0] for i in client.list()} == pids | {os.getpid()}


def test_the_parents_view_survives_the_childs_drop(client, oid):
    views = [client.get(client.put(np.full(1000, 7), oid))]
    client.delete([oid])
    with forked(views.clear):
        pass
    churn(client)
    assert (views[0] == 7).all()
    views.clear()
    assert not client.contains(oid)


@pytest.mark.parametrize("connected", [True, False])
def test_the_childs_view_survives_the_parents_drop(client, other, oid, connected):
    views = [client.get(client.put(np.full(1000, 7), oid))]
    go = plasma.ObjectID.from_random()
    if not connected:
        client.disconnect()

    def check_when_told():
        other.get(go)
        assert (views[0] == 7).all()

    with forked(check_when_told):
        views.clear()
        other.delete([oid])
        churn(other)
        other.put(np.ones(1), go)
    assert not other.contains(oid)


def test_only_the_parent_seals_its_draft(client, oid):
    array = client.create_array(oid, 4, np.int8)

    def try_to_seal():
        with pytest.raises(ValueError, match="another process"):
            client.seal(oid)
        client.disconnect()

    with forked(try_to_seal):
        pass
    array[:] = 5
    client.seal(oid)
    assert client.get(oid).tolist() == [5] * 4


def test_a_child_does_not_hide_its_parents_death(client, socket, oid):
    client.put(np.ones(1), oid)
    source = """
        import os
        client = plasma.connect(sys.argv[1])
        views = client.get(list(client.list()))
        if os.fork() == 0:
            views.clear()
            print("dropped")
        sys.stdin.read()
    """
    with python_process(source, socket) as parent:
        parent.stdout.readline()
        assert client.list()[oid]["holders"] == [parent.pid]
        parent.send_signal(signal.SIGKILL)
        eventually(lambda: ref_counts(client) == {0})


def test_holds_end_with_a_child_that_could_not_connect(client, other, socket, oid):
    views = [client.get(client.put(np.full(1000, 7), oid))]
    reading, writing = os.pipe()
    os.rename(socket, f"{socket}.away")
    try:

        def check_when_told():
            os.read(reading, 1)
            assert (views[0] == 7).all()

        with forked(check_when_told):
            views.clear()
            client.delete([oid])
            churn(other)
            os.write(writing, b"!")
    finally:
        os.rename(f"{socket}.away", socket)
    assert not client.contains(oid)
