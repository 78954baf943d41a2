"""Hand tensors between processes on one machine with no copy."""

from types import ModuleType

from tfplasma._client import ObjectNotAvailable, PlasmaClient, connect
from tfplasma._errors import PlasmaObjectExists, PlasmaObjectNotFound, PlasmaStoreFull
from tfplasma._object_id import ObjectID
from tfplasma._store import start_plasma_store

__all__ = [
    "ObjectID",
    "ObjectNotAvailable",
    "PlasmaClient",
    "PlasmaObjectExists",
    "PlasmaObjectNotFound",
    "PlasmaStoreFull",
    "build_plasma_tensorflow_op",
    "connect",
    "start_plasma_store",
    "tf_plasma_op",
]

tf_plasma_op: ModuleType | None = None
"""The ops, once `build_plasma_tensorflow_op` has run."""


def build_plasma_tensorflow_op() -> None:
    """Import TensorFlow, load the op library, and set `tf_plasma_op`."""
    from tfplasma.tensorflow import _load_ops

    global tf_plasma_op
    tf_plasma_op = _load_ops()
