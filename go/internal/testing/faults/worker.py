"""The Python and TensorFlow workers, which do what worker_test.go describes: worker.py KIND

Importing takes long, so this process forks a worker for each input line "start SOCKET JOURNAL
CYCLES NUMBER TRANSPORT", and prints its pid. It keeps that pid from reuse until "reap PID".
"""

import os
import sys
import traceback

import numpy as np

import tfplasma as plasma

SMALL, LARGE = 16, 40_000


def id_of(tag):
    return plasma.ObjectID(tag.to_bytes(20, "little"))


class NumPyCalls:
    def __init__(self, socket):
        self.client = plasma.connect(socket)
        self.area = self.client.staging_area("area", [np.int64])
        self.barrier = self.client.barrier("barrier", [np.int64] * 2, [[SMALL], [LARGE]])

    def put(self, tag, array):
        self.client.put(array, id_of(tag))

    def get_and_delete(self, tag):
        array = self.client.get(id_of(tag))
        self.client.delete([id_of(tag)])
        return array


class TensorFlowCalls:
    def __init__(self, socket):
        self.store = {"plasma_store_socket_name": socket}
        self.area = StagingArea([tf.int64], shared_name="area", store=socket)
        self.barrier = Barrier([tf.int64] * 2, [[SMALL], [LARGE]], "barrier", store=socket)

    def put(self, tag, array):
        plasma.tf_plasma_op.tensor_to_plasma([array], id_of(tag).binary(), **self.store)

    def get_and_delete(self, tag):
        read = plasma.tf_plasma_op.plasma_to_tensor
        return read(id_of(tag).binary(), tf.int64, delete=True, **self.store)


def tag_in(*arrays):
    (tag,) = {bound for a in map(np.asarray, arrays) for bound in (a.min(), a.max())}
    return tag


def cycle(calls, note, first_tag):
    for tag, size in enumerate([SMALL, LARGE], first_tag):
        calls.put(tag, np.full(size, tag))
        view = calls.get_and_delete(tag)
        note(f"offering {tag}")
        calls.area.put([np.full(size, tag)])
        note(f"offered {tag}\ntaking 0")
        note(f"took {tag_in(*calls.area.get())}")
        assert tag_in(view) == tag
    tag = first_tag + 2
    note(f"offering {tag}")
    for component, size in enumerate([SMALL, LARGE]):
        calls.barrier.insert_many(component, [str(tag)], np.full((1, size), tag))
    note(f"offered {tag}\ntaking 0")
    note(f"took {tag_in(*calls.barrier.take_many(1).values)}")


def area_cycle(calls, note, tag):
    note(f"offering {tag}")
    calls.area.put([np.full(SMALL, tag)])
    note(f"offered {tag}\ntaking 0")
    note(f"took {tag_in(*calls.area.get())}")


def work(socket, journal_path, cycles, number, transport):
    os.environ["TFPLASMA_TRANSPORT"] = transport
    journal = os.open(journal_path, os.O_WRONLY | os.O_APPEND)

    def note(text):
        os.write(journal, f"{text}\n".encode())

    try:
        calls = TensorFlowCalls(socket) if sys.argv[1] == "tensorflow" else NumPyCalls(socket)
        repeat = area_cycle if sys.argv[1] == "python-area" else cycle
        for count in range(int(cycles)):
            repeat(calls, note, (int(number) << 32) + 3 * count)
        note("done 0")
    except BaseException:
        traceback.print_exc()
        note("failed 0")
    finally:
        os._exit(0)


if sys.argv[1] == "tensorflow":
    import tensorflow as tf

    from tfplasma.tensorflow import Barrier, StagingArea

    plasma.build_plasma_tensorflow_op()

for line in sys.stdin:
    order, *arguments = line.split()
    if order == "reap":
        os.waitpid(int(arguments[0]), 0)
    else:
        print(os.fork() or work(*arguments), flush=True)
