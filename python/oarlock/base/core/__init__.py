"""Paddle's internal names that programs use."""

from oarlock.base.core import eager
