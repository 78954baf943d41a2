"""TensorFlow's queues, across processes. Only this package imports TensorFlow."""

from tfplasma.tensorflow._barrier import Barrier
from tfplasma.tensorflow._latest import latest, publish
from tfplasma.tensorflow._library import load_ops as _load_ops
from tfplasma.tensorflow._map_staging_area import MapStagingArea
from tfplasma.tensorflow._staging_area import StagingArea

__all__ = ["Barrier", "MapStagingArea", "StagingArea", "latest", "publish"]

_load_ops()  # So that importing this is enough to load a SavedModel that has the ops.
