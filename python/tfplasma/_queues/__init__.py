"""Staging areas, barriers and the other queues for NumPy. The store has their rules."""

from tfplasma._queues.area import StagingArea
from tfplasma._queues.barrier import Barrier, Batch
from tfplasma._queues.map_area import MapStagingArea
from tfplasma._queues.service import Service

__all__ = ["Barrier", "Batch", "MapStagingArea", "Service", "StagingArea"]
