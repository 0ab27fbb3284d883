"""Training without writing the loop, and a table of a network's layers."""

from oarlock import callbacks
from oarlock.hapi._model import Model
from oarlock.hapi._summary import summary

__all__ = ["Model", "callbacks", "summary"]
