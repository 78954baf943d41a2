"""Uploads from the store into PyTorch's tensors on one of NVIDIA's GPUs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tfplasma import _native
from tfplasma._loader.workers.read_ahead import Holder


def can_upload_to(device: Any) -> bool:
    """PyTorch's build for AMD's GPUs also calls them "cuda"."""
    return device is not None and device.type == "cuda" and torch.version.cuda is not None


class TorchUploads:
    """Serves one pass. A device with no index stands for the one that is current now."""

    def __init__(self, device: Any) -> None:
        self.device = torch.empty(0, device=device).device
        self._feed = _native.GpuFeed(self.device.index)

    def start(self, tensors: list[Any], holder: Holder) -> Callable[[], list[Any]]:
        """Start to upload tensors from the host, and return what hands their copies over.

        The copies are ordinary tensors of the current stream. Nothing waits for the GPU when they
        are handed over: the stream's later work does.
        """
        self._feed.sweep()  # It frees the tensors that only their finished uploads have kept.
        allocating = torch.cuda.current_stream(self.device)
        copies = [torch.empty_like(tensor, device=self.device) for tensor in tensors]
        # A tensor with gaps in its memory has other strides than its copy.
        sources = [
            tensor if tensor.stride() == copy.stride() else torch.empty_like(tensor).copy_(tensor)
            for tensor, copy in zip(tensors, copies, strict=True)
        ]
        segments = [
            (copy.data_ptr(), source.data_ptr(), source.nbytes)
            for copy, source in zip(copies, sources, strict=True)
        ]
        upload = self._feed.start(allocating.cuda_stream, holder, segments, copies)

        def finish() -> list[Any]:
            using = torch.cuda.current_stream(self.device)
            self._feed.make_wait(using.cuda_stream, upload)
            for copy in copies if using != allocating else ():
                copy.record_stream(using)
            return copies

        return finish
