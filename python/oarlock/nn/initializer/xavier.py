"""Glorot's initialization."""

from oarlock.base.initializer import XavierNormal, XavierUniform

__all__ = ["XavierNormal", "XavierUniform"]
