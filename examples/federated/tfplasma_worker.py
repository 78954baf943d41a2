"""Connects TensorFlow Federated 0.87.0 to a worker. Copy this file: it stands alone."""

from collections.abc import Mapping
from typing import Any

import grpc
import tensorflow_federated as tff


def connect(address: str = "localhost:10000", credentials: Any = None, timeout: float = 30) -> Any:
    """Make a worker run every TFF computation from now on.

    Args:
        address: The worker's host and port.
        credentials: The result of `grpc.ssl_channel_credentials`, for a worker that serves TLS.
        timeout: How many seconds to wait for the worker to answer.

    Returns:
        The execution context, which is now TFF's default.

    Raises:
        ConnectionError: No worker answered in time.
    """
    options = [(f"grpc.max_{way}_message_length", 2**31 - 1) for way in ("send", "receive")]
    if credentials is None:
        channel = grpc.insecure_channel(address, options)
    else:
        channel = grpc.secure_channel(address, credentials, options)
    # Without this check, a missing worker would make the first computation hang with no message.
    try:
        grpc.channel_ready_future(channel).result(timeout)
    except grpc.FutureTimeoutError:
        raise ConnectionError(f"no worker answered at {address} in {timeout} s") from None
    stub = tff.framework.RemoteExecutorGrpcStub(channel)

    def executor(cardinalities: Mapping[Any, int]) -> Any:
        # TFF disposes values in batches of 20 by default, so the worker would keep unused ones.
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
