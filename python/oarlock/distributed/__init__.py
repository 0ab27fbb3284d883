"""So far only ``fleet.recompute``, which needs no second process."""

from oarlock.distributed import fleet
