"""A Loader's batches arrive as PyTorch's tensors or JAX's arrays, and feed Keras on both."""

import datetime
import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.utils import data

from helpers import place_in_store, run_python
from sources import Items
from tfplasma import Loader


def varied(index):
    return {
        "image": np.full((64, 64), index, ml_dtypes.bfloat16),
        "rest": (index, f"item {index}", datetime.date(1970, 1, 1 + index)),
    }


def test_pytorch_gets_tensors_with_a_length(workers):
    with Loader(Items(20, varied), 8, workers=workers) as loader:
        *_, last = batches = list(loader.torch())
        assert len(batches) == len(loader.torch()) == 3
        assert (last["image"].dtype, last["image"].sum()) == (torch.bfloat16, 70 * 64 * 64)
        numbers, texts, days = last["rest"]
        assert (numbers.tolist(), days.tolist(), texts[0]) == ([*range(16, 20)],) * 2 + ("item 16",)
        is_in_store = place_in_store(batches[0]["image"].view(torch.int16)) is not None
        assert is_in_store == (workers > 0)
        assert next(iter(loader.torch("meta")))["image"].is_meta
        with pytest.raises(ValueError, match="cannot use the device 'cuda:99'"):
            loader.torch("cuda:99")


def test_jax_gets_arrays_on_its_sharding_and_no_other_framework_is_imported():
    program = """
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
        import jax
        sharding = jax.NamedSharding(jax.make_mesh((2,), ("rows",)), jax.P("rows"))
        loader = plasma.Loader({"n": np.arange(8), "text": list("abcdefgh")}, 4, workers=2)
        for batch in loader.jax(sharding):
            print([part.data.tolist() for part in batch["n"].addressable_shards], batch["text"][0])
        print(len(loader.jax()), next(iter(loader.jax(jax.devices()[1])))["n"].device.id)
        try:
            list(plasma.Loader([2**40], 1).jax())
        except OverflowError as error:
            print(str(error).partition(",")[0])
        print({"torch", "tensorflow", "keras"} & {*sys.modules})
    """
    assert run_python(program).splitlines() == [
        "[[0, 1], [2, 3]] a",
        "[[4, 5], [6, 7]] e",
        "2 1",
        f"the batch has {2**40}",
        "set()",
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"sampler": data.RandomSampler(range(30), generator=torch.Generator())},
        lambda: {"sampler": data.WeightedRandomSampler(torch.ones(30), 30, replacement=False)},
        lambda: {"sampler": data.DistributedSampler(range(30), 1, 0)},
        lambda: {"batch_sampler": data.BatchSampler(data.RandomSampler(range(30)), 4, False)},
    ],
)
def test_pytorchs_samplers_give_each_rank_its_part_and_resume(make):
    def ranks(count):
        options = [{"batch_size": 4} if "sampler" in make() else {}] * count
        return [
            Loader(np.arange(30), shard=(rank, count), workers=0, **own, **make())
            for rank, own in enumerate(options)
        ]

    before = ranks(2)
    first_epoch = np.concatenate([np.concatenate(list(loader)) for loader in before])
    seen = [next(iter(loader)) for loader in before]
    for loader in ranks(3):
        loader.load_state_dict(before[0].state_dict())
        seen += list(loader)
    assert sorted(np.concatenate(seen)) == sorted(first_epoch) == list(range(30))
    assert seen[0].tolist() != first_epoch[:4].tolist()


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_keras_makes_exact_steps_and_resumes_on_other_back_ends(backend, tmp_path):
    command = [sys.executable, Path(__file__).with_name("keras_fits.py"), tmp_path]
    environment = os.environ | {"KERAS_BACKEND": backend}
    output = subprocess.check_output(command, env=environment, text=True, timeout=220)
    got = json.loads(output.splitlines()[-1])
    assert got["steps and epochs"] == [15, 3, 3]
    assert got["resumed"] == got["whole"]
    assert got["resumed past bad items"] == got["whole past bad items"] != got["whole"]
    assert got["steps of a growing source"] == 3 + 5
    assert got["steps of a function, two at a time"] == 3 + 4
    assert got["predicted rows"] == 18
    assert got["class_weight counts"]
    assert got["imported"] == []
