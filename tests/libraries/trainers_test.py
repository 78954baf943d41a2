"""Other people's trainers run on our loaders, with two ranks on gloo, and resume from them."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from tfplasma import Loader
from tfplasma.torch import DataLoader

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples/pytorch/train_lightning.py"


@contextlib.contextmanager
def started(*command, **environment):
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"} | environment
    with subprocess.Popen([sys.executable, *command], env=environment, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_two_ranks_share_each_epoch_under_accelerate_hugging_face_and_plain_ddp():
    names = ["with_a_loader", "under_accelerate", "under_hugging_face"]
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29517"}
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(
                started(HERE / "trainers.py", *names, RANK=r, LOCAL_RANK=r, **group)
            )
            for r in "01"
        ]
        outputs = [rank.communicate(timeout=220)[0] for rank in ranks]
    reports = [map(json.loads, re.findall(r"^report (.*)", output, re.M)) for output in outputs]
    for name, first, second in zip(names, *reports, strict=True):
        epochs = [first[1][:12] + second[1][:12], first[1][12:] + second[1][12:]]
        assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(24)), name
        assert epochs[0] != epochs[1], name
        assert not first[2], f"{name} ran PyTorch's own workers"
        assert first[3] == second[3], name


def steps_in(lines):
    found = re.findall(r"^step (\d+) of rank (\d) has (.*)", "".join(lines), re.M)
    return {(int(step), int(rank)): items for step, rank, items in found}


def test_the_lightning_example_resumes_in_mid_epoch_after_a_kill(tmp_path):
    with started(EXAMPLE, tmp_path / "whole") as whole, started(EXAMPLE, tmp_path / "cut") as cut:
        next(line for line in cut.stdout if line.startswith("step 26 "))
        cut.kill()
        with started(EXAMPLE, tmp_path / "cut") as resumed:
            wanted, got = whole.stdout.readlines(), resumed.stdout.readlines()
    assert 24 <= min(steps_in(got))[0] < 60
    assert got == wanted[-len(got) :]
    assert got[-1].startswith("weights")


def test_lightning_keeps_our_class_for_two_ranks_and_each_resumes_its_own_part(tmp_path):
    with started(EXAMPLE, tmp_path, "2") as cut:
        lines = []
        while (13, 0) not in steps_in(lines):
            lines.append(next(cut.stdout))
    with started(EXAMPLE, tmp_path, "2") as resumed:
        rest = steps_in(resumed.stdout.readlines())
    steps = steps_in(lines) | rest
    assert 12 <= min(rest)[0] < 30
    for first in (0, 10, 20):
        batches = [steps[step, rank] for step in range(first, first + 10) for rank in (0, 1)]
        assert sorted(n for batch in batches for n in json.loads(batch)) == list(range(160))


class Recording(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), []

    def training_step(self, batch):
        self.seen.append((self.current_epoch, batch.tolist()))
        return self.layer(batch[:, None].float()).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: DataLoader(range(6), 2, shuffle=True, num_workers=1),
        lambda: DataLoader(range(6), 2, shuffle=True),
        lambda: Loader(range(6), 2, shuffle=True, workers=1).torch(),
    ],
)
def test_lightning_resumes_from_any_step_even_an_epochs_last(make, tmp_path):
    def fit(saved=None):
        lightning.seed_everything(0, verbose=False)
        each_step = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        trainer = lightning.Trainer(max_epochs=3, callbacks=[each_step], **quiet)
        trainer.fit(model := Recording(), make(), ckpt_path=saved)
        return model.seen

    whole = fit()
    for step in (2, 3, 4):
        assert fit(tmp_path / f"step={step}.ckpt") == whole[step:]
