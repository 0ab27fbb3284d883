"""Checks of numerical values."""

from oarlock.amp import debugging
