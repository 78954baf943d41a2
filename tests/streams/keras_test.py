"""Real Keras makes each step of a stream exactly once, or says why it cannot."""

import contextlib
import itertools
import threading
import time
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfplasma as plasma
from helpers import run_python
from numbered import Recorder
from tfplasma.tensorflow import Barrier, StagingArea

ROWS = 2


@pytest.fixture(autouse=True)
def said(default_store):
    """The stream's warnings. A test must take out those that it expects."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", plasma.StreamWarning)
        yield caught
    assert [str(warning.message) for warning in caught] == []


def numbered(lengths, first=0):
    numbers = itertools.count(first)
    return [list(itertools.islice(numbers, length)) for length in lengths]


def stream(epochs, kind="area", name="q"):
    """Returns a dataset of the epochs, which a thread writes as it is read."""
    client = plasma.connect()
    if kind == "area":
        queue = client.staging_area(name, capacity=2, producers=1)
    else:
        queue = client.barrier(name, [np.float32] * 2, [[1], [1]], producers=1)

    def write():
        with queue.producer(stop_quietly=True) as producer:
            for epoch in epochs:
                for number in epoch:
                    x = np.full((ROWS, 1), number, np.float32)
                    if kind == "area":
                        producer.put([x, x])
                    else:
                        for component in range(2):
                            producer.insert_many(component, [f"{number}/{r}" for r in "ab"], x)
                time.sleep(0.02)  # The reader is then often ahead of the epoch's end.
                producer.end_epoch()

    threading.Thread(target=write, daemon=True).start()
    if kind == "area":
        return StagingArea([tf.float32] * 2, [[None, 1]] * 2, shared_name=name).dataset()
    return Barrier([tf.float32] * 2, [[1], [1]], shared_name=name).dataset(ROWS)


PIPELINES = {
    "plain": lambda dataset: dataset,
    "map": lambda dataset: dataset.map(lambda x, y: (x + 0, y)),
    "prefetch": lambda dataset: dataset.prefetch(2),
}


def test_stopping_exactly_at_an_epochs_end():
    batches = stream(numbered([2] * 4)).repeat().take(2)
    assert [[int(x[0, 0]) for x, _ in batches] for _ in range(4)] == numbered([2] * 4)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_an_iterator_has_no_effect_until_its_first_read(pipeline):
    dataset = PIPELINES[pipeline](stream(numbered([3])))
    unread = iter(dataset)
    time.sleep(0.2)
    assert [int(x[0, 0]) for x, _ in dataset] == [0, 1, 2]
    del unread


@pytest.mark.parametrize("steps_per_execution", [1, 2])
@pytest.mark.parametrize("lengths", [[3, 4, 3, 3], [2, 7, 1, 5]])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_fit_reads_uneven_epochs_whole(pipeline, lengths, steps_per_execution):
    model, epochs = Recorder(steps_per_execution=steps_per_execution), numbered(lengths)
    assert model.fit_and_record(PIPELINES[pipeline](stream(epochs)), epochs=4) == epochs
    assert model.optimizer.iterations == sum(lengths)


@pytest.mark.parametrize("steps_per_execution", [1, 2])
@pytest.mark.parametrize("how", ["whole", "steps", "steps and repeat"])
@pytest.mark.parametrize("kind", ["area", "barrier"])
def test_fit_twice_with_validation(kind, how, steps_per_execution):
    training, validation = numbered([4] * 4), numbered([2] * 4, first=100)
    datasets = [stream(training, kind), stream(validation, kind, "validation")]
    options = {} if how == "whole" else {"steps_per_epoch": 4, "validation_steps": 2}
    if "repeat" in how:
        datasets = [dataset.repeat() for dataset in datasets]
    model, seen = Recorder(steps_per_execution=steps_per_execution), []
    for _ in range(2):
        seen += model.fit_and_record(datasets[0], validation_data=datasets[1], epochs=2, **options)
    assert seen == [t + v for t, v in zip(training, validation, strict=True)]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_steps_that_are_shorter_than_the_epoch_lose_nothing(pipeline):
    training = PIPELINES[pipeline](stream([range(6)]))
    validation = PIPELINES[pipeline](stream([range(100, 106)], name="validation"))
    seen = Recorder().fit_and_record(
        training, validation_data=validation, epochs=3, steps_per_epoch=2, validation_steps=2
    )
    assert seen == [[0, 1, 100, 101], [2, 3, 102, 103], [4, 5, 104, 105]]


@pytest.mark.parametrize("steps_per_execution", [1, 2])
@pytest.mark.parametrize("steps", [None, 4])
@pytest.mark.parametrize("kind", ["area", "barrier"])
def test_evaluate_and_predict_read_one_epoch_each(kind, steps, steps_per_execution):
    epochs = numbered([4] * 4)
    dataset, model, seen = (
        stream(epochs, kind),
        Recorder(steps_per_execution=steps_per_execution),
        [],
    )
    for _ in range(2):
        model.evaluate(dataset, steps=steps, verbose=0)
        seen.append(model.take_numbers())
        seen.append(model.predict(dataset, steps=steps, verbose=0)[::ROWS, 0].tolist())
    assert seen == epochs


@pytest.mark.parametrize("pipeline", ["plain", "map"])
def test_a_look_at_one_batch_takes_just_that_batch(pipeline):
    dataset = PIPELINES[pipeline](stream(numbered([4] * 3)))
    assert next(iter(dataset))[0][0, 0] == 0
    time.sleep(0.1)
    assert Recorder().fit_and_record(dataset, epochs=3) == [[1, 2, 3], *numbered([4, 4], 4)]


def test_a_trainer_that_restarts_in_mid_epoch_makes_every_remaining_step():
    dataset = stream(numbered([8] * 3))
    run_python("area = iter(plasma.connect().staging_area('q')); [next(area) for _ in range(6)]")
    assert Recorder().fit_and_record(dataset, epochs=3) == [[6, 7], *numbered([8, 8], 8)]


@pytest.mark.parametrize("devices", [["CPU:0"], ["CPU:0", "CPU:1"]])
def test_fit_and_evaluate_are_exact_under_a_strategy(devices):
    training, validation = numbered([5, 2, 6, 3]), numbered([2] * 3, first=100)
    with tf.distribute.MirroredStrategy(devices).scope():
        model = Recorder()
    dataset = stream(training)
    seen = model.fit_and_record(dataset, validation_data=stream(validation, name="v"), epochs=3)
    assert seen == [t + v for t, v in zip(training, validation, strict=False)]
    model.evaluate(dataset, verbose=0)
    assert model.take_numbers() == training[3]


def without_autotuning(dataset):
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.prefetch(2).with_options(options)


READING_AHEAD = {
    "prefetch": lambda dataset: dataset.prefetch(2),
    "prefetch of the whole epoch": lambda dataset: dataset.prefetch(100),
    "parallel map": lambda dataset: dataset.map(lambda x, y: (x + 0, y), num_parallel_calls=2),
    "shuffle": lambda dataset: dataset.shuffle(100),
    "repeat": lambda dataset: dataset.repeat().prefetch(2).take(20),
    "no autotuning": without_autotuning,
    "strategy": lambda data: tf.distribute.MirroredStrategy().experimental_distribute_dataset(data),
}


@pytest.mark.parametrize("pipeline", READING_AHEAD)
def test_dropping_what_was_read_ahead_gives_a_warning(pipeline, said):
    dataset = READING_AHEAD[pipeline](stream(numbered([10] * 2)))
    look = iter(dataset)
    next(look)
    time.sleep(0.3)
    del look
    assert not said
    next(iter(dataset))
    assert all(word in str(said[0].message) for word in ["read ahead", "tfplasma.Loader"])
    said.clear()


@pytest.mark.parametrize("pipeline", [*READING_AHEAD.keys() - {"repeat"}, "cache"])
def test_reading_ahead_to_the_end_gives_no_warning(pipeline):
    source = stream(numbered([4] * 3))
    for _ in range(3):
        dataset = source.cache() if pipeline == "cache" else READING_AHEAD[pipeline](source)
        assert len(list(dataset)) == 4


def test_an_epoch_with_no_batch_gives_a_warning(said):
    assert Recorder().fit_and_record(stream([[0, 1]]), epochs=2) == [[0, 1], []]
    assert all(word in str(said[0].message) for word in ["had no batch", "tfplasma.Loader"])
    said.clear()


def test_an_empty_epoch_does_not_end_a_repeat():
    assert [int(x[0, 0]) for x, _ in stream([[0], [], [1]]).repeat()] == [0, 1]


def test_early_stopping_ends_the_loader_quietly():
    stop = keras.callbacks.EarlyStopping("loss", patience=0)
    threads = set(threading.enumerate())
    dataset = stream(numbered([2] * 100))
    (loader,) = set(threading.enumerate()) - threads
    assert len(Recorder().fit_and_record(dataset, [stop], epochs=100)) == 2
    plasma.connect().staging_area("q").close()
    loader.join(30)
    with contextlib.suppress(plasma.OutOfRange):
        assert len(list(dataset)) <= 2  # The producer has not failed.
    assert not loader.is_alive()


def test_other_datasets_are_left_alone():
    stream([[0]])
    x = np.arange(3, dtype=np.float32).reshape(3, 1, 1)
    plain = tf.data.Dataset.from_tensor_slices((x, x))
    assert Recorder().fit_and_record(plain, epochs=2, steps_per_epoch=3) == [[0, 1, 2]] * 2
