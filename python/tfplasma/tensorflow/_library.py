"""Loads the op library, and serves as its host."""

import atexit
import ctypes
import functools
import os
from types import ModuleType

import tensorflow as tf

import tfplasma
from tfplasma import _native, _op_library
from tfplasma._private_store import default_socket


def _start_private_store(text: int, capacity: int) -> int:
    try:
        failed, answer = False, default_socket()
    except Exception as error:  # It must not escape into C.
        failed, answer = True, str(error)
    encoded = os.fsencode(answer)[: capacity - 1] + b"\0"
    ctypes.memmove(text, encoded, len(encoded))
    return failed


_STORE_STARTER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)(
    _start_private_store
)


@functools.cache
def load_ops() -> ModuleType:
    """Return the ops. The first call loads their library, which it may have to compile."""
    ops, path = _op_library.load(tf, may_compile=True)
    tfplasma.TF_PLASMA_OP_PATH = str(path)

    library = ctypes.CDLL(str(path))  # ops/host.h describes these calls.
    library.tfplasma_set_private_store_starter(_STORE_STARTER)
    library.tfplasma_adopt_gpus(ctypes.c_void_p(_native.SHARED_GPUS))
    _native.set_request_hook(ctypes.cast(library.tfplasma_sweep_holds, ctypes.c_void_p).value or 0)
    _set_hooks(library, _native.WARN_HOOK, _native.SIGINT_INTERRUPTS_HOOK)
    atexit.register(_set_hooks, library, 0, 0)  # TensorFlow's threads may outlive the interpreter.
    library.tfplasma_cancel_waits_on_sigint()
    return ops


def count_batches_taken(reader: int) -> int:
    """Return how many batches the newest iterator of a Loader's dataset has taken."""
    count = ctypes.CDLL(tfplasma.TF_PLASMA_OP_PATH).tfplasma_batches_taken
    count.restype = ctypes.c_int64
    return int(count(ctypes.c_int64(reader)))


def _set_hooks(library: ctypes.CDLL, warn: int, sigint_interrupts: int) -> None:
    library.tfplasma_set_warning_handler(ctypes.c_void_p(warn))
    library.tfplasma_set_sigint_filter(ctypes.c_void_p(sigint_interrupts))
