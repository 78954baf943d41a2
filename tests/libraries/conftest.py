"""These tests run in the environment of the suite `neighbours`, with the real libraries."""

import os
import tempfile

os.environ.update(NO_ALBUMENTATIONS_UPDATE="1", HF_HUB_OFFLINE="1")
_cache = tempfile.TemporaryDirectory()
os.environ["HF_HOME"] = _cache.name


def pytest_unconfigure():
    _cache.cleanup()
