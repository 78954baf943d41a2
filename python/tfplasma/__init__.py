"""Hand tensors between processes on one machine with no copy.

It has every public name of `pyarrow.plasma` 11.
"""

import importlib.util as _importlib_util
import warnings as _warnings
from types import ModuleType as _ModuleType

from tfplasma import _op_library, samplers
from tfplasma._buffer import PlasmaBuffer
from tfplasma._client import ObjectNotAvailable, PlasmaClient, connect
from tfplasma._errors import (
    OutOfRange,
    PlasmaObjectExists,
    PlasmaObjectNotFound,
    PlasmaStoreFull,
    ProducerFailed,
    QueueClosed,
    StreamWarning,
)
from tfplasma._loader.cached import cached
from tfplasma._loader.loader import Loader
from tfplasma._object_id import ObjectID
from tfplasma._store import start_plasma_store

__all__ = [
    "TF_PLASMA_OP_PATH",
    "Loader",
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
    "StreamWarning",
    "build_plasma_tensorflow_op",
    "cached",
    "connect",
    "load_plasma_tensorflow_op",
    "samplers",
    "start_plasma_store",
    "tf_plasma_op",
]

TF_PLASMA_OP_PATH = str(_op_library.SHIPPED)
"""The op library that is loaded, and until then the shipped one."""

tf_plasma_op: _ModuleType | None = None
"""The ops, once the op library is loaded."""


def load_plasma_tensorflow_op() -> None:
    """Import TensorFlow, load the op library, and set `tf_plasma_op`.

    It never compiles: if no library fits this TensorFlow, it raises ImportError.
    """
    import tensorflow as tf

    _op_library.load(tf, may_compile=False)
    build_plasma_tensorflow_op()


def build_plasma_tensorflow_op() -> None:
    """Load the op library, and first compile one if none fits this TensorFlow.

    As in pyarrow, it is no error if TensorFlow is not installed.
    """
    if _importlib_util.find_spec("tensorflow") is None:
        _warnings.warn("TensorFlow is not installed, so tf_plasma_op stays None", stacklevel=2)
        return
    from tfplasma.tensorflow._library import load_ops

    global tf_plasma_op
    tf_plasma_op = load_ops()
