"""tfplasma-serve answers callers with a real SavedModel."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from PIL import Image

import tfplasma as plasma
from helpers import ROOT

SERVE, EXAMPLE = ROOT / "bin/tfplasma-serve", ROOT / "examples/serve"


@pytest.fixture
def socket():
    return f"/tmp/tfplasma-serve-test-{os.getpid()}.sock"


def await_line(server, text):
    return next(line for line in server.stderr if text in line)


@contextlib.contextmanager
def served(folder, socket, *flags):
    command = [SERVE, folder, "--socket", socket, "--http", "0", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            server.url = re.search(r"http://\S+", await_line(server, "serving metrics"))[0]
            await_line(server, "own_store")
            server.model = plasma.connect(socket).service("model")
            yield server
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()


def save_lookup(folder, scale):
    """Saves a model with two inputs and two outputs, which fails for an index over 9."""
    model = tf.Module()
    model.table = tf.Variable(scale * np.arange(10, dtype=np.float32))

    @tf.function(
        input_signature=[tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.string)]
    )
    def serve(index, word):
        return {"value": tf.gather(model.table, index), "loud": tf.strings.upper(word)}

    tf.saved_model.save(model, folder, serve)


def save(folder, compute, shape=(None, 2), dtype=tf.float32):
    """Saves compute(model, x) as a model, which has a variable called `count`."""
    model = tf.Module()
    model.count = tf.Variable(0.0)
    spec = tf.TensorSpec(shape, dtype, "x")
    tf.saved_model.save(model, folder, tf.function(lambda x: compute(model, x), [spec]))


def refusal(folder, socket, *flags):
    finished = subprocess.run(
        [SERVE, folder, "-s", socket, *flags], capture_output=True, text=True, timeout=120
    )
    assert finished.returncode == 1
    return finished.stderr


def look_up(service, index):
    return service.call({"index": np.array([index]), "word": [f"word {index}"]}, 60_000)


def test_the_keras_example(tmp_path, socket):
    subprocess.run([sys.executable, EXAMPLE / "export_model.py", tmp_path], check=True)
    with served(tmp_path, socket) as server:
        asking = [sys.executable, EXAMPLE / "client.py", socket]
        for asker in [subprocess.Popen(asking, stdout=subprocess.PIPE) for _ in range(2)]:
            assert float(asker.communicate(timeout=120)[0].split()[1]) > 0.9
        with pytest.raises(ValueError, match=r"must have shape \[\?, 64\]"):
            server.model.call(np.zeros((1, 3), np.float32))
        with pytest.raises(ValueError, match="must be float32, not float64"):
            server.model.call(np.zeros((1, 64)))
        metrics = urllib.request.urlopen(server.url).read().decode()
        assert re.search(r'tfplasma_serve_batch_seconds_count{result="ok"} [1-9]', metrics)
    assert not os.path.exists(socket)


def test_the_tutorial(tmp_path, socket):
    tutorial, random = ROOT / "examples/tutorial", np.random.default_rng(0)
    for name in ("astronaut", "coffee"):
        photograph = getattr(skimage.data, name)()
        (tmp_path / name).mkdir()
        for number, (top, left) in enumerate(random.integers(0, 100, (33, 2))):
            crop = Image.fromarray(photograph[top : top + 300, left : left + 300])
            crop.save(
                tmp_path / f"{name}.jpg" if number == 32 else tmp_path / name / f"{number}.JPG"
            )
    model, unseen = tmp_path / "model", [tmp_path / "astronaut.jpg", tmp_path / "coffee.jpg"]
    subprocess.run([sys.executable, tutorial / "learn.py", tmp_path, model], check=True)
    with served(model, socket, "--max-batch", "32"):
        command = [sys.executable, tutorial / "classify.py", model, socket, *unseen]
        lines = subprocess.check_output(command, text=True).splitlines()
    assert lines == [f"{path}: {path.stem}" for path in unseen]


def test_a_call_that_the_model_refuses_fails_alone(tmp_path, socket):
    save_lookup(tmp_path, 1)
    with served(tmp_path, socket, "--max-batch", "4", "--max-wait", "1s") as server:
        with ThreadPoolExecutor(4) as pool:
            *good, bad = [pool.submit(look_up, server.model, index) for index in (1, 2, 3, 99)]
        assert [answer.result()["value"].item() for answer in good] == [1, 2, 3]
        assert good[0].result()["loud"].tolist() == [b"WORD 1"]
        with pytest.raises(ValueError, match="99 is not in"):
            bad.result()
        with pytest.raises(ValueError, match=r'takes: "index" int64 .*"word" string'):
            server.model.call(np.ones((4, 1)))


def test_a_reload_drops_no_call(tmp_path, socket):
    save_lookup(tmp_path, 1)
    stop = threading.Event()

    def keep_calling(service):
        values = set()
        while not stop.is_set():
            values.add(look_up(service, 3)["value"].item())
        return values | {look_up(service, 3)["value"].item()}

    with served(tmp_path, socket) as server, ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(keep_calling, server.model) for _ in range(3)]
        try:
            (tmp_path / "saved_model.pb").write_bytes(b"damaged")
            server.send_signal(signal.SIGHUP)
            await_line(server, "the earlier model stays")
            save_lookup(tmp_path, 10)
            server.send_signal(signal.SIGHUP)
            await_line(server, "reloaded")
        finally:
            stop.set()
        assert [caller.result(60) for caller in callers] == [{3, 30}] * 3


@pytest.mark.parametrize("own_store", [True, False])
def test_sigterm_answers_the_calls_that_wait(tmp_path, socket, own_store):
    save_lookup(tmp_path, 1)
    with contextlib.ExitStack() as stack:
        if not own_store:
            socket, _ = stack.enter_context(plasma.start_plasma_store(1 << 24))
        pool = stack.enter_context(ThreadPoolExecutor(5))
        with served(tmp_path, socket, "--max-batch", "32", "--max-wait", "1h") as server:
            answers = [pool.submit(look_up, server.model, index) for index in range(5)]
            listing = [ROOT / "bin/tfplasma", "ls", "-s", socket]
            while b"5 +0 being served" not in subprocess.check_output(listing):
                assert not any(answer.done() for answer in answers)
        assert [answer.result(60)["value"].item() for answer in answers] == [0, 1, 2, 3, 4]


def test_no_caller_changes_anothers_answer(tmp_path, socket):
    save(tmp_path, lambda _, x: x / tf.reduce_max(x))
    with served(tmp_path, socket) as server, ThreadPoolExecutor(8) as pool:
        inputs = [np.float32([[n, 2 * n]]) for n in range(1, 201)]
        answers = pool.map(server.model.call, inputs)
        assert [answer.tolist() for answer in answers] == [[[0.5, 1]]] * 200


@pytest.mark.parametrize(
    ("compute", "cause"),
    [
        (lambda _, x: x / tf.reduce_max(x), "depends on the other rows"),
        (lambda _, x: tf.cumsum(x, reverse=True), "depends on the other rows"),
        (lambda _, x: tf.clip_by_norm(x, 1000), "depends on the other rows"),
        (lambda _, x: tf.reduce_sum(x, axis=0), "has no row for each row"),
    ],
)
def test_a_model_that_mixes_rows_is_not_batched(tmp_path, socket, compute, cause):
    save(tmp_path, compute)
    message = refusal(tmp_path, socket, "--max-batch", "8")
    assert cause in message
    assert "leave out --max-batch" in message


@pytest.mark.parametrize("flags", [(), ("--max-batch", "4")])
def test_loading_leaves_a_models_state_as_it_was(tmp_path, socket, flags):
    save(tmp_path, lambda model, x: x + model.count.assign_add(1))
    with served(tmp_path, socket, *flags) as server:
        assert server.model.call(np.zeros((1, 2), np.float32)).tolist() == [[1, 1]]


def test_a_call_larger_than_a_batch_is_one_run(tmp_path, socket):
    save(tmp_path, lambda model, x: x + model.count.assign_add(1))
    with served(tmp_path, socket, "--max-batch", "4") as server:
        assert np.unique(server.model.call(np.zeros((50, 2), np.float32))).tolist() == [1]


def test_outputs_need_no_rows_when_calls_run_alone(tmp_path, socket):
    save(tmp_path, lambda _, x: {"total": tf.reduce_sum(x), "columns": tf.reduce_sum(x, axis=0)})
    with served(tmp_path, socket) as server:
        answer = server.model.call(np.ones((3, 2), np.float32))
        assert (answer["total"].tolist(), answer["columns"].tolist()) == (6, [3, 3])


def test_the_newest_numbered_folder_is_served(tmp_path, socket):
    save_lookup(tmp_path / "9", 9)
    save_lookup(tmp_path / "10", 10)
    (tmp_path / "11").mkdir()  # An export that has only begun.
    with served(tmp_path, socket) as server:
        assert look_up(server.model, 1)["value"].item() == 10
        save_lookup(tmp_path / "11", 11)
        server.send_signal(signal.SIGHUP)
        await_line(server, "reloaded")
        assert look_up(server.model, 1)["value"].item() == 11


def test_a_ragged_output_is_refused_by_name(tmp_path, socket):
    save(tmp_path, lambda _, x: {"words": tf.strings.split(x)}, [None], tf.string)
    assert re.search('output "words" .* ragged or sparse', refusal(tmp_path, socket))


def test_a_keras_file_is_refused_with_the_remedy(tmp_path, socket):
    (tmp_path / "model.keras").write_bytes(b"PK")
    assert "model.export" in refusal(tmp_path / "model.keras", socket)
