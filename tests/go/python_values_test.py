"""Go reads what Python stores, and the two give a nested element the same names."""

import json
import subprocess

import ml_dtypes
import numpy as np
import pytest

import tfplasma as plasma
from helpers import NUMPY_DTYPES
from tfplasma import _native

SOURCE = plasma.ObjectID(b"s" * 20)
WORDS = np.array([["", "é", "a\0b"], ["日本語", "🙂", "plain"]])


@pytest.fixture
def read_in_go(go_program, socket):
    command = [go_program("tests/conformance/gopeer"), socket, "lone", SOURCE.binary(), "copy"]
    return lambda: subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, ml_dtypes.bfloat16])
def test_a_number(client, read_in_go, dtype):
    client.put(value := np.dtype(dtype).type(3), SOURCE)
    want = [value.dtype.name, [], [np.asarray(value).tobytes().hex()]]
    assert json.loads(read_in_go().stdout) == want


@pytest.mark.parametrize(
    "value",
    [
        WORDS,
        np.asfortranarray(np.stack([WORDS, WORDS[::-1]] * 2)),
        WORDS.astype(">U5"),
        WORDS[:, ::2],
        WORDS[:0],
        np.char.encode(WORDS),
        np.array("lone"),
        np.str_("é"),
        np.bytes_(b"\xff"),
    ],
)
def test_text(client, read_in_go, value):
    client.put(value, SOURCE)
    encoded = [text.encode() if isinstance(text, str) else text for text in np.ravel(value)]
    want = ["string", list(np.shape(value)), [text.hex() for text in encoded]]
    assert json.loads(read_in_go().stdout) == want


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.array(["\ud800"]), "U+D800"),
        (np.array(["2020-01-01"], "datetime64[D]"), "not a tensor"),
        ({"a": 1}, "not a tensor"),
    ],
)
def test_what_no_tensor_can_hold_is_refused(client, read_in_go, value, cause):
    client.put(value, SOURCE)
    assert cause in read_in_go().stderr


@pytest.mark.parametrize(
    ("dtype", "shape", "cause"),
    [
        ("<U1", [5], "does not match"),
        ("<U3", [1], "does not match"),
        ("<U1", [-2, -2], "does not match"),
        ("|S1", [1 << 62, 4], "does not match"),
        ("float32", [], "cannot have 16 bytes"),
        ("string", [2], "not a tensor"),
    ],
)
def test_a_damaged_description_is_refused(client, read_in_go, dtype, shape, cause):
    description = {"kind": "scalar", "dtype": dtype, "shape": shape, "sizes": [16]}
    metadata = _native.PYTHON_MAGIC + json.dumps(description).encode()
    client.put_raw_buffer(_native.GUARD_HEADER + bytes(16), SOURCE, metadata)
    assert cause in read_in_go().stderr


def test_nests_cross_by_name(client, socket, go_program):
    features = {'é"\n': np.int64(1), "many": tuple(np.arange(2, 13)), "none": {}}
    client.staging_area("declared").put((features, np.int64(13)))
    client.staging_area("undeclared").put({"label": np.int64(7), "name": np.array(["é"])})
    printed = subprocess.check_output([go_program("tests/go/nests"), socket], text=True, timeout=60)
    assert printed.splitlines() == ["[1] [5] [13]", "[7] [é]"]
    got, label = client.staging_area("declared").get(timeout_ms=0)
    assert (got['é"\n'], got["many"], got["none"], label) == (1, features["many"], {}, 13)
