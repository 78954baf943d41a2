"""What the Loader's tests share."""

from tfplasma import Loader


class Items:
    """A source whose item `i` is `make(i)`."""

    def __init__(self, length, make=int):
        self.length, self.make = length, make

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(index)


def read(source, batch_size=None, *, workers=2, **options):
    """Returns the batches of a new Loader's first epoch."""
    with Loader(source, batch_size, workers=workers, **options) as loader:
        return list(loader)


def lists(batches):
    return [batch.tolist() for batch in batches]


def flat(batches):
    return [value for batch in batches for value in batch.tolist()]
