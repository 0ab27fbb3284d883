"""Glorot's initialization."""

from oarlock.base.initializer import XavierNormal as XavierNormal
from oarlock.base.initializer import XavierUniform as XavierUniform
