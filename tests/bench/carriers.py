"""Ways to carry arrays from one process to another. Each has a sending end and a receiving end.

A sender stamps an array's last byte and sends it, or fills a message in place. A receiver gets a
NumPy array over the message, and returns its last byte. Each carrier buffers up to DEPTH messages.
"""

import ctypes
import importlib
import itertools
import os
from multiprocessing import shared_memory

import numpy as np

import tfplasma

DEPTH = 16


class Carrier:
    """It is made in one process, and then pickled to the process of each end, which opens it."""

    def __init__(self, processes, sockets, size):
        self.name, self.sockets, self.size = f"bench-{os.urandom(6).hex()}", sockets, size
        self.prepare(processes)

    def prepare(self, processes):
        pass

    def open(self, sends):
        pass

    def close(self):
        pass


class Area(Carrier):
    def open(self, sends):
        client = tfplasma.connect(self.sockets["tfplasma"])
        self.area = client.staging_area(self.name, [np.uint8], capacity=DEPTH)

    def send(self, array):
        self.area.put([array])

    def fill(self, value):
        with self.area.reserve([((self.size,), np.uint8)]) as (array,):
            array.fill(value)

    def receive(self):
        return int(self.area.get()[0][-1])

    def close(self):
        self.area.delete()


class Pipe(Carrier):
    def prepare(self, processes):
        self.receiving, self.sending = processes.Pipe()

    def send(self, array):
        self.sending.send_bytes(array)

    def receive(self):
        return int(np.frombuffer(self.receiving.recv_bytes(), np.uint8)[-1])


class Iceoryx(Carrier):
    """Publish and subscribe, with an event on which the receiver sleeps."""

    sleeps = True

    def open(self, sends):
        iox = importlib.import_module("iceoryx2")
        iox.set_log_level(iox.LogLevel.Error)
        self.node = iox.NodeBuilder.new().create(iox.ServiceType.Ipc)
        self.bytes = ctypes.c_uint8 * self.size
        name = iox.ServiceName.new(self.name)
        events = self.node.service_builder(name).event().open_or_create()
        messages = self.node.service_builder(name).publish_subscribe(iox.Slice[ctypes.c_uint8])
        messages = messages.enable_safe_overflow(False).subscriber_max_buffer_size(DEPTH)
        service = messages.open_or_create()
        if sends:
            self.port = service.publisher_builder().initial_max_slice_len(self.size).create()
            self.event = events.notifier_builder().create()
        else:
            self.port = service.subscriber_builder().create()
            self.event = events.listener_builder().create()

    def connect(self):
        """A subscriber drops messages unless it has looked once since its publisher came."""
        self.port.receive()

    def view(self, sample):
        return np.frombuffer(self.bytes.from_address(sample.payload_ptr), np.uint8)

    def publish(self, sample):
        sample.assume_init().send()
        if self.sleeps:
            self.event.notify()

    def send(self, array):
        sample = self.port.loan_slice_uninit(self.size)
        ctypes.memmove(sample.payload_ptr, array.ctypes.data, self.size)
        self.publish(sample)

    def fill(self, value):
        sample = self.port.loan_slice_uninit(self.size)
        self.view(sample).fill(value)
        self.publish(sample)

    def receive(self):
        while (sample := self.port.receive()) is None:
            if self.sleeps:
                self.event.blocking_wait()
        return int(self.view(sample)[-1])

    def close(self):
        del self.port, self.event, self.node


class PollingIceoryx(Iceoryx):
    """Its receiver never sleeps, and so takes a whole core even when nothing comes."""

    sleeps = False


class SharedMemory(Carrier):
    """A ring of warm segments that are reused, and two semaphores."""

    def prepare(self, processes):
        self.memory = shared_memory.SharedMemory(create=True, size=DEPTH * self.size)
        self.free, self.ready = processes.Semaphore(DEPTH), processes.Semaphore(0)

    def open(self, sends):
        self.segments = itertools.cycle(np.ndarray((DEPTH, self.size), np.uint8, self.memory.buf))

    def send(self, array):
        self.free.acquire()
        next(self.segments)[:] = array
        self.ready.release()

    def receive(self):
        self.ready.acquire()
        last = int(next(self.segments)[-1])
        self.free.release()
        return last

    def close(self):
        del self.segments
        self.memory.unlink()


class Vineyard(Carrier):
    """Blobs, which are its lightest objects. It has no queue, so their ids go through a pipe."""

    def prepare(self, processes):
        self.receiving, self.sending = processes.Pipe(duplex=False)
        self.free = processes.Semaphore(DEPTH)

    def open(self, sends):
        self.vineyard = importlib.import_module("vineyard")
        self.client = self.vineyard.connect(self.sockets["vineyard"])

    def send(self, array):
        self.free.acquire()
        blob = self.client.create_blob(self.size)
        blob.copy(0, array.ctypes.data, self.size)
        self.sending.send_bytes(int(blob.seal(self.client).id).to_bytes(8, "little"))

    def receive(self):
        blob_id = self.vineyard.ObjectID(int.from_bytes(self.receiving.recv_bytes(), "little"))
        last = int(np.frombuffer(self.client.get_blob(blob_id), np.uint8)[-1])
        self.client.delete(blob_id)
        self.free.release()
        return last
