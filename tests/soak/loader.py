"""`make soak`: kills a Loader's workers at random, and checks every batch: loader.py KILLS

The batches pass through lanes, and each must come once, in order and whole.
"""

import os
import random
import signal
import sys
import warnings
from pathlib import Path

import numpy as np

import tfplasma

LENGTH = 2000


class Numbered:
    def __len__(self):
        return LENGTH

    def __getitem__(self, index):
        return np.full(10 if index % 500 else 100_000, index), os.getpid()


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def kill(worker):
    """Returns whether it has killed the worker, which may have gone already."""
    try:
        os.kill(worker, signal.SIGKILL)
    except ProcessLookupError:
        return False
    return True


def main(wanted):
    random.seed(1)
    warnings.simplefilter("ignore", tfplasma.StreamWarning)
    killed, epochs, since_kill, memory = set(), 0, 0, []
    with tfplasma.Loader(Numbered(), workers=3) as loader:
        while len(killed) < wanted:
            for index, (numbers, worker) in zip(range(LENGTH), loader, strict=True):
                assert numbers.min() == numbers.max() == index
                # An item that is at hand in three deaths fails its pass, so the kills are apart.
                is_due = (since_kill := since_kill + 1) > 300 and random.random() < 0.01
                if is_due and int(worker) not in killed and kill(int(worker)):
                    killed.add(int(worker))
                    since_kill = 0
            epochs += 1
            memory.append(resident_mib())
    assert memory[-1] < memory[len(memory) // 10] + 32, memory
    print(f"{len(killed)} workers killed in {epochs} epochs, and every batch was right")


if __name__ == "__main__":
    main(int(sys.argv[1]))
