"""Paddle's internal names that programs use."""

from oarlock._C import Tensor
from oarlock.base import core, dygraph, framework, unique_name
from oarlock.base.framework import get_flags, in_dygraph_mode, set_flags
from oarlock.base.param_attr import ParamAttr
from oarlock.device import CPUPlace, CUDAPlace, is_compiled_with_cuda
