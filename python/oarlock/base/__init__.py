"""Paddle's internal names that programs use."""

from oarlock._C import Tensor
from oarlock._parameter import ParamAttr
from oarlock._settings import get_flags, set_flags
from oarlock.base import core, dygraph, framework
from oarlock.base.framework import in_dygraph_mode
from oarlock.device import CPUPlace, CUDAPlace, is_compiled_with_cuda
from oarlock.utils import unique_name
