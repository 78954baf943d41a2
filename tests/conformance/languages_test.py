"""Each of Python, Go, C++ and the ops reads what each of the others writes."""

import itertools
import json
import os
import secrets
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import assert_same, sample
from tfplasma._native import DTYPE_NAMES

LANGUAGES = ["python", "go", "cc", "ops"]
EVERY_DTYPE = [sample(tf.as_dtype(name).as_numpy_dtype) for name in DTYPE_NAMES.values()]
CASES = [
    ("list", EVERY_DTYPE),
    ("list", [sample("float32", shape) for shape in [(3,), (), (0, 2), (2, 1, 2)]]),
    ("list", [sample("complex64"), sample("complex64", (5,))]),
    ("lone", [sample("int16", (1, 2) * 4)]),
    ("lone", [sample("float64", ())]),
    ("lone", [sample("float32", (0,))]),
    ("lone", [sample("int64", (1 << 20,))]),
    *(("lone", [array]) for array in EVERY_DTYPE),
]


def new_id():
    return plasma.ObjectID(secrets.token_hex(10).encode())


@pytest.fixture
def echo(ops, client, socket):
    def read_and_write_again(language, source, grouping, arrays):
        target = new_id()
        dtypes = [tf.as_dtype(array.dtype) for array in arrays]
        if language == "python":
            got = client.get_arrays(source)
            client.put_arrays(got, target) if grouping == "list" else client.put(got[0], target)
        elif language == "ops":
            ops.tensor_to_plasma(
                ops.plasma_to_tensors(source.binary(), dtypes, socket), target.binary(), socket
            )
        else:
            peer = os.environ[f"{language.upper()}_PEER"]
            command = [peer, socket, grouping, source.binary(), target.binary()]
            lines = subprocess.check_output(command, text=True).splitlines()
            seen = [json.loads(line)[:2] for line in lines]
            assert seen == [[d.name, list(a.shape)] for d, a in zip(dtypes, arrays, strict=True)]
        return target

    return read_and_write_again


@pytest.mark.parametrize(("writer", "reader"), list(itertools.permutations(LANGUAGES, 2)))
def test_tensors_cross(client, echo, writer, reader):
    for grouping, arrays in CASES:
        written = echo(writer, client.put_arrays(arrays, new_id()), grouping, arrays)
        result = echo(reader, written, grouping, arrays)
        for got, want in zip(client.get_arrays(result), arrays, strict=True):
            assert_same(got, want)
        if grouping == "lone":
            assert np.shape(client.get(result)) == (
                (arrays[0].size,) if reader == "ops" else arrays[0].shape
            )
