"""The op library's GPU kernels, with or without a GPU."""

import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels

import tfplasma as plasma

# Each op's arguments that are always in host memory, and the one that may be on the device.
GPU_OPS = {
    "TensorToPlasma": (["plasma_object_id"], "input_tensor"),
    "PlasmaToTensor": (["plasma_object_id"], "tensor"),
    "PlasmaToTensors": (["plasma_object_id"], "tensors"),
    "PlasmaStage": (["handle", "producer"], "values"),
    "PlasmaUnstage": (["handle"], "values"),
    "PlasmaStagePeek": (["handle", "index"], "values"),
    "PlasmaStagingArea": (["handle"], None),
    "PlasmaQueueSize": (["handle", "size"], None),
    "PlasmaQueueJoin": (["handle", "producer"], None),
    "PlasmaQueueControl": (["handle", "producer", "failure"], None),
    "PlasmaQueueDataset": (["queue", "batch_size", "handle"], None),
    "PlasmaMapStage": (["handle", "key", "indices", "values"], None),
    "PlasmaMapUnstage": (["handle", "key", "indices", "taken_key", "values"], None),
    "PlasmaPublish": (["handle", "values", "version"], None),
    "PlasmaLatest": (["handle", "after", "version", "values"], None),
}
HOST_OPS = {
    "PlasmaBarrier",
    "PlasmaBarrierInsertMany",
    "PlasmaBarrierRemove",
    "PlasmaBarrierTakeMany",
}


def test_every_op_is_known_to_have_a_gpu_kernel_or_not(ops):
    names = {kernel.op for kernel in kernels.get_all_registered_kernels().kernel}
    assert {name for name in names if "Plasma" in name} == {*GPU_OPS, *HOST_OPS}


@pytest.mark.parametrize("op", GPU_OPS)
def test_the_registry_has_its_gpu_kernels(ops, op):
    assert tf.test.is_built_with_cuda()
    on_host, values = GPU_OPS[op]
    found = [
        (
            kernel.priority,
            list(kernel.host_memory_arg),
            [tf.as_dtype(t) for c in kernel.constraint for t in c.allowed_values.list.type],
        )
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "GPU"
    ]
    small_types = [(1, [*on_host, values], [tf.int32, tf.string])] if values else []
    assert sorted(found) == [(int(op.endswith("Dataset")), on_host, []), *small_types]


def tool(*command):
    return subprocess.check_output([*command, plasma.TF_PLASMA_OP_PATH], text=True)


def test_it_needs_no_library_of_cuda_and_exports_none_of_it():
    needed = re.findall(r"NEEDED.*\[(.*)\]", tool("readelf", "--dynamic"))
    assert "libtensorflow_framework.so.2" in needed
    assert not [name for name in needed if "cuda" in name]
    exported = tool("nm", "--dynamic", "--defined-only").split()[2::3]
    assert {name.partition("_")[0] for name in exported} == {"tfplasma"}


def test_its_cpu_kernels_read_in_place(ops, client, socket):
    object_id = client.put(np.arange(4.0))
    with tf.device("/cpu:0"):
        tensor = ops.plasma_to_tensor(object_id.binary(), tf.float64, socket)
    assert tensor.numpy().tolist() == [0, 1, 2, 3]
    assert client.list()[object_id]["ref_count"] == 1
