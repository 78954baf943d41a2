"""Trains under Lightning with tfplasma's DataLoader. Run it again after a kill, and it resumes.

Usage: train_lightning.py DIRECTORY [RANKS]
"""

import sys
import time
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from tfplasma.torch import DataLoader


class Points(torch.utils.data.Dataset):  # type: ignore[misc]
    """Each point is moved at random, as an image would be augmented."""

    def __len__(self) -> int:
        return 160

    def __getitem__(self, index: int) -> tuple[int, torch.Tensor, torch.Tensor]:
        time.sleep(0.005)  # It stands for the decoding of a file.
        x = torch.tensor([index / 160, index % 7 / 7])
        return index, x + torch.randn(2) / 20, x.sum(0, keepdim=True)


class Line(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch: Any) -> torch.Tensor:
        indices, x, y = batch
        line = f"step {self.global_step} of rank {self.global_rank} has {indices.tolist()}\n"
        print(line, end="", flush=True)
        return torch.nn.functional.mse_loss(self.layer(x), y)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def main(directory: str, ranks: str = "1") -> None:
    lightning.seed_everything(0, verbose=False)
    loader: DataLoader[Any] = DataLoader(Points(), batch_size=8, shuffle=True, num_workers=2)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=int(ranks),
        max_epochs=3,
        callbacks=[ModelCheckpoint(directory, "newest", every_n_train_steps=4)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    # Lightning saves the loader's state with the model's, and loads it again.
    saved = max(Path(directory).glob("*.ckpt"), key=lambda path: path.stat().st_mtime, default=None)
    trainer.fit(model := Line(), loader, ckpt_path=saved)
    if trainer.is_global_zero:
        print("weights", model.layer.weight.tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
