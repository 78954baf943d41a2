"""PyTorch and JAX read an object where it lies, and PyTorch writes one there."""

import jax
import numpy as np
import torch

import tfplasma as plasma

client = plasma.connect()
object_id = plasma.ObjectID.from_random()
draft = client.create_array(object_id, (1000,), np.float32)
torch.arange(1000, out=torch.from_dlpack(draft))
client.seal(object_id)

view = client.get(object_id)
tensor = torch.from_dlpack(view)  # Never change it in place: clone() it first.
array = jax.device_put(view)  # JAX's from_dlpack refuses read-only memory.
for name, total, address in [
    ("PyTorch", tensor.sum(), tensor.data_ptr()),
    ("JAX", array.sum(), array.unsafe_buffer_pointer()),
]:
    print(f"{name}: sum {total:.0f},", "in place" if address == view.ctypes.data else "copied")
