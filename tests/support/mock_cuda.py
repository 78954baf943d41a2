"""The controls of the mock driver. `mock` is None if this process does not run on it."""

import contextlib
import ctypes
import os

IS_MOCK = "cc/cuda/mock" in os.environ.get("LD_LIBRARY_PATH", "")

# What must not happen once training is under way. Each may stall the whole GPU.
STALLS = [
    "pageable_copies",
    "registrations",
    "unregistrations",
    "allocations",
    "frees",
    "module_loads",
    "device_synchronizations",
    "stream_synchronizations",
    "event_synchronizations",
]
_TRAFFIC = [
    "uploads",
    "uploads_bytes",
    "downloads",
    "downloads_bytes",
    "copies_from_registered",
    "launches",
]


class Mock:
    """cc/cuda/mock/controls.h explains the settings and the counts."""

    def __init__(self):
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._driver.mock_cuda_count.restype = ctypes.c_int64
        self._driver.mock_cuda_violation.restype = ctypes.c_char_p

    def set(self, **settings):
        for name, value in settings.items():
            self._driver.mock_cuda_set(name.encode(), ctypes.c_int64(value))

    def count(self, name):
        return self._driver.mock_cuda_count(name.encode())

    @contextlib.contextmanager
    def counting(self):
        """Yields a dict, which afterwards has what happened during the block."""
        before, during = {name: self.count(name) for name in STALLS + _TRAFFIC}, {}
        yield during
        during.update({name: self.count(name) - count for name, count in before.items()})

    def is_locking(self):
        """Returns whether any memory that was registered since the last reset still is."""
        return self.count("registrations") > self.count("unregistrations")

    def reset(self):
        """Restores the settings, and returns the rule of the driver that was broken, or ''."""
        violation = self._driver.mock_cuda_violation().decode()
        self._driver.mock_cuda_reset()
        return violation


mock = Mock() if IS_MOCK else None
