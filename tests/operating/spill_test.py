"""A store keeps more than its capacity, and survives its disk's failures."""

import contextlib
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfplasma as plasma
from helpers import MIB, eventually


def value(number, size=MIB):
    return np.full(size, number % 251, np.uint8)


def assert_whole(client, ids, size=MIB):
    for number, object_id in enumerate(ids):
        assert np.array_equal(client.get(object_id, timeout_ms=0), value(number, size))


def spill_file(process, directory):
    """Returns a path to the file, which has no name in its directory."""
    paths = Path(f"/proc/{process.pid}/fd").iterdir()
    return next(path for path in paths if os.readlink(path).startswith(str(directory)))


@pytest.mark.parametrize(("size", "count"), [(MIB, 80), (3000, 20_000), (5 * MIB, 6)])
def test_many_times_the_capacity_comes_back_and_leaves_no_file(tmp_path, size, count):
    with plasma.start_plasma_store("8MiB", spill=tmp_path) as (socket, process):
        client = plasma.connect(socket)
        ids = [client.put(value(number, size), pin=number % 2 == 0) for number in range(count)]
        assert len(client.list()) == count
        digest = client.hash(ids[0])
        for _ in range(2):
            assert_whole(client, ids, size)
        assert digest == client.hash(client.put(value(0, size)))
        if size >= MIB:
            client.delete(list(client.list()))
            eventually(lambda: spill_file(process, tmp_path).stat().st_blocks < 100)
        process.kill()
        assert not list(tmp_path.iterdir())


def test_clients_put_get_and_delete_at_once(tmp_path):
    def work(seed):
        client, random, mine = plasma.connect(socket), np.random.default_rng(seed), {}
        for number in range(400):
            size = int(2 ** random.uniform(4, 20))
            mine[client.put(value(number, size))] = number, size
            chosen = list(mine)[random.integers(len(mine))]
            assert np.array_equal(client.get(chosen), value(*mine[chosen]))
            if number % 3 == 0:
                chosen = list(mine)[random.integers(len(mine))]
                client.delete([chosen])
                del mine[chosen]
                assert not client.contains(chosen)
        return len(mine)

    with (
        plasma.start_plasma_store("12MiB", spill=tmp_path) as (socket, _),
        ThreadPoolExecutor(4) as pool,
    ):
        assert sum(pool.map(work, range(4))) == len(plasma.connect(socket).list())


def test_held_objects_stay_and_a_queue_gets_room(tmp_path):
    with plasma.start_plasma_store("8MiB", spill=tmp_path) as (socket, _):
        client = plasma.connect(socket)
        ids = [client.put(value(number), pin=True) for number in range(20)]
        held = client.get(ids[:7])
        with pytest.raises(plasma.PlasmaStoreFull):
            client.get(ids[7])
        with pytest.raises(plasma.PlasmaStoreFull):
            client.put(value(0, 2 * MIB))
        del held
        ids += [client.put(value(number)) for number in range(20, 27)]
        client.barrier("b", [np.uint8], [[7 * MIB]]).insert_many(0, ["k"], [value(0, 7 * MIB)])
        client.barrier("b").delete()
        assert_whole(client, ids)


@pytest.mark.parametrize("phrase", ["of its limit of 20", "no space left"])
def test_a_full_disk_refuses_puts_and_loses_nothing(mount_tmpfs, tmp_path, phrase):
    has_limit = "limit" in phrase
    directory = tmp_path if has_limit else mount_tmpfs("20m")
    limit = "20MiB" if has_limit else 0
    with plasma.start_plasma_store("8MiB", spill=directory, spill_limit=limit) as (socket, _):
        client, ids = plasma.connect(socket), []
        with contextlib.suppress(plasma.PlasmaStoreFull):
            while len(ids) < 100:
                ids.append(client.put(value(len(ids))))
        with pytest.raises(plasma.PlasmaStoreFull, match=f"{directory}.*{phrase}"):
            client.put(value(0))
        assert len(ids) > 20
        assert_whole(client, ids)
        client.delete(ids)
        assert_whole(client, [client.put(value(number)) for number in range(20)])


def test_a_damaged_disk_gives_an_error_and_never_wrong_bytes(tmp_path):
    with plasma.start_plasma_store("8MiB", spill=tmp_path) as (socket, process):
        client = plasma.connect(socket)
        ids = [client.put(value(number)) for number in range(20)]
        with spill_file(process, tmp_path).open("r+b") as file:
            file.seek(5000)
            file.write(b"\xff")
        for get in (client.get, lambda object_id: client.get([object_id])):
            with pytest.raises(RuntimeError, match="damaged"):
                get(ids[0])
        assert np.array_equal(client.get(ids[1]), value(1))


def test_a_directory_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RuntimeError, match=r"spill to .*file"):
        plasma.start_plasma_store("8MiB", spill=tmp_path / "file").__enter__()


def test_with_no_options_nothing_is_lost_and_the_file_is_private(run_store, tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    store = run_store("-m", "8MiB", before=f"export TMPDIR={folder}")
    client = plasma.connect(store.socket)
    ids = [client.put(value(number)) for number in range(30)]
    for _ in range(2):
        assert_whole(client, ids)
    assert stat.S_IMODE(spill_file(store.process, folder).stat().st_mode) == 0o600
    assert not list(folder.iterdir())


def test_the_default_folder_is_never_in_memory(run_store, mount_tmpfs):
    in_memory = mount_tmpfs("1m")
    store = run_store("-m", "8MiB", before=f"export TMPDIR={in_memory}")
    client = plasma.connect(store.socket)
    assert_whole(client, [client.put(value(number)) for number in range(30)])


@pytest.mark.parametrize("sizes", [[20], [20, 3], [1, 1, 1, 30], [17, 14, 9]])
@pytest.mark.parametrize("is_limited", [True, False])
def test_large_objects_are_readable_or_refused(run_store, mount_tmpfs, sizes, is_limited):
    flags = ["--spill-limit", "48MiB"] if is_limited else ["--spill", mount_tmpfs("48m")]
    client, accepted = plasma.connect(run_store("-m", "32MiB", *flags).socket), {}
    for number, size in enumerate(sizes * 6):
        with contextlib.suppress(plasma.PlasmaStoreFull):
            accepted[client.put(value(number, size * MIB))] = number, size * MIB
    with pytest.raises(plasma.PlasmaStoreFull, match="--spill-limit"):
        client.put(value(0, 31 * MIB))
    assert 32 * MIB < sum(size for _, size in accepted.values()) < 6 * sum(sizes) * MIB
    for object_id in [*accepted, *reversed(accepted)]:
        assert np.array_equal(client.get(object_id), value(*accepted[object_id]))


@pytest.fixture(params=["--evict", "start_plasma_store"])
def cache(request, run_store):
    if request.param == "--evict":
        yield plasma.connect(run_store("-m", "8MiB", "--evict").socket)
    else:
        with plasma.start_plasma_store("8MiB") as (socket, _):
            yield plasma.connect(socket)


def test_a_cache_keeps_what_is_unread_and_says_what_it_evicted(cache):
    ids = [cache.put(value(number)) for number in range(30)]
    assert_whole(cache, ids)
    for get in (cache.get, cache.get_arrays, lambda object_id: cache.get_buffers([object_id])):
        with pytest.raises(plasma.PlasmaObjectNotFound, match="evicted"):
            get(ids[0])
    with pytest.warns(plasma.StreamWarning, match="evicted"):
        assert cache.get(ids[0], timeout_ms=3_600_000) is plasma.ObjectNotAvailable
    assert cache.get(ids[0], timeout_ms=0) is plasma.ObjectNotAvailable
    cache.put(value(0), ids[0])
    assert_whole(cache, ids[:1])


def test_a_store_that_may_not_spill_refuses_puts():
    with plasma.start_plasma_store("8MiB", spill=False, evict=False) as (socket, _):
        client = plasma.connect(socket)
        ids = [client.put(value(number)) for number in range(7)]
        assert_whole(client, ids)
        with pytest.raises(plasma.PlasmaStoreFull, match="told not to spill"):
            client.put(value(7))
        assert_whole(client, ids)


def test_a_cache_whose_disk_is_full_refuses_nothing(run_store):
    store = run_store("-m", "8MiB", "--evict", "--spill-limit", "4MiB")
    client = plasma.connect(store.socket)
    ids = [client.put(value(number)) for number in range(30)]
    assert np.array_equal(client.get(ids[-1]), value(29))
    with pytest.raises(plasma.PlasmaObjectNotFound, match="evicted"):
        client.get(ids[10])
