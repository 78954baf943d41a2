"""Runs the manual's code. docs/development.md says what each language of block means."""

import doctest
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pages import ROOT, blocks

# Other tests run these files.
SOURCES = ["examples/**/*.py", "examples/**/*.go", "go/**/example*_test.go", "cc/*/example_test.cc"]


def each(found):
    return pytest.mark.parametrize("block", found, ids=lambda block: block.place)


def unindented(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


@functools.cache
def sources():
    return [unindented(path.read_text()) for pattern in SOURCES for path in ROOT.glob(pattern)]


def is_excerpt(block):
    return any(unindented(block.code) in source for source in sources())


def output_of(command, directory):
    path = os.pathsep.join([f"{ROOT}/bin", str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path}
    return subprocess.check_output(command, cwd=directory, env=environment, text=True, timeout=200)


@each(blocks())
def test_a_block_names_a_known_language(block):
    assert block.language in {"python", "go", "c++", "console", "sh", "text"}


@each([block for block in blocks("python") if not is_excerpt(block)])
def test_a_program_prints_what_its_comments_say(block, tmp_path):
    (tmp_path / "program.py").write_text(block.code)
    expected = re.findall(r"^ *print\(.*\)  # (.*)", block.code, re.MULTILINE)
    python = ROOT / ".tools/neighbours/bin/python" if "torch" in block.code else sys.executable
    assert output_of([python, "program.py"], tmp_path).splitlines() == expected


@each(blocks("go", "c++"))
def test_compiled_code_is_part_of_a_tested_file(block):
    assert is_excerpt(block)


@each(blocks("console"))
def test_a_transcript_holds(block, default_store, tmp_path):
    lines = block.code.splitlines(keepends=True)
    script = "".join(line[2:] for line in lines if line.startswith("$ "))
    expected = "".join(line for line in lines if not line.startswith("$ "))
    output = output_of(["bash", "-ec", script], tmp_path)
    loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(expected, output, loosely), output
