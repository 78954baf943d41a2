"""Trains as one of several ranks, and prints what it has read. Usage: trainers.py FUNCTION..."""

import json
import os
import sys
import tempfile

import accelerate
import torch
import transformers

import tfplasma
from tfplasma.torch import DataLoader

ITEMS, EPOCHS = 24, 2


class Points(torch.utils.data.Dataset):
    def __len__(self):
        return ITEMS

    def __getitem__(self, index):
        # One of PyTorch's own workers would be a child of the trainer.
        return {"index": index, "x": torch.tensor([index / ITEMS]), "parent": os.getppid()}


class Line(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen, self.parents = [], set()

    def forward(self, index, x, parent):
        self.seen += index.tolist()
        self.parents.update(parent.tolist())
        return {"loss": super().forward(x).square().mean()}


def by_hand(model, batches, backward=torch.Tensor.backward):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(EPOCHS):
        for batch in batches:
            optimizer.zero_grad()
            backward(model(**batch)["loss"])
            optimizer.step()


def under_accelerate(model):
    accelerate.data_loader.DataLoader = DataLoader
    accelerator = accelerate.Accelerator(cpu=True)
    loader = DataLoader(Points(), 4, shuffle=True, num_workers=1)
    by_hand(*accelerator.prepare(model, loader), accelerator.backward)


def under_hugging_face(model):
    accelerate.data_loader.DataLoader = DataLoader
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=4,
            num_train_epochs=EPOCHS,
            dataloader_num_workers=1,
            use_cpu=True,
            ddp_backend="gloo",
            save_strategy="no",
            disable_tqdm=True,
        )
        transformers.Trainer(model, arguments, train_dataset=Points()).train()


def with_a_loader(model):
    loader = tfplasma.Loader(Points(), 5, shuffle=True, shard="auto", workers=1)
    by_hand(torch.nn.parallel.DistributedDataParallel(model), loader.torch())


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    for name in sys.argv[1:]:
        torch.manual_seed(0)
        globals()[name](model := Line())
        report = [name, model.seen, os.getpid() in model.parents, model.weight.item()]
        print(f"\nreport {json.dumps(report)}", flush=True)
