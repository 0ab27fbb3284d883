"""Collections of labelled sounds."""

from oarlock.audio.datasets.esc50 import ESC50
from oarlock.audio.datasets.tess import TESS

__all__ = ["ESC50", "TESS"]
