"""What `tfplasma.torch.DataLoader` has in the place of the Loader's order, fetch and deliver.

The workers, their supervisor and the store are the Loader's. PyTorch's rules differ from the
Loader's in two ways. The sampler is read in the trainer, a few batches ahead, and batches go to the
workers in turn: `keys` reads it, and `tasks` carries the keys to the workers. And a worker is
seeded only once, so its batches depend on those before them: `replica` is such a worker, and
`maker` repeats what a killed one had done.
"""
