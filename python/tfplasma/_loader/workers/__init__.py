"""Makes a Loader's batches in other processes, or with `in_caller` in this one.

The trainer's `pool` starts a `crew` for each pass. That is a `supervisor`, which is forked from the
trainer and so has all that the trainer has, and the `worker`s that it forks. Where a fork cannot
work, `staffing` turns to a `fresh` interpreter, and failing that to the trainer's own process.
"""
