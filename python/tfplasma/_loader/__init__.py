"""`tfplasma.Loader`, which docs/loader.md describes.

A batch is a pure function of the source, the seed, the epoch and its position, and `maker` computes
it. `in_caller` does so in this process. `pool` starts a `supervisor`, which forks each `worker`.
"""
