"""A Loader reads PyTorch's and Hugging Face's datasets, and feeds PyTorch and JAX."""

from frameworks_test import output, program


def test_a_pytorch_dataset_is_seeded_and_its_batches_go_back_to_pytorch(default_store):
    source = """
        import torch

        class Noisy(torch.utils.data.Dataset):
            def __init__(self):
                x, y = torch.ones(12, 1 << 15), torch.arange(12)
                self.rows = torch.utils.data.TensorDataset(x, y)
                self.generator = torch.Generator()

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, index):
                x, y = self.rows[index]
                return x, y, torch.cat([torch.rand(1), torch.rand(1, generator=self.generator)])

        def draws(workers):
            with plasma.Loader(Noisy(), 4, shuffle=True, seed=0, workers=workers) as loader:
                batches = [batch for _ in range(2) for batch in loader]
            for x, _, _ in batches:
                tensor = torch.from_numpy(x).mul_(3)
                assert tensor.data_ptr() == x.ctypes.data and (x == 3).all()
            assert sorted(np.concatenate([y for _, y, _ in batches])) == sorted([*range(12)] * 2)
            return np.concatenate([noise for _, _, noise in batches])

        print(np.array_equal(draws(0), draws(2)), len(np.unique(draws(1))))
    """
    assert output(*program(source)) == "True 48\n"


def test_a_hugging_face_dataset_feeds_jax(default_store, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    source = f"""
        import datasets, jax, PIL.Image

        columns = {{
            "text": ["ein Bär", "b", "c"],
            "ids": [[1, 2], [3, 4], [5, 6]],
            "image": [PIL.Image.new("RGB", (4, 2), (n, n, n)) for n in range(3)],
        }}
        in_memory = datasets.Dataset.from_dict(columns)
        in_memory.save_to_disk("{tmp_path}/saved")
        for dataset in [in_memory, datasets.load_from_disk("{tmp_path}/saved")]:
            first, last = plasma.Loader(dataset, 2, workers=2)
            total = jax.jit(lambda ids, image: ids.sum() + image.max())(last["ids"], last["image"])
            print(first["text"].tolist(), first["image"].shape, int(total))
    """
    assert output(*program(source)) == "['ein Bär', 'b'] (2, 2, 4, 3) 13\n" * 2
