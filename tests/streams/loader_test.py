"""A Loader feeds real Keras whole passes, and a killed run resumes to the same weights."""

import gc

import keras
import numpy as np
import pandas
import pytest
import scipy.sparse
import tensorflow as tf

from helpers import assert_same, place_in_store
from numbered import Recorder
from sources import Items
from tfplasma import Loader, ProducerFailed, StreamWarning

pytestmark = pytest.mark.filterwarnings("error::tfplasma.StreamWarning")
ALL = list(range(6))
X = np.repeat(np.arange(6, dtype=np.float32), 2)[:, None]  # Each batch of two has its number.


def dataset(workers, **options):
    return Loader((X, X), 2, workers=workers, **options).dataset()


PIPELINES = {
    "plain": lambda data: data,
    "prefetch": lambda data: data.map(lambda *xy: xy).prefetch(4),
}


@pytest.mark.parametrize("steps_per_execution", [1, 4])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_pass_is_whole_whatever_keras_does(workers, pipeline, steps_per_execution):
    data = PIPELINES[pipeline](dataset(workers))
    model = Recorder(steps_per_execution=steps_per_execution)
    gc.collect()  # The dataset alone keeps its loader alive.
    assert next(iter(data))[0][0, 0] == 0
    for _ in range(2):
        assert model.fit_and_record(data, epochs=2) == [ALL] * 2
    seen = model.fit_and_record(data, validation_data=data, validation_steps=4, epochs=2)
    assert seen == [ALL + ALL[:4]] * 2
    seen = model.fit_and_record(data.repeat(), steps_per_epoch=4, validation_data=data, epochs=2)
    assert seen == [[0, 1, 2, 3, *ALL], [4, 5, 0, 1, *ALL]]
    model.evaluate(data, verbose=0)
    assert model.take_numbers() == ALL
    assert_same(model.predict(data, verbose=0), X)


def test_the_length_is_known(workers):
    data = dataset(workers, drop_remainder=True)
    assert (len(data), data.element_spec[0].shape) == (6, [2, 1])
    assert Recorder().fit_and_record(data, steps_per_epoch=6, epochs=3) == [ALL] * 3
    if workers:
        assert data.map(lambda *xy: xy).prefetch(1).cardinality() == 6


def test_under_a_strategy(workers):
    with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        model = Recorder()
    data = dataset(workers)
    assert model.fit_and_record(data, validation_data=data, epochs=2) == [ALL * 2] * 2
    assert_same(model.predict(data, verbose=0), X)


def test_a_dataset_has_numpys_batches_and_advances_on_a_first_read(workers):
    reference = Loader(np.arange(20), 4, shuffle=True, seed=3, workers=0)
    data = Loader(np.arange(20), 4, shuffle=True, seed=3, workers=workers).dataset().prefetch(2)
    unread = iter(data)
    for _ in range(2):
        assert_same(np.array(list(data)), np.array(list(reference)))
    del unread


def test_a_functions_uneven_epochs_are_whole(workers):
    def batches(index, count, epoch):
        return ((X[2 * n :][:2],) * 2 for n in range(index, [2, 6, 3][epoch % 3], count))

    data = Loader(batches, workers=workers).dataset()
    assert Recorder().fit_and_record(data, epochs=3) == [ALL[:2], ALL, ALL[:3]]


class Shuffling(keras.utils.PyDataset):
    def __init__(self):
        super().__init__()
        self.order, self.epochs_ended = np.arange(6), 0
        self.noise = keras.layers.GaussianNoise(1)

    @property
    def num_batches(self):
        return 6

    def __getitem__(self, index):
        draws = self.noise(np.zeros(1), training=True), keras.random.uniform([1])
        return [self.order[index : index + 1], np.array([self.epochs_ended])], np.concatenate(draws)

    def on_epoch_end(self):
        np.random.shuffle(self.order)
        self.epochs_ended += 1


def test_a_py_dataset_gets_its_hooks_and_keras_its_seeds():
    def run(workers):
        with Loader(Shuffling(), seed=0, workers=workers) as loader:
            epochs = [list(loader) for _ in range(3)]
            loader.set_epoch(1)
            epochs.append(list(loader))
        return np.array([[np.concatenate([*x, draws]) for x, draws in epoch] for epoch in epochs])

    epochs = run(0)
    assert [sorted(epoch[:, 0]) for epoch in epochs] == [ALL] * 4
    assert epochs[:, 0, 1].tolist() == [0, 1, 2, 1]
    assert epochs[0, :, 0].tolist() == ALL != epochs[1, :, 0].tolist()
    assert_same(epochs[3], epochs[1])
    assert len(np.unique(epochs[:3, :, 2:])) == 3 * 6 * 2
    with pytest.MonkeyPatch.context() as patch:
        # A slow machine may take over ten seconds to import TensorFlow three times.
        patch.setattr("tfplasma._errors.warn", lambda _: None)
        assert_same(run(2), epochs)


def test_frames_tensors_text_and_sparse_rows_arrive(workers):
    frame = pandas.DataFrame({"age": np.int8([1, 2, 3]), "city": ["Oslo", "Århus", "Rome"]})
    source = frame, tf.range(3), scipy.sparse.eye(3, format="coo", dtype=np.float32)
    features, labels, sparse = next(iter(Loader(source, 2, workers=workers).dataset()))
    assert (features["age"].dtype, labels.numpy().tolist()) == (tf.int8, [0, 1])
    assert features["city"].numpy().tolist() == [b"Oslo", "Århus".encode()]
    assert_same(tf.sparse.to_dense(sparse).numpy(), np.eye(2, 3, dtype=np.float32))


def test_shapes_that_vary_are_found_or_can_be_declared(workers):
    def widths(batches):
        return [batch["ids"].shape[1] for batch in batches]

    early = [{"ids": np.ones((2, n))} for n in [3, 5, 4]]
    assert widths(Loader(early, workers=workers).dataset()) == [3, 5, 4]
    late = Loader([{"ids": np.ones((2, 3 + n // 999))} for n in range(1000)], workers=workers)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shapes="):
        list(late.dataset())
    assert widths(late.dataset(shapes={"ids": [None, None]}))[-2:] == [3, 4]


def test_a_failure_reaches_the_dataset_at_its_place(workers):
    loader = Loader([4, 2, 0, 1], collate=lambda n: 4 // n, workers=workers)
    batches = iter(loader.dataset())
    assert [next(batches), next(batches)] == [1, 2]
    with pytest.raises(tf.errors.OpError, match=r"(?s)item 2, in epoch 0.*ZeroDivisionError"):
        next(batches)
    with pytest.raises(ProducerFailed, match="item 0"):
        Loader([0], collate=lambda n: 4 // n, workers=workers).dataset()
    with pytest.raises(ValueError, match="no batch"):
        Loader([], workers=workers).dataset()


def test_a_batch_is_read_in_place_and_may_be_changed_in_place():
    def double(x):
        x *= 2
        return x

    data = Loader(np.ones((4, 1 << 18), np.float32), 2, workers=1).dataset()
    assert place_in_store(next(iter(data))) is not None
    doubled = data.map(lambda x: tf.numpy_function(double, [x], tf.float32))
    assert [float(tf.reduce_mean(batch)) for _ in range(2) for batch in doubled] == [2] * 4


def test_a_checkpoint_refuses_epochs_that_are_not_passes(tmp_path):
    loader = Loader((X, X), 2, workers=0)
    with pytest.raises(ValueError, match="one pass"):
        Recorder().fit_and_record(
            loader.dataset().repeat(), [loader.checkpoint_callback(tmp_path)], steps_per_epoch=4
        )


def test_keras_on_tensorflow_makes_a_step_for_each_batch_that_a_sampler_and_skipping_leave(workers):
    def make(index):
        if index in (2, 3, 4):
            raise OSError("corrupt")
        return np.ones(2, np.float32), 1.0

    batches = [[0, 1], [2, 3], [4, 5], [6], [7, 8, 9]] * 8
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    loader = Loader(Items(10, make), batch_sampler=batches, on_error="skip", workers=workers)

    def fit():
        with loader:
            model.fit(loader.keras(), epochs=2, verbose=0)
            return loader.stats()["skipped_items"]

    with pytest.warns(StreamWarning, match="the Loader (skips|has skipped)"):
        assert set(fit()) == {2, 3, 4}
    assert model.optimizer.iterations.numpy() == 2 * 32
