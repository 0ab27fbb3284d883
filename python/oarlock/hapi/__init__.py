"""Training without writing the loop, and a table of a network's layers."""

from oarlock.hapi import callbacks
from oarlock.hapi.model import Model
from oarlock.hapi.model_summary import summary

__all__ = ["Model", "callbacks", "summary"]
