"""The last part of `make demo` trains on photographs through a Loader."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/loader/train.py"


def test_the_demo_learns_and_prints_each_rate():
    output = subprocess.check_output([sys.executable, EXAMPLE, "", "8"], text=True, timeout=200)
    lines = re.findall(r"(.+?) +\d+ images/s, accuracy (\d+)%", output)
    assert [name for name, _ in lines] == [
        "tfplasma.Loader",
        "PyDataset, threads",
        "PyDataset, processes",
    ]
    assert int(lines[0][1]) > 90
