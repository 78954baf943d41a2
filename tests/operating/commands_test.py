"""The command line, as an operator uses it."""

import io
import json
import os
import pty
import re
import stat
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tomllib

import tfplasma as plasma
from helpers import NUMPY_DTYPES, assert_same, eventually, joined_producer, python_process, sample
from tfplasma._store import EXECUTABLE


@pytest.fixture
def run(default_store):
    """Returns a command's output, or with `fails` requires one line of error that says so."""

    def run(*arguments, fails=None, stdin=b""):
        command = [EXECUTABLE, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, timeout=60)
        assert result.returncode == bool(fails), result.stderr
        if fails:
            assert fails in result.stderr.decode()
            assert result.stderr.count(b"\n") == 1
        return json.loads(result.stdout) if "--json" in arguments else result.stdout.decode()

    return run


def hex_of(object_id):
    return object_id.binary().hex()


ARRAYS = [sample(dtype) for dtype in NUMPY_DTYPES] + [
    np.asfortranarray(sample("int16", (2, 3, 4))),
    sample("complex64").astype(">c8"),
    np.array(3.5),
    np.zeros((0, 2)),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype.str}{array.shape}")
def test_npy_files_go_in_and_out(run, client, tmp_path, array):
    np.save(tmp_path / "in.npy", array)
    name, native = run("put", tmp_path / "in.npy").strip(), array.astype(array.dtype.name)
    assert_same(client.get(plasma.ObjectID(bytes.fromhex(name))), native)
    run("get", name[:6].upper(), tmp_path / "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), native)


TEXTS_AND_TIMES = [
    np.array(["é", "bc"]),
    np.asfortranarray(np.array([[b"a", b"bc"], [b"", b"d"]])),
    np.array("2020-01-02", "datetime64[D]"),
    np.array([1, 2], ">m8[ns]"),
    np.array([1.5, 2], np.longdouble),
]


@pytest.mark.parametrize("array", [np.eye(2, dtype=np.float32), *TEXTS_AND_TIMES], ids=repr)
def test_an_array_goes_through_pipes(run, client, array):
    np.save(file := io.BytesIO(), array)
    piped = plasma.ObjectID(bytes.fromhex(run("put", "-", stdin=file.getvalue())))
    assert_same(client.get(piped), array)
    for object_id in piped, client.put(array):
        written = subprocess.check_output([EXECUTABLE, "get", str(object_id), "-"])
        assert_same(np.load(io.BytesIO(written)), array)
    assert run("put", "-", "--raw", "--id", plasma.ObjectID(bytes(20)), stdin=file.getvalue())
    assert client.get_buffers([plasma.ObjectID(bytes(20))]) == [file.getvalue()]


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize(
    "dtype",
    [
        [("id", "<i8"), ("é", ">f4", (2, 3))],
        [("名前", "U3"), ("'shape': (7,)", [("x", "M8[s]"), ('a "]', "?", (2,))], (2,))],
        [(("a title", "name"), "S2")],
        [("c", ("<i2", (5,)), (2,))],
        np.dtype([("small", "i1"), ("large", "f8")], align=True),
    ],
)
def test_records_go_through_pipes(run, client, dtype):
    size = 6 * np.dtype(dtype).itemsize
    array = (np.arange(size, dtype=np.uint8) % 4 == 0).view(dtype).reshape(2, 3)
    np.save(file := io.BytesIO(), array)
    piped = run("put", "-", stdin=file.getvalue()).strip()
    written = subprocess.check_output([EXECUTABLE, "get", piped, "-"])
    for got in client.get(plasma.ObjectID(bytes.fromhex(piped))), np.load(io.BytesIO(written)):
        assert got.dtype == array.dtype
        assert np.array_equal(got, array)


def test_records_of_python_objects_are_refused(run):
    np.save(file := io.BytesIO(), np.zeros(2, [("id", "i8"), ("anything", object)]))
    run("put", "-", stdin=file.getvalue(), fails="Python objects")


def test_bytes_from_python_come_out_as_they_went_in(run, client):
    object_id = client.put(b"hello")
    for name in object_id, repr(object_id), "0x" + hex_of(object_id).upper():
        assert run("get", name, "-") == "hello"
    run("rm", object_id)
    assert not client.contains(object_id)


def test_raw_files_and_pipes(run, client, oid, tmp_path):
    assert run("put", "-", "--id", hex_of(oid), "--pin", "--json", stdin=b"abc")["id"] == hex_of(
        oid
    )
    assert bytes(client.get_buffers([oid])[0]) == b"abc"
    assert client.list()[oid]["pinned"]
    assert run("get", hex_of(oid), "-") == "abc"
    pair = hex_of(client.put_arrays([np.int8([1]), np.float32([2, 3])]))
    run("get", pair, tmp_path / "second.npy", "--tensor", 1)
    assert np.load(tmp_path / "second.npy").tolist() == [2, 3]


def test_mistakes_get_one_line_and_change_nothing(run, client, oid, tmp_path):
    kept, short, text = (tmp_path / f"{name}.npy" for name in ("kept", "short", "text"))
    np.save(kept, np.ones(9))
    np.save(text, np.array([None]))
    short.write_bytes(kept.read_bytes()[:-1])
    client.put_raw_buffer(b"raw", plasma.ObjectID(b"ab" * 10))
    client.put_arrays([np.ones(1)] * 2, plasma.ObjectID(b"ac" * 10))
    draft = client.create(oid, 1)
    for phrase, arguments in {
        "no such file": ["put", tmp_path / "none"],
        "is a directory": ["put", tmp_path],
        "promises 72 bytes": ["put", short],
        "not a number or a bool": ["put", text],
        "40 hexadecimal digits": ["put", kept, "--id", "xyz"],
        "already exists": ["put", kept, "--id", hex_of(oid)],
        "still being written": ["get", hex_of(oid), kept],
        "--raw writes its bytes": ["get", "6162", kept],
        "give --tensor": ["get", "6163", kept],
        "give more digits": ["rm", "616"],
        "starts with": ["rm", "6162", ""],
        "usage: tfplasma get ID FILE": ["get"],
        "cannot connect": ["ls", "-s", tmp_path / "none"],
    }.items():
        run(*arguments, fails=phrase)
    assert len(client.list()) == 3
    assert np.load(kept).size == 9
    assert draft.size == 1


def test_ls_stat_and_rm(run, client):
    held, plain = client.put(np.ones((2, 3), np.float32), pin=True), client.put_raw_buffer(b"12345")
    view = client.get(held)
    assert run("rm", hex_of(held), "--json") == {"deleted": [], "pending": [hex_of(held)]}
    first, second = run("ls", "--json")
    assert first["tensors"] == [{"dtype": "float32", "shape": [2, 3]}]
    assert first["pending_delete"]
    assert (len(first["holders"]), second["holders"], second["data_bytes"]) == (1, [], 5)
    assert re.search(r"float32\[2,3\] +\d+s +sealed, pinned, delete pending +\d+", run("ls"))
    assert "5 bytes" in run("stat", hex_of(plain))
    assert hex_of(plain) in run("__complete", "rm", hex_of(plain)[:2])
    report = run("stat", "--json")
    assert (report["objects"], report["connections"], report["evictable_bytes"]) == (2, 1, 5)
    del view
    run("rm", hex_of(plain))
    assert run("ls", "--json") == []


def test_top_names_the_bottleneck(run, client):
    area = client.staging_area("batches", [np.int64], capacity=1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(area.get)
        eventually(lambda: "batches: elements" in run("stat"))
        assert "writers: readers wait 100%" in run("top", "-n", 1)
        area.put(1), waiting.result(), area.put(2)
        waiting = pool.submit(area.put, 3)
        eventually(lambda: "a reader to make room" in run("stat"))
        assert re.search(r"1 of 1 .* readers: writers wait 100%", run("top", "-n", 1))
        assert run("top", "-n", 1, "--json")["queues"][0]["writers"]["waiting"][0]["count"] == 1
        area.get()


def test_names_are_shown_as_text(run, client, socket):
    name = "a\x1b[2J\x9b\u202e\n"
    with pytest.raises(ValueError, match="2J"), client.staging_area(name).producer():
        raise ValueError(name)
    with python_process(f"#\x1b[2J\nc = plasma.connect({socket!r}); print(); input()") as process:
        process.stdout.readline()
        shown = run("stat") + run("top", "-n", 1) + run("stat", "--json")["queues"][0]["name"]
    assert r"a\x1b[2J\u009b\u202e\n" in shown
    assert shown.replace("\n", "").isprintable()


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 4096)
    return seen


def test_top_on_a_terminal_quits_with_q(default_store):
    ours, theirs = pty.openpty()
    with subprocess.Popen([EXECUTABLE, "top"], stdin=theirs, stdout=theirs) as top:
        assert b"Memory" in read_until(ours, b"q quits")
        os.write(ours, b"q")
        read_until(ours, b"\x1b[?1049l")
    assert top.returncode == 0


def test_a_long_transfer_shows_progress(client, default_store):
    name, (ours, theirs) = hex_of(client.put_raw_buffer(bytes(20 << 20))), pty.openpty()
    command = [EXECUTABLE, "get", name, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as get:
        get.stdout.read(1)
        time.sleep(0.3)
        assert len(get.stdout.read()) == (20 << 20) - 1
    assert b"8 MiB of 20 MiB" in read_until(ours, b"/s")


def test_version_and_completion(run):
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    assert run("version", "--json")["version"] == project["version"]
    assert "complete " in run("completion", "bash")


def test_metrics_health_and_logs(run_store):
    store = run_store("-m", "4MiB", "--http", "0", "--log-format", "json", "--warm")
    url = json.loads(store.log.read_text())["url"].removesuffix("/metrics")
    assert url.startswith("http://127.0.0.1:")
    plasma.connect(store.socket).staging_area('a"\xff\n').put(1)
    barrier = plasma.connect(store.socket).barrier("keys", [np.int64] * 2, expiry_ms=1)
    barrier.insert_many(0, ["a"], [1])
    eventually(lambda: barrier.incomplete_size() == 0)

    def fetch(path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(url + path, timeout=30).read().decode()

    assert fetch("/healthz") == "ok\n"
    assert "goroutine" in fetch("/debug/pprof/")
    metrics = dict(line.rsplit(" ", 1) for line in fetch("/metrics").splitlines())
    assert metrics['tfplasma_queue_expired_total{queue="keys"}'] == "1"
    assert float(metrics["tfplasma_resident_bytes"]) == 4 << 20
    assert metrics[r'tfplasma_queue_ready{queue="a\"ÿ\\n"}'] == "1"


def test_a_group_can_share_the_socket(run_store):
    private = os.stat(run_store("-m", "1").socket)
    shared = os.stat(run_store("-m", "1", "--group", str(os.getgid())).socket)
    assert [stat.S_IMODE(s.st_mode) for s in (private, shared)] == [0o600, 0o660]
    assert "no-such-group" in run_store("-m", "1", "--group", "no-such-group").answer


def test_ls_lists_queues_and_rm_deletes_them(run, client):
    odd_name = 'say "hi"\n'
    client.staging_area("batches", capacity=4, producers=2).put(1)
    client.barrier("keys", [np.int64] * 2).insert_many(0, ["a"], [1])
    client.staging_area(odd_name).close()
    object_id = client.put(1)
    listed = run("ls")
    assert re.search(r"batches +staging area +1 of 4 +open +2 to join", listed)
    assert re.search(r"keys +barrier +0 \+1 incomplete", listed)
    assert hex_of(object_id) in listed
    assert "keys" not in run("ls", "bat")
    assert len(run("ls", "--json")) == 1
    assert "batches" in run("__complete", "rm", "ba")

    assert run("rm", "batches", "keys", "--json")["queues"] == ["batches", "keys"]
    (left,) = run("ls", "--queues", "--json")
    run("rm", left["name"])
    assert run("ls", "--queues", "--json") == []
    assert client.contains(object_id)
    assert client.staging_area(odd_name).put(1) is None


def test_rm_does_not_guess_between_a_queue_and_an_object(run, client, socket):
    object_id = client.put(1)
    name = hex_of(object_id)[:1]
    client.staging_area(name)
    run("rm", "-s", socket, name, fails="--queues")
    run("rm", "-s", socket, hex_of(object_id), "nope", fails="nope")
    run("rm", "--queues", name)
    assert (client.contains(object_id), run("ls", "--queues", "--json")) == (True, [])


@pytest.mark.parametrize("fast_one_waits", [True, False])
def test_top_names_the_producer_that_lags(run, client, socket, fast_one_waits):
    area = client.staging_area("a", producers=2)
    with ThreadPoolExecutor(1) as pool, area.producer() as fast:
        fast.end_epoch()
        waiting = pool.submit(fast.put, 1) if fast_one_waits else pool.submit(list, area)
        eventually(lambda: "1 of 2 producers have not joined" in run("top", "-n", 1))
        with joined_producer(socket, "a") as slow:
            assert f"producer {slow.pid}: it lags the others" in run("top", "-n", 1)
            slow.communicate("\n")
        waiting.result()


@pytest.mark.parametrize("slow", ["workers", "trainer"])
def test_top_says_whether_a_loaders_workers_or_its_trainer_are_slow(run, socket, slow):
    pause = 0.05 * (slow == "workers")
    loader = plasma.Loader(
        range(40), collate=lambda n: time.sleep(pause) or n, workers=1, store=socket
    )
    with loader, ThreadPoolExecutor(1) as pool:
        batches = iter(loader)
        next(batches)
        reading = pool.submit(lambda: [time.sleep(0.05 - pause) for _ in batches])
        assert re.search(rf"loader-\d+.* {slow}: .*workers", run("top", "-n", 1))
        reading.result()


def test_ls_shows_every_kind_of_queue_and_top_names_a_slow_group(run, client):
    area = client.staging_area("a", capacity=1, groups=["quick", "slow"])
    area.put(1)
    area.group("quick").get()
    client.publish("w", np.ones(1))
    client.map_staging_area("m", [np.int64] * 2).put(1, [1], [0])
    client.service("s")
    listing = " ".join(run("ls").split())
    assert "a/group:slow reader group 1 of 1" in listing
    assert "w latest value version 1" in listing
    assert "m map staging area 0 +1 incomplete" in listing
    assert "s service 0 +0 being served" in listing
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(area.put, 2)
        try:
            eventually(lambda: "group slow: writers wait" in run("top", "-n", 1))
        finally:
            run("rm", "a/group:slow", "w", "m", "s")
        waiting.result(30)


def test_expired_keys_are_counted(run, client):
    client.barrier("keys", [np.int64] * 2, expiry_ms=1).insert_many(0, ["a", "b"], [1, 2])
    eventually(lambda: run("stat", "--json")["queues"][0]["expired"] == 2)
    assert "0 +0 incomplete, 2 expired" in run("stat")
