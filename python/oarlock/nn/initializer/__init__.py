"""Starting values for parameters: pass one as ``weight_attr``, or call it on a parameter."""

from oarlock.base.param_attr import set_global_initializer
from oarlock.nn.initializer import lazy_init
from oarlock.nn.initializer.assign import Assign
from oarlock.nn.initializer.bilinear import Bilinear
from oarlock.nn.initializer.constant import Constant
from oarlock.nn.initializer.dirac import Dirac
from oarlock.nn.initializer.initializer import Initializer, calculate_gain
from oarlock.nn.initializer.kaiming import KaimingNormal, KaimingUniform
from oarlock.nn.initializer.normal import Normal, TruncatedNormal
from oarlock.nn.initializer.orthogonal import Orthogonal
from oarlock.nn.initializer.uniform import Uniform
from oarlock.nn.initializer.xavier import XavierNormal, XavierUniform

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]
