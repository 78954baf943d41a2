"""Seeded random programs give the same values and statuses on TensorFlow's classes and on ours.

They keep to calls that cannot block, and step around TensorFlow's defects.
"""

import random

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import data_flow_ops

import tfplasma.tensorflow

pytestmark = pytest.mark.usefixtures("default_store")
v1 = tf.compat.v1
MODULES = [data_flow_ops, tfplasma.tensorflow]
PHRASES = [
    *("already has a value for component", "attempted to insert a brand new key"),
    *("Pending enqueues cancelled", "is already closed", "insufficient elements (requested"),
    "Attempted to insert tensors with combined size of",
]


def outcome(session, op, feeds):
    try:
        return tf.nest.map_structure(
            lambda value: np.asarray(value).tolist(), session.run(op, feeds)
        )
    except tf.errors.OpError as error:
        return error.error_code, [phrase for phrase in PHRASES if phrase in error.message]


@pytest.mark.parametrize("seed", range(10))
def test_staging_areas(session, seed):
    rng = random.Random(seed)
    capacity, limit = rng.choice([0, 3]), rng.choice([0, 150])
    x, text, index = v1.placeholder(tf.int16), v1.placeholder(tf.string), v1.placeholder(tf.int32)
    both = []
    for module in MODULES:
        area = module.StagingArea(
            [tf.int16, tf.string], names=["x", "text"], capacity=capacity, memory_limit=limit
        )
        ops = {"put": area.put({"x": x, "text": text}), "get": area.get(), "peek": area.peek(index)}
        both.append(ops | {"size": area.size(), "clear": area.clear()})
    sizes, blocked = [], 0
    for _ in range(150):
        name = rng.choice(["put"] * 5 + ["get"] * 3 + ["peek", "size", "size", "clear"])
        feeds = {
            x: [rng.randrange(99)] * rng.randrange(50),
            text: ["t" * rng.randrange(9)] * rng.randrange(3),
        }
        feeds[index] = rng.randrange(3) if name == "peek" else 0
        size = 2 * len(feeds[x]) + sum(24 + len(item) for item in feeds[text])
        too_large = limit and size > limit
        full = (capacity and len(sizes) == capacity) or (limit and sum(sizes) + size > limit)
        if (name == "put" and full and not too_large) or (
            name in ("get", "peek") and feeds[index] >= len(sizes)
        ):
            if (blocked := blocked + 1) < 4:  # TensorFlow's would hang.
                with pytest.raises(tf.errors.DeadlineExceededError):
                    session.run(both[1][name], feeds, v1.RunOptions(timeout_in_ms=10))
            continue
        assert outcome(session, both[0][name], feeds) == outcome(session, both[1][name], feeds)
        sizes = {"put": sizes + [size] * (not too_large), "get": sizes[1:], "clear": []}.get(
            name, sizes
        )


@pytest.mark.parametrize("seed", range(30))
def test_barriers(session, seed):
    rng = random.Random(seed)
    keys, count = v1.placeholder(tf.string, [None]), v1.placeholder(tf.int32, [])
    values = [v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.string, [None])]
    both = []
    for module in MODULES:
        barrier = module.Barrier([tf.float32, tf.string], [[2], []])
        ops = {i: barrier.insert_many(i, keys, values[i]) for i in range(2)}
        ops |= {
            "take": tuple(barrier.take_many(count)),
            "small": tuple(barrier.take_many(count, True)),
        }
        ops |= {"close": barrier.close(), "cancel": barrier.close(True)}
        both.append(ops | {"sizes": [barrier.ready_size(), barrier.incomplete_size()]})
    closed, incomplete = False, {}
    for step in range(60):
        name = rng.choice([0, 1] * 4 + ["take", "small"] + ["close", "cancel"] * (step > 40))
        # Order within one index is arbitrary, so only one key of a call is new.
        fed = [k for k, has in incomplete.items() if has != name and rng.random() < 0.5]
        extra = rng.choice("abcdef")
        fails = incomplete.get(extra) == name or (closed and extra not in incomplete)
        fed = [extra] if fails else list({*fed, extra})  # TensorFlow's inserts are not atomic.
        feeds = {keys: fed, count: rng.randrange(4), values[1]: [f"{k}{step}" for k in fed]}
        feeds[values[0]] = [[step, ord(k)] for k in fed]
        ready, waiting = session.run(both[0]["sizes"])
        assert [ready, waiting] == session.run(both[1]["sizes"])
        short = name in ("take", "small") and feeds[count] > ready
        if short and (not closed or (name == "take" and feeds[count] <= ready + waiting)):
            continue
        if name == "cancel" and closed and not waiting:
            continue  # TensorFlow's may never return.
        result = outcome(session, both[0][name], feeds)
        assert result == outcome(session, both[1][name], feeds)
        closed = closed or name in ("close", "cancel")
        if name == "cancel":
            incomplete.clear()
        elif name in (0, 1) and result is None:
            for key in fed:
                incomplete.pop(key) if key in incomplete else incomplete.setdefault(key, name)
