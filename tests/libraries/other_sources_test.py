"""A Loader reads Hugging Face's datasets and HDF5 files, and runs albumentations and JAX."""

import io

import albumentations
import datasets
import h5py
import jax
import numpy as np
import PIL.Image
import PIL.ImageFile
import polars as pl
import pytest
import torch

from helpers import assert_same
from sources import Items, flat, read
from tfplasma import Loader

pytestmark = [
    pytest.mark.filterwarnings("error::tfplasma.StreamWarning"),
    pytest.mark.filterwarnings("ignore:.*its workers are starting:tfplasma.StreamWarning"),
]


def test_a_hugging_face_dataset_feeds_jax(tmp_path):
    columns = {
        "text": ["ein Bär", "b", "c"],
        "ids": [[1, 2], [3, 4], [5, 6]],
        "image": [PIL.Image.new("RGB", (4, 2), (n, n, n)) for n in range(3)],
    }
    in_memory = datasets.Dataset.from_dict(columns)
    in_memory.save_to_disk(tmp_path / "saved")
    for dataset in [in_memory, datasets.load_from_disk(tmp_path / "saved")]:
        first, last = read(dataset, 2)
        total = jax.jit(lambda ids, image: ids.sum() + image.max())(last["ids"], last["image"])
        assert (first["text"].tolist(), first["image"].shape) == (["ein Bär", "b"], (2, 2, 4, 3))
        assert total == 13


def test_a_hugging_face_transform_sees_whole_batches(workers):
    dataset = datasets.Dataset.from_dict({"x": [1.0, 2.0, 3.0, 6.0]})
    dataset.set_transform(lambda rows: {"x": [x - np.mean(rows["x"]) for x in rows["x"]]})
    (batch,) = read(dataset, 4, workers=workers)
    assert batch["x"].tolist() == next(iter(torch.utils.data.DataLoader(dataset, 4)))["x"].tolist()


def test_a_shuffled_hugging_face_stream_gives_each_row_once():
    rows = datasets.Dataset.from_dict({"n": range(100)})
    stream = rows.to_iterable_dataset(num_shards=16).shuffle(seed=1, buffer_size=10)
    orders = [flat(b["n"] for b in read(stream, 8, seed=0, workers=n)) for n in (0, 2)]
    assert (sorted(orders[0]), orders[1]) == (list(range(100)), orders[0])


def test_an_hdf5_file_that_is_open_already(workers, tmp_path):
    x = np.random.default_rng(0).random((300, 50))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(7, 50), compression="gzip")
    with h5py.File(tmp_path / "x.h5") as file:
        for source in (Items(300, lambda i: (file["x"][i], i)), (file["x"], np.arange(300))):
            for rows, indices in read(source, 16, shuffle=True, workers=workers):
                assert_same(rows, x[indices])


def test_albumentations_draws_anew_for_each_batch():
    def images(workers):
        steps = [albumentations.GaussNoise(p=1), albumentations.Rotate(p=1)]
        augment, image = albumentations.Compose(steps), np.full((256, 256, 3), 128, np.uint8)
        augment(image=image)  # OpenCV starts its threads.
        source = Items(8, lambda _: augment(image=image)["image"])
        with Loader(source, 1, seed=0, workers=workers) as loader:
            return [batch.tobytes() for _ in range(2) for batch in loader]

    assert len(set(images(2))) == 16
    assert images(2) == images(0)


def test_pillows_settings_and_an_image_that_is_moved_from_frame_to_frame(workers, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    PIL.Image.fromarray(noise).save(jpeg := io.BytesIO(), "JPEG")
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    cut = Items(2, lambda _: PIL.Image.open(io.BytesIO(jpeg.getvalue()[:-300])))
    assert read(cut, 2, workers=workers)[0].shape == (2, 64, 64, 3)
    frames = [PIL.Image.new("L", (2, 2), n) for n in range(3)]
    frames[0].save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=frames[1:])
    pages = PIL.Image.open(tiff)
    (batch,) = read(Items(3, lambda n: pages.seek(n) or pages), 3, workers=workers)
    assert batch[:, 0, 0].tolist() == [0, 1, 2]


def with_jax(index):
    ones = jax.numpy.ones((300, 300))
    return int(jax.jit(lambda x: (x @ x)[0, 0])(ones)) + index


def with_polars(index):
    groups = pl.DataFrame({"n": np.arange(300)}).group_by("n").len()
    return groups.height + index


@pytest.mark.parametrize("item", [with_jax, with_polars])
def test_a_library_whose_threads_have_started_runs_in_workers(item):
    item(0)
    assert flat(read(Items(4, item), 2)) == [300, 301, 302, 303]  # In the caller it would warn.
