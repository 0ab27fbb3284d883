"""Constant starting values."""

from oarlock.base.initializer import Constant as Constant
