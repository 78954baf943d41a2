"""PyTorch and JAX, from the environment that `make test ONLY=neighbours` installs."""

import re
import signal
import subprocess
import sys
import textwrap

import pytest

import tfplasma as plasma
from helpers import ROOT

EXAMPLES = ROOT / "examples/neighbours"
PYTHON = ROOT / ".tools/neighbours/bin/python"

pytestmark = pytest.mark.usefixtures("default_store")


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def output(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def program(source):
    prologue = "import gc, numpy as np, tfplasma as plasma\nclient = plasma.connect()\n"
    return PYTHON, "-c", prologue + textwrap.dedent(source)


def test_dataloader_workers_feed_keras():
    loading = [PYTHON, EXAMPLES / "torch_loader.py", "3"]
    with subprocess.Popen(loading, stdout=subprocess.PIPE, text=True) as loader:
        try:
            training = output(sys.executable, EXAMPLES / "keras_trainer.py", "3")
            assert loader.communicate(timeout=60)[0] == "staged 1000 images\n" * 3
        finally:
            loader.kill()
    assert loader.returncode == 0
    accuracies = re.findall(r"32/32 .* accuracy: ([\d.]+)", training)
    assert len(accuracies) == 3
    assert float(accuracies[-1]) > 0.95


def test_a_killed_dataloader_worker_fails_the_reader(client):
    source = f"""
        import os, sys
        sys.path.insert(0, {str(EXAMPLES)!r})
        import torch_loader
        torch_loader.stage = lambda samples: os.kill(os.getpid(), {signal.SIGKILL})
        torch_loader.main()
    """
    assert run(*program(source), "1").returncode == 1
    with pytest.raises(plasma.ProducerFailed, match="DataLoader worker"):
        client.staging_area("images").get(timeout_ms=0)


def test_both_read_in_place_what_pytorch_wrote_in_place():
    lines = output(PYTHON, EXAMPLES / "read_in_place.py").splitlines()
    assert lines == ["PyTorch: sum 499500, in place", "JAX: sum 499500, in place"]


def test_their_tensors_hold_the_object_and_jax_never_changes_it():
    source = """
        import jax, torch
        object_id = client.put(np.ones(1000, np.float32))
        for convert in [torch.from_dlpack, jax.device_put]:
            tensor = convert(client.get(object_id))
            assert client.list()[object_id]["ref_count"] == 1 and tensor.sum() == 1000
            del tensor
            gc.collect()
            assert client.list()[object_id]["ref_count"] == 0

        view = client.get(object_id)
        doubled = jax.jit(lambda x: x * 2, donate_argnums=0)(jax.device_put(view))
        assert doubled.sum() == 2000 and view.sum() == 1000
        try:
            jax.numpy.from_dlpack(view)
        except BufferError:
            print("refused")
    """
    assert output(*program(source)) == "refused\n"


def test_what_pytorch_writes_to_a_view_stays_in_that_view(client, oid):
    client.put_raw_buffer(b"sealed", oid)
    source = f"""
        import torch
        buffer, sibling = client.get_buffers([plasma.ObjectID({oid.binary()!r})] * 2)
        print(torch.from_dlpack(buffer).zero_().max().item(), sibling.to_pybytes())
    """
    assert output(*program(source)) == "0 b'sealed'\n"
    assert client.get_buffers([oid])[0] == b"sealed"


def test_a_slice_of_a_pytorch_tensor_stores_only_itself():
    source = """
        import torch
        part = torch.arange(1e6)[500:510]
        object_id = client.put({"part": part})
        size = client.list()[object_id]["data_size"]
        print(client.get(object_id)["part"].equal(part), size < 4096)
    """
    assert output(*program(source)) == "True True\n"
