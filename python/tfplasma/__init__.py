"""Hand tensors between processes on one machine with no copy.

It has every public name of `pyarrow.plasma` 11.
"""

import importlib.util as _importlib_util
import warnings as _warnings
from pathlib import Path as _Path
from types import ModuleType as _ModuleType

from tfplasma._buffer import PlasmaBuffer
from tfplasma._client import ObjectNotAvailable, PlasmaClient, connect
from tfplasma._errors import (
    OutOfRange,
    PlasmaObjectExists,
    PlasmaObjectNotFound,
    PlasmaStoreFull,
    ProducerFailed,
    QueueClosed,
)
from tfplasma._object_id import ObjectID
from tfplasma._store import start_plasma_store

__all__ = [
    "TF_PLASMA_OP_PATH",
    "ObjectID",
    "ObjectNotAvailable",
    "OutOfRange",
    "PlasmaBuffer",
    "PlasmaClient",
    "PlasmaObjectExists",
    "PlasmaObjectNotFound",
    "PlasmaStoreFull",
    "ProducerFailed",
    "QueueClosed",
    "build_plasma_tensorflow_op",
    "connect",
    "load_plasma_tensorflow_op",
    "start_plasma_store",
    "tf_plasma_op",
]

TF_PLASMA_OP_PATH = str(_Path(__file__).parent / "_ops" / "libtfplasma_ops.so")

tf_plasma_op: _ModuleType | None = None
"""The ops, once the op library is loaded."""


def load_plasma_tensorflow_op() -> None:
    """Import TensorFlow, load the op library, and set `tf_plasma_op`."""
    from tfplasma.tensorflow._library import load_ops

    global tf_plasma_op
    tf_plasma_op = load_ops()


def build_plasma_tensorflow_op() -> None:
    """Load the op library. As in pyarrow, it is no error if TensorFlow is not installed."""
    if _importlib_util.find_spec("tensorflow") is None:
        _warnings.warn("TensorFlow is not installed, so tf_plasma_op stays None", stacklevel=2)
    else:
        load_plasma_tensorflow_op()
