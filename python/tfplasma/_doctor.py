"""The checks of `tfplasma doctor` that need Python. It passes its version, and reads the JSON."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tfplasma
from tfplasma import _compiler, _native
from tfplasma._store import EXECUTABLE


class Finding(NamedTuple):
    check: str
    state: str
    detail: str
    remedy: str = ""


def _versions(command_version: str) -> Finding:
    ours = json.loads(subprocess.check_output([EXECUTABLE, "version", "--json"]))["version"]
    detail = f"{platform.python_version()}, with NumPy {np.__version__} and tfplasma {ours}"
    if ours != command_version:
        return Finding("Python", "warning", detail, "Install the command's release for it too.")
    return Finding("Python", "ok", detail)


def _broken_tensorflow(error: Exception) -> Finding:
    remedy = "Install it again."
    if np.lib.NumpyVersion(np.__version__) >= "2.6.0":
        remedy = "TensorFlow 2.22 needs an older NumPy: pip install 'numpy<2.6'"
    return Finding("TensorFlow", "fault", f"it does not load: {error}", remedy)


def _missing_library(error: ImportError) -> Finding:
    try:
        _compiler.Compiler(Path(), Path(tempfile.gettempdir()))
    except _compiler.BuildError as missing:
        return Finding("Op library", "fault", str(error), f"Compiling one will fail: {missing}.")
    remedy = "Compile it now, in about a minute: python -c 'import tfplasma.tensorflow'"
    return Finding("Op library", "warning", str(error), remedy)


def _op_library() -> Finding:
    try:
        tfplasma.load_plasma_tensorflow_op()
    except ImportError as error:
        return _missing_library(error)
    assert tfplasma.tf_plasma_op is not None
    with tfplasma.start_plasma_store(1 << 20) as (socket, _):
        object_id = tfplasma.connect(socket).put(np.array([7], np.float32)).binary()
        if tfplasma.tf_plasma_op.plasma_to_tensor(object_id, np.float32, socket)[0] != 7:
            return Finding("Op library", "fault", "it reads a wrong value", "Install it again.")
    return Finding("Op library", "ok", tfplasma.TF_PLASMA_OP_PATH)


def _gpus() -> Finding:
    try:
        count = _native.count_gpus()
    except Exception as error:
        if not os.path.exists("/dev/nvidiactl"):
            return Finding("GPU", "ok", "there is none of NVIDIA's, so tensors stay on the host")
        remedy = "Check $CUDA_VISIBLE_DEVICES, and that nvidia-smi runs."
        return Finding("GPU", "warning", f"the driver gives no GPU: {error}", remedy)
    detail = f"the driver finds {count}, and device= uploads straight from the store's memory"
    return Finding("GPU", "ok", detail)


def _gpu_kernels() -> Finding:
    import tensorflow as tf
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    count = len(tf.config.list_physical_devices("GPU"))
    if count == 0 and os.path.exists("/dev/nvidiactl"):
        remedy = "Check $CUDA_VISIBLE_DEVICES, and pip install 'tensorflow[and-cuda]'."
        return Finding("GPU kernels", "warning", "TensorFlow finds no GPU", remedy)
    if count == 0:
        return Finding("GPU kernels", "ok", "TensorFlow finds no GPU, so the ops run on the CPU")
    if tfplasma.tf_plasma_op is None:
        return Finding("GPU kernels", "ok", "the op library will have them once it is compiled")
    kernels = get_registered_kernels_for_op("PlasmaToTensors").kernel
    if any(kernel.device_type == "GPU" for kernel in kernels):
        return Finding("GPU kernels", "ok", f"the ops use them on TensorFlow's {count}")
    remedy = "They need NVIDIA's GPUs, and $TFPLASMA_GPU_KERNELS unset."
    return Finding("GPU kernels", "warning", "they are off, so TensorFlow does the copies", remedy)


def _findings(command_version: str) -> Iterator[Finding]:
    yield _versions(command_version)
    yield _gpus()
    if importlib.util.find_spec("tensorflow") is None:
        remedy = "Only the ops and dataset() need it: pip install tensorflow 'numpy<2.6'"
        yield Finding("TensorFlow", "warning", "it is not installed", remedy)
        return
    try:
        import tensorflow as tf
    except Exception as error:  # A broken installation can raise anything.
        yield _broken_tensorflow(error)
        return
    yield Finding("TensorFlow", "ok", tf.__version__)
    yield _op_library()
    yield _gpu_kernels()


if __name__ == "__main__":
    print(json.dumps([finding._asdict() for finding in _findings(sys.argv[1])]))
