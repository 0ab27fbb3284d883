"""Paddle's internal names that programs use."""

from oarlock.base import core, framework
