"""The base of the initializers."""

from oarlock.base.initializer import Initializer as Initializer
