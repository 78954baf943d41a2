"""Data code that calls TensorFlow or Keras gives the same with any workers, also in a dataset."""

import datetime
import itertools
import threading

import h5py
import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

from helpers import assert_same
from numbered import Recorder
from sources import Items, flat
from tfplasma import Loader, StreamWarning

# A slow machine may take over ten seconds to import TensorFlow in a fresh worker.
pytestmark = [
    pytest.mark.filterwarnings("error::tfplasma.StreamWarning"),
    pytest.mark.filterwarnings("ignore:.*its workers are starting:tfplasma.StreamWarning"),
]


@pytest.fixture(params=[0, 2])
def workers(request):
    tf.zeros(1)  # TensorFlow has its threads from here on.
    return request.param


def pad(items, multiple=1):
    width = -(-max(map(len, items)) // multiple) * multiple
    return np.array([[*item, *[0] * (width - len(item))] for item in items])


def test_tensorflows_random_ops_are_distinct_and_fixed_by_the_seed():
    class Augmented:
        def __init__(self):
            self.rng, self.lock = tf.random.Generator.from_seed(1), threading.Lock()
            self.frozen, self.scale = scipy.stats.norm(), 1.0
            self.traced = tf.function(lambda x: x + tf.random.normal([]))

        def __len__(self):
            return 8

        def __getitem__(self, index):
            with self.lock:
                image = keras.layers.Rescaling(self.scale)(np.ones((400, 400, 3), np.float32))
            draws = [tf.random.uniform([]), tf.random.uniform([], seed=1), self.rng.uniform([])]
            draws += [self.traced(np.float32(0)), self.frozen.rvs()]
            draws += [tf.image.random_brightness(image, 0.5)[0, 0, 0] - self.scale]
            return image[0, 0, 0], np.array(draws, np.float32)

    def run(workers):
        source, epochs = Augmented(), []
        with Loader(source, 2, seed=0, workers=workers) as loader:
            for source.scale in (1.0, 3.0):
                epochs += loader.dataset().as_numpy_iterator() if epochs else loader
        return [np.concatenate(column) for column in zip(*epochs, strict=True)]

    tf.random.set_seed(7)
    wanted = float(tf.random.uniform([]))
    tf.random.set_seed(7)
    scales, draws = run(0)
    assert float(tf.random.uniform([])) == wanted
    assert scales.tolist() == [1] * 8 + [3] * 8
    assert len(np.unique(draws)) == draws.size
    assert_same(run(0)[1], draws)
    their_scales, their_draws = run(2)
    assert_same(their_scales, scales)
    assert_same(their_draws, draws)


def test_code_that_calls_tensorflow_may_hold_files_and_open_them_on_first_use(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = np.arange(4)
    (tmp_path / "lines").write_text("a")

    class Lazy:
        lines = None

        def __len__(self):
            return 4

        def __getitem__(self, index):
            self.lines = self.lines or open(tmp_path / "lines")  # noqa: SIM115
            return tf.negative(numbers[index] * keras.config.epsilon())

    tf.zeros(1)
    with h5py.File(tmp_path / "x.h5") as file, Loader(Lazy(), 2, workers=1) as loader:
        numbers = file["x"]
        try:
            for epsilon in (1, 2):
                keras.config.set_epsilon(epsilon)
                assert flat(loader) == [0, -epsilon, -2 * epsilon, -3 * epsilon]
        finally:
            keras.config.set_epsilon(1e-7)


def test_code_that_calls_tensorflow_and_cannot_be_pickled_runs_in_the_caller():
    tf.zeros(1)
    with open(__file__) as file:
        source = Items(
            6, lambda index: tf.add(index, int(file.closed)) if index > 1 else np.int32(index)
        )
        with Loader(source, 2, workers=2) as loader:
            with pytest.warns(StreamWarning, match="item 2, .*calls TensorFlow.*open file"):
                assert flat(loader) == list(range(6))
            for _ in range(2):
                assert flat(loader.dataset().as_numpy_iterator()) == list(range(6))


def test_numpy_and_pillow_run_in_forks_after_tensorflow_has_started(workers, tmp_path):
    keras.utils.save_img(tmp_path / "a.png", np.full((8, 8, 3), 9), scale=False)
    unpicklable = (n for n in [])
    source = Items(4, lambda _: unpicklable and keras.utils.load_img(tmp_path / "a.png"))
    with Loader(source, 2, workers=workers) as loader:
        assert [int(batch[0, 0, 0, 0]) for batch in loader.dataset()] == [9, 9]


@pytest.mark.parametrize("seed", [None, 5])
def test_image_data_generator_is_reshuffled_and_augmented(seed):
    def run(workers):
        images = np.random.default_rng(0).random((1, 6, 6, 3), np.float32).repeat(12, 0)
        generator = tf.keras.preprocessing.image.ImageDataGenerator(rotation_range=40)
        flow = generator.flow(images, np.arange(12), batch_size=4, seed=seed)
        with Loader(flow, seed=0, workers=workers) as loader:
            batches = [batch for _ in range(3) for batch in loader]
        return [np.concatenate(column) for column in zip(*batches, strict=True)]

    images, labels = run(2)
    epochs = labels.reshape(3, 12).tolist()
    assert [sorted(epoch) for epoch in epochs] == [list(range(12))] * 3
    assert len({tuple(epoch) for epoch in epochs}) == 3
    assert len({image.tobytes() for image in images}) > 30
    for got, wanted in zip((images, labels), run(0), strict=True):
        assert_same(got, wanted)


class Windows(keras.utils.PyDataset):
    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    @property
    def num_batches(self):
        return self.counts[0]

    def __getitem__(self, index):
        x = np.full((2, 1), index, np.float32)
        return x, x, None

    def on_epoch_end(self):
        self.counts = self.counts[1:] + self.counts[:1]


@pytest.mark.parametrize("pipeline", [lambda d: d, lambda d: d.map(lambda *xy: xy).prefetch(2)])
def test_keras_reads_each_epoch_of_a_py_dataset_whose_length_changes(workers, pipeline):
    with Loader(Windows([2, 5, 1]), workers=workers) as loader:
        seen = Recorder().fit_and_record(pipeline(loader.dataset()), epochs=4)
    assert seen == [list(range(count)) for count in (2, 5, 1, 2)]


def test_a_py_dataset_may_have_no_end(workers):
    with Loader(Windows([None]), workers=workers) as loader:
        assert [x[0, 0] for x, _, _ in itertools.islice(loader, 3)] == [0, 1, 2]
        data = loader.dataset()
        assert data.cardinality() == tf.data.INFINITE_CARDINALITY
        assert Recorder().fit_and_record(data, steps_per_epoch=2, epochs=2) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("persistent", [False, True])
def test_a_callback_may_change_the_source_between_epochs(workers, persistent):
    items = [(np.full((2, 1), n, np.float32),) * 2 for n in range(2)]
    grow = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: items.append(items[0]))
    with Loader(items, workers=workers, persistent=persistent) as loader:
        seen = Recorder().fit_and_record(loader.dataset(), [grow], epochs=3)
        assert loader.state_dict()["epoch"] == 3
    is_kept = persistent and workers > 0
    assert seen == ([[0, 1]] * 3 if is_kept else [[0, 1], [0, 1, 0], [0, 1, 0, 0]])


def test_persistent_workers_serve_datasets_and_loops_in_turn():
    def run(**options):
        with Loader(np.arange(12), 4, shuffle=True, seed=0, **options) as loader:
            first, second = loader.dataset(), loader.dataset()
            epochs = [np.array(list(data)) for data in (first, first, loader, second, first)]
            loader.set_epoch(1)
            return np.array([*epochs, list(first), list(first)])

    assert_same(run(workers=2, persistent=True), run(workers=0))


def test_pythons_numbers_have_one_dtype_in_a_dataset(workers):
    def through_dataset(source):
        with Loader(source, 1, workers=workers) as loader:
            return flat(loader.dataset().as_numpy_iterator())

    for items in ([[3, 1], [], [2]], [[1]] * 20 + [[]], [4] * 20 + [0.5], [["a"], []]):
        assert through_dataset(items) == [[b"a"] if item == ["a"] else item for item in items]
    for items in ([0.5] * 20 + [4], [np.float32(0.5)] * 20 + [4], [[]] * 20 + [[1, 2]]):
        assert through_dataset(Items(21, items.__getitem__)) == items
    with pytest.raises(tf.errors.OpError, match=r"dtype float64, but the first.*np.float32"):
        through_dataset(Items(21, lambda index: 4 if index < 20 else 0.5))


@pytest.mark.parametrize(
    ("item", "collate"),
    [
        (lambda length: [1] * length, pad),
        (lambda length: np.ones(length, np.float32), lambda items: pad(items, 8)),
        (
            lambda length: "a word " * length,
            lambda texts: pad([[*map(len, t.split())] for t in texts]),
        ),
        (lambda length: length, lambda lengths: pad([[1] * length for length in lengths])),
    ],
)
def test_text_may_grow_longer_when_there_is_a_collate(workers, item, collate):
    items = [item(40 if n == 50 else 3) for n in range(80)]
    with Loader(items, 2, collate=collate, workers=workers) as loader:
        widths = [batch.shape[1] for batch in loader.dataset()]
    assert widths == [collate(items[n : n + 2]).shape[1] for n in range(0, 80, 2)]


def test_what_a_collate_does_not_pad_keeps_its_size(workers):
    def collate(items):
        images, tokens = zip(*items, strict=True)
        return np.stack(images), pad(tokens)

    items = [(np.ones((4, 4, 3), np.float32), [1, 2])] * 6
    with Loader(items, 2, collate=collate, workers=workers) as loader:
        shapes = [spec.shape.as_list() for spec in loader.dataset().element_spec]
    assert shapes == [[None, 4, 4, 3], [None, None]]


def test_a_dataset_has_dates_as_counts_and_names_what_it_cannot_hold(workers):
    with Loader([{"day": datetime.date(1970, 1, 3)}], 1, workers=workers) as loader:
        assert next(iter(loader.dataset()))["day"].numpy().tolist() == [2]
    with (
        Loader([{"owner": None}], workers=workers) as loader,
        pytest.raises(TypeError, match=r"\['owner'\] is a NoneType"),
    ):
        loader.dataset()


def test_a_datasets_place_outlasts_the_store(store):
    with Loader(np.arange(400), 2, workers=1, store=store[0]) as loader:
        batches = iter(loader.dataset())
        assert len([next(batches) for _ in range(50)]) == 50
        store[1].kill()
        store[1].wait()
        assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (0, 50)


def test_a_source_that_a_pass_cannot_read_fails_the_dataset(workers):
    columns = {"x": [1, 2], "y": [1, 2]}
    with Loader(columns, 2, workers=workers) as loader:
        data = loader.dataset()
        columns["x"].append(3)
        with pytest.raises(tf.errors.OpError, match="one length"):
            next(iter(data))
        columns["y"].append(3)
        assert len(list(data)) == 2
