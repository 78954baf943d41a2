"""Reader groups, latest values and map staging areas, in TensorFlow."""

import random
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import data_flow_ops

from tfplasma.tensorflow import MapStagingArea, StagingArea, latest, publish

pytestmark = pytest.mark.usefixtures("default_store")
v1 = tf.compat.v1
PHRASES = ["already been removed", "already initialized", "strictly ordered", "combined size"]


def test_each_group_has_a_dataset_of_every_epoch(client):
    area = StagingArea([tf.int64], shared_name="a", groups=["x", "y"])
    for number in range(5):
        area.put([number])
        if number == 2:
            area.end_epoch()
    area.close()
    x, y = area.group("x").dataset(), StagingArea(shared_name="a").group("y").dataset()
    for data in (x, y):
        assert [list(data.as_numpy_iterator()) for _ in range(2)] == [[0, 1, 2], [3, 4]]


def test_a_saved_graph_publishes_and_reads_the_latest(client, tmp_path):
    module = tf.Module()

    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)])
    def double(after):
        version, value = latest("in", {"w": tf.TensorSpec([2]), "tag": tf.string}, after)
        return version, publish("out", [value["w"] * 2, value["tag"]])

    module.double = double
    tf.saved_model.save(module, tmp_path)
    for number in (1, 2):
        client.publish("in", {"w": np.float32([number, 5]), "tag": "t"})
    assert [int(v) for v in tf.saved_model.load(tmp_path).double(1)] == [2, 1]
    _, (doubled, tag) = client.latest("out")
    assert (doubled.tolist(), tag) == ([4, 10], b"t")
    with pytest.raises(tf.errors.DeadlineExceededError):
        latest("out", [tf.float32, tf.string], after=1, timeout_ms=10)
    with pytest.raises(tf.errors.InvalidArgumentError, match="other names"):
        latest("in", {"v": tf.float32, "tag": tf.string})


def test_a_keras_models_weights_cross_in_one_call_each(client):
    learner, actor = (keras.Sequential([keras.Input([3]), keras.layers.Dense(2)]) for _ in "ab")
    assert client.publish_weights("w", learner) == client.load_weights("w", actor) == 1
    np.testing.assert_array_equal(learner(np.ones((1, 3))), actor(np.ones((1, 3))))


def test_the_example_of_actors_learns():
    example = Path(__file__).parents[2] / "examples/actors/actors.py"
    last = subprocess.check_output([sys.executable, example], text=True).splitlines()[-1]
    assert float(last.split()[-1]) > 0.9


def outcome(session, op):
    try:
        return tf.nest.map_structure(lambda value: np.asarray(value).tolist(), session.run(op))
    except tf.errors.OpError as error:
        return error.error_code, [phrase for phrase in PHRASES if phrase in error.message]


class MapModel:
    """Knows enough to keep a program to calls that cannot block, and off TensorFlow's defects."""

    def __init__(self, capacity):
        self.capacity, self.ready, self.incomplete = capacity, {}, {}

    def allows_put(self, key, indices):
        has = self.incomplete.get(key, set())
        is_full = self.capacity and len(self.ready) >= self.capacity
        # TensorFlow keeps the part of a put that comes before the index that it refuses.
        fails_late = has & set(indices) and indices[0] not in has and len(indices) < 3
        return not (is_full or fails_late)

    def put(self, key, indices):
        has = self.incomplete.get(key, set())
        if len(indices) < 3 and not has & set(indices):
            self.incomplete[key] = has | set(indices)
        if len(indices) == 3 or len(self.incomplete[key]) == 3:
            self.ready.setdefault(key, {0, 1, 2})
            if len(indices) < 3:
                del self.incomplete[key]

    def allows_take(self, key, indices):
        has = self.ready.get(key)
        # TensorFlow likewise loses what a get has taken before the index that it refuses.
        return has is not None and (has >= set(indices) or indices[0] not in has)

    def get(self, key, indices):
        if self.ready[key] >= set(indices):
            self.ready[key] -= set(indices)
            if not self.ready[key]:
                del self.ready[key]


@pytest.mark.filterwarnings("ignore::tfplasma.StreamWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_map_behaves_as_tensorflows_does(seed):
    rng = random.Random(seed)
    names, model = ["z", "a", "m"] if seed % 2 else None, MapModel(rng.choice([0, 3]))
    types = [tf.int32, tf.int32, tf.string]
    with tf.Graph().as_default():
        areas = [
            kind(types, names=names, ordered=True, capacity=model.capacity)
            for kind in (data_flow_ops.MapStagingArea, MapStagingArea)
        ]
        program = []
        for step in range(150):
            action = rng.choice(["put"] * 6 + ["get", "get", "first", "peek", "sizes", "sizes"])
            key, indices = rng.randrange(-2, 4), sorted(rng.sample(range(3), rng.randint(1, 3)))
            key = min(model.ready, default=9) if action == "first" else key
            key_tensor = tf.constant(key, tf.int64)
            if step % 50 == 49:
                model.ready, model.incomplete = {}, {}
                program.append([area.clear() for area in areas])
            elif action == "put" and model.allows_put(key, indices):
                model.put(key, indices)
                values = [tf.constant([[step], [-step, 7], str(step)][i]) for i in indices]
                if names:
                    values = {names[i]: value for i, value in zip(indices, values, strict=True)}
                program.append([area.put(key_tensor, values, indices) for area in areas])
            elif action == "sizes":
                program.append([(area.size(), area.incomplete_size()) for area in areas])
            elif action == "peek" and model.allows_take(key, indices):
                program.append([area.peek(key_tensor, indices) for area in areas])
            elif action in ("get", "first") and model.allows_take(key, indices):
                model.get(key, indices)
                asked = key_tensor if action == "get" else None
                program.append([area.get(asked, indices) for area in areas])
        config = v1.ConfigProto(operation_timeout_in_ms=30_000)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with v1.Session(config=config) as session:
            for theirs, ours in program:
                assert outcome(session, ours) == outcome(session, theirs)
    assert len(program) > 50


def test_a_map_refuses_what_tensorflows_does(session):
    key, large = tf.constant(1, tf.int64), tf.zeros(100, tf.int8)
    results = []
    for kind in (data_flow_ops.MapStagingArea, MapStagingArea):
        area = kind([tf.int8, tf.int8], memory_limit=50)
        puts = area.put(key, [large], [0]), area.put(key, [large[:1]] * 2, [1, 0])
        results.append([outcome(session, put) for put in puts])
        with pytest.raises(ValueError, match="Indices must be supplied"):
            area.put(key, [large])
        with pytest.raises(ValueError, match="Datatypes do not match"):
            area.put(key, [key], [0])
        with pytest.raises(TypeError, match="Mixed types"):
            area.get(key, [0, "a"])
    assert results[0] == results[1]
    assert [phrases for _, phrases in results[1]] == [["combined size"], ["strictly ordered"]]
