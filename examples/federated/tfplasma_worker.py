"""Connects TensorFlow Federated 0.87.0 to a worker. Copy this file: it stands alone."""

from collections.abc import Mapping
from typing import Any

import grpc
import tensorflow_federated as tff


def connect(address: str = "localhost:10000", credentials: Any = None, timeout: float = 30) -> Any:
    """Make the worker at `address` run every computation, and return that context.

    `credentials` are from `grpc.ssl_channel_credentials`, for a worker that serves TLS.
    """
    options = [(f"grpc.max_{way}_message_length", 2**31 - 1) for way in ("send", "receive")]
    if credentials is None:
        channel = grpc.insecure_channel(address, options)
    else:
        channel = grpc.secure_channel(address, credentials, options)
    try:  # Or the first call would wait for ever, and say nothing.
        grpc.channel_ready_future(channel).result(timeout)
    except grpc.FutureTimeoutError:
        raise ConnectionError(f"no worker answered at {address} in {timeout} s") from None
    stub = tff.framework.RemoteExecutorGrpcStub(channel)

    def executor(cardinalities: Mapping[Any, int]) -> Any:
        # By default, the worker would hold up to 19 dead values.
        remote = tff.framework.RemoteExecutor(stub, dispose_batch_size=1)
        remote.set_cardinalities({tff.CLIENTS: 0, **cardinalities})
        return remote

    context = tff.framework.SyncExecutionContext(
        tff.framework.ResourceManagingExecutorFactory(executor),
        tff.backends.native.desugar_and_transform_to_native,
        transform_args=tff.tensorflow.transform_args,
        transform_result=tff.tensorflow.transform_result,
    )
    tff.framework.set_default_context(context)
    return context
