"""Training without writing the loop, and a table of a network's layers."""

from oarlock.hapi import callbacks, hub
from oarlock.hapi.dynamic_flops import flops
from oarlock.hapi.model import Model
from oarlock.hapi.model_summary import summary

__all__ = ["Model", "callbacks", "flops", "hub", "summary"]
