"""A Loader reads a source that a notebook's cell defines."""

from notebook import notebook


def test_a_source_from_a_notebook_cell(tmp_path):
    cell = """
import tfplasma
SCALE = 10
class Source:
    def __len__(self): return 4
    def __getitem__(self, index): return index * SCALE
print([batch.tolist() for batch in tfplasma.Loader(Source(), 2, workers=2)])
"""
    with notebook(tmp_path) as kernel:
        assert kernel.run(cell) == "[[0, 10], [20, 30]]\n"
