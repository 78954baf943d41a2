"""`tfplasma.Loader`, which docs/loader.md describes. It has four parts.

`order` turns a position in an epoch into indices. `fetch` turns those into a flat `batch`, with one
class for each kind of source. `workers` does that in other processes, and keeps them alive.
`deliver` turns a flat batch into NumPy's arrays or a framework's tensors.

`pytorch` has what `tfplasma.torch.DataLoader` puts in the place of order, fetch and deliver.
"""
