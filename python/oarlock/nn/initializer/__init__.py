"""Starting values for parameters: pass one as ``weight_attr``, or call it on a parameter."""

from oarlock.nn.initializer.assign import Assign
from oarlock.nn.initializer.constant import Constant
from oarlock.nn.initializer.initializer import Initializer
from oarlock.nn.initializer.kaiming import KaimingNormal, KaimingUniform
from oarlock.nn.initializer.normal import Normal, TruncatedNormal
from oarlock.nn.initializer.uniform import Uniform
from oarlock.nn.initializer.xavier import XavierNormal, XavierUniform

__all__ = [
    "Assign",
    "Constant",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
]
